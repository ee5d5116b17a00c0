"""`interplay run` for a user who has no checkout."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from interplay.sources.example import example_corpus


def run_command(*command, **options):
    process = subprocess.run(command, text=True, capture_output=True, timeout=900, **options)
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout


def run_uv(*arguments):
    run_command(sys.executable, "-m", "uv", *arguments, "--quiet")


@pytest.mark.slow
def test_installed_package_runs_resumes_and_reuses_results(tmp_path, copy_project, monkeypatch):
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "INTERPLAY_DATA"):
        monkeypatch.delenv(name, raising=False)
    source, home = copy_project(tmp_path / "source"), tmp_path / "my work"
    for step in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run_command("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *step, cwd=source)
    environment, out = home / "the venv", home / "the results"
    run_uv("venv", "--python", sys.executable, environment)
    install = ["pip", "install", "--python", environment, "--constraints", source / "envs/requirements.txt"]
    run_uv("build", source, "--out-dir", tmp_path / "dist")
    run_uv(*install, f"git+{source.as_uri()}")
    [package] = environment.glob("lib/*/site-packages/interplay")

    def read_installed_files():
        files = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.read_bytes() for path in files if path.is_file()}

    from_git = read_installed_files()
    assert package / "packaged/workflow/profiles/slurm/config.yaml" in from_git

    corpus = example_corpus(1000, 0)
    cells = {"inputs": corpus.inputs.to_lists(), "outputs": corpus.outputs.to_lists()}
    pd.DataFrame(cells).map(";".join).to_csv(home / "my dishes.csv", index=False)
    command = [environment / "bin/interplay", "run", "my dishes.csv", "--out", out.name, "--clusters", "4"]

    # The first run is killed, with all its jobs, once it has counted the tuples.
    with subprocess.Popen(command, cwd=home, start_new_session=True) as first_run:
        while not (out / "my_dishes/logs/validate_clusters.order2.T4.log").exists():
            assert first_run.poll() is None
            time.sleep(0.1)
        os.killpg(first_run.pid, signal.SIGKILL)
    observations = out / "my_dishes/order2/observations.npz"
    modified_ns = observations.stat().st_mtime_ns
    assert f"Report: {out / 'report.html'}" in run_command(*command, cwd=home)
    assert observations.stat().st_mtime_ns == modified_ns

    run_uv(*install, "--reinstall-package", "interplay", *(tmp_path / "dist").glob("*.whl"))
    assert read_installed_files() == from_git
    model = out / "my_dishes/model.npz"
    modified_ns = model.stat().st_mtime_ns
    (out / "report.html").unlink()
    run_command(*command, cwd=home)
    assert model.stat().st_mtime_ns == modified_ns
    assert "my_dishes" in (out / "report.html").read_text()
    assert "pizza" in run_command(
        environment / "bin/interplay", "predict", model, "flour", "tomato", cwd=home
    )
