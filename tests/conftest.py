import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

if "INTERPLAY_DATA" in os.environ:  # Tests change directory.
    os.environ["INTERPLAY_DATA"] = str(Path(os.environ["INTERPLAY_DATA"]).resolve())


@pytest.fixture(name="missing", scope="session")
def get_missing_requirement_handler():
    """Skip a test that lacks something that CI installs; in CI, fail."""
    return pytest.fail if os.environ.get("INTERPLAY_NO_SKIPS") else pytest.skip


@pytest.fixture(name="data", scope="session")
def get_data_directory(missing):
    if "INTERPLAY_DATA" not in os.environ:
        missing("INTERPLAY_DATA does not name the directory of real data")
    return Path(os.environ["INTERPLAY_DATA"])


@pytest.fixture(name="snakemake", scope="session")
def build_snakemake_runner():
    """Run the real workflow in `directory`, with `overlay` merged into config.yaml and any `configs`."""

    def run_snakemake(directory, overlay, *arguments, configs=(), check=True):
        (directory / "overlay.yaml").write_text(yaml.safe_dump(overlay))
        command = [sys.executable, "-m", "snakemake", *arguments, "--snakefile", ROOT / "Snakefile"]
        command += ["--cores", "2", "--show-failed-logs", "--configfile", *configs, "overlay.yaml"]
        process = subprocess.run(
            command, cwd=directory, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=1800
        )
        assert process.returncode == 0 or not check, process.stdout[-6000:]
        return process

    return run_snakemake
