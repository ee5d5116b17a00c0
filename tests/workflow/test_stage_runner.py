"""Stage options, the record of a job's imports, and the fork server."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

import psutil
import pytest

from interplay.corpus.records import Corpus
from interplay.settings.sources import PlantedSource
from interplay.workflow.code_versions import IMPORTS_VARIABLE, CodeSnapshot
from interplay.workflow.fork_server import SOCKET_VARIABLE, start_fork_server
from interplay.workflow.stage_runner import build_parser

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the fork server runs on Linux alone")


def start_stage(*arguments, directory, socket_path=""):
    environment = os.environ | {SOCKET_VARIABLE: socket_path, IMPORTS_VARIABLE: str(directory / "imports")}
    command = [sys.executable, "-m", "interplay.stages", *arguments]
    return subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.PIPE, text=True)


def test_parameters_become_typed_options():
    def run_example_stage(
        source: PlantedSource,
        smoothing: float | Literal["auto"],
        files: list[Path],
        names: Path | None = None,
    ):
        pass

    arguments = ["--source", '{"records": 500}', "--smoothing", "auto", "--names", "--files", "a", "b"]
    assert vars(build_parser(run_example_stage).parse_args(arguments)) == {
        "source": PlantedSource(records=500),
        "smoothing": "auto",
        "files": [Path("a"), Path("b")],
        "names": None,
    }


@pytest.mark.parametrize("uses_server", [False, pytest.param(True, marks=needs_linux)])
def test_stage_writes_its_output_and_records_its_imports(tmp_path, uses_server):
    arguments = ["generate_example", "--records", "100", "--seed", "0", "--corpus", "corpus.parquet"]
    job = start_stage(*arguments, directory=tmp_path, socket_path=start_fork_server() if uses_server else "")
    assert "peak memory" in job.communicate(timeout=120)[1]
    assert Corpus.load(tmp_path / "corpus.parquet").record_count == 100
    snapshot = CodeSnapshot(include_libraries=True)
    versions = snapshot.select_stage_versions(tmp_path / "imports", ["generate_example"])
    assert {"sources/example.py", "corpus/storage.py", "numpy"} <= versions.keys()
    assert "report/page.py" not in versions
    assert snapshot.find_change(versions) is None
    assert snapshot.find_change(versions | {"numpy": "1.0"}) == "numpy"


@needs_linux
def test_forked_job_reports_its_error_and_status(tmp_path):
    arguments = ["build_cluster_grid", "--train", "absent.parquet", "--order", "2", "--grid", "grid.json"]
    job = start_stage(*arguments, directory=tmp_path, socket_path=start_fork_server())
    assert job.communicate(timeout=120)[1].startswith("error: ")
    assert job.returncode == 1


@needs_linux
@pytest.mark.parametrize("killed_process", ["client", "fork"])
def test_client_and_fork_exit_together(tmp_path, killed_process):
    os.mkfifo(tmp_path / "validation.json")  # Reading it blocks the job.
    arguments = ["select_model", "--validations", "validation.json", "--batches", "--orders", "2"]
    arguments += ["--criterion", "aic", "--selection", "a", "--restarts", "b", "--traces", "c"]
    client = start_stage(*arguments, directory=tmp_path, socket_path=start_fork_server())
    with (tmp_path / "validation.json").open("w"):
        [fork] = [
            child
            for child in psutil.Process().children(recursive=True)
            if child.status() != psutil.STATUS_ZOMBIE
            and child.cwd() == str(tmp_path)
            and child.pid != client.pid
        ]
        (client if killed_process == "client" else fork).kill()
        log = client.communicate(timeout=60)[1]  # Its end needs both processes to have exited.
    assert client.returncode != 0
    assert ("was killed" in log) == (killed_process == "fork")
