import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 1200


@dataclass
class Checkout:
    """A directory with the project's files."""

    root: Path
    output: str = ""

    def run_command(self, *command, python_path=()):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, [self.root / "src", *python_path]))
        }
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.run(command, cwd=self.root, env=environment, timeout=TIMEOUT_SECONDS, **streams)
        assert process.returncode == 0, process.stdout[-6000:]
        return process.stdout

    def plan_jobs(self, *arguments):
        """The rule and the wildcards of each job that would run."""
        output = self.run_command(sys.executable, "-m", "snakemake", "--dry-run", *arguments)
        jobs = re.findall(r"(?m)^(?:local)?(?:rule|checkpoint) (\w+):\n((?:    .*\n)+)", output)
        return [(rule, "".join(re.findall("wildcards: (.*)", lines))) for rule, lines in jobs]

    def count_planned_rules(self, *arguments):
        return Counter(rule for rule, _ in self.plan_jobs(*arguments))

    @contextmanager
    def edit_source(self, name):
        """Append a line to a file of the package, and keep its modification time."""
        path = self.root / "src/interplay" / name
        content, status = path.read_bytes(), path.stat()
        path.write_bytes(content + b"\n\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        try:
            yield
        finally:
            path.write_bytes(content)


@pytest.fixture(scope="session")
def copy_project():
    def copy_files(directory):
        for name in ("src", "workflow", "envs", "profiles"):
            shutil.copytree(ROOT / name, directory / name)
        for name in ("Snakefile", "config.yaml", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, directory)
        return directory

    return copy_files


@pytest.fixture(name="checkout", scope="session")
def get_checkout():
    """The project itself, for tests that do not edit it."""
    return Checkout(ROOT)


@pytest.fixture(name="default_run", scope="session")
def run_default_config(tmp_path_factory, copy_project):
    """What `make run` does. Its tests carry `xdist_group("default_run")`, so that it runs once."""
    checkout = Checkout(copy_project(tmp_path_factory.mktemp("checkout")))
    checkout.output = checkout.run_command(
        sys.executable, "-m", "interplay.commands.workflow", "--cores", "2"
    )
    return checkout
