"""Run Snakemake behind a progress bar, so that it resumes after a kill. `make run` and `interplay run` do."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from interplay.runtime.errors import InputError
from interplay.runtime.terminal import run_in_terminal

if TYPE_CHECKING:
    from interplay.workflow.monitor import RunMonitor

PACKAGED_DIRECTORY = Path(__file__).parents[1] / "packaged"
#: The directory of the Snakefile. An editable install has the checkout's own, and no packaged copy.
HOME = PACKAGED_DIRECTORY if PACKAGED_DIRECTORY.is_dir() else PACKAGED_DIRECTORY.parents[2]
LOG_PATH = Path(".snakemake", "interplay.log")
INTERRUPTED_STATUS = 130
MIN_FREE_BYTES = 2**20


def check_platform() -> None:
    if sys.platform == "win32":
        raise InputError("the workflow needs Linux or macOS; on Windows, run it in WSL (wsl --install)")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Wait for any other run in `directory`. Unlike Snakemake's own lock, this one cannot outlive a kill."""
    import fcntl

    (directory / ".snakemake").mkdir(parents=True, exist_ok=True)
    with (directory / ".snakemake" / "interplay.lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for the jobs of another run in {directory} to end", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        # Every job inherits the lock as its standard input, so one that survives a kill holds the next run
        # back, and cannot overwrite its results.
        with _redirect_descriptor(0, lock):
            yield


def run_workflow(directory: Path, arguments: list[str]) -> int:
    """Run Snakemake with `arguments` in `directory`, which must be locked, and return the exit status."""
    from interplay.workflow.fork_server import start_fork_server
    from interplay.workflow.monitor import RunMonitor, describe_results, find_messages

    start_fork_server()  # It imports the jobs' libraries while this process imports Snakemake.
    log_path = directory / LOG_PATH
    options = [f"--snakefile={HOME}/Snakefile", f"--workflow-profile={HOME}/profiles/default"]
    options += [f"--directory={directory}", "--nolock"]
    with os.fdopen(os.dup(2), "w") as terminal:
        monitor = RunMonitor(terminal)
        with log_path.open("w") as log, _redirect_descriptor(1, log), _redirect_descriptor(2, log):
            status = _call_snakemake(options + arguments, monitor)
        monitor.close_bar()
        for warning in find_messages(log_path, "warning") if monitor.dag is not None else []:
            monitor.print_line_once(warning)

    log_text = log_path.read_text(encoding="utf-8", errors="replace")
    if status and "on user request" in log_text:
        print("Interrupted; the same command resumes the run", file=sys.stderr)
        return INTERRUPTED_STATUS
    if status and shutil.disk_usage(directory).free < MIN_FREE_BYTES:  # The logs cannot have recorded it.
        print(f"error: No space left on device: {directory}", file=sys.stderr)
    elif status:
        causes = find_messages(log_path, "error") or monitor.describe_failures()
        print(*causes or [log_text.rstrip()], sep="\n", file=sys.stderr)
    elif monitor.dag is not None:
        print(describe_results(monitor.dag, monitor.results_directory))
    else:  # A dry run, a summary or the help: Snakemake's output is the result.
        print(log_text, end="")
    return status


def _call_snakemake(arguments: list[str], monitor: "RunMonitor") -> int:
    from snakemake.cli import main

    from interplay.workflow.dag import ContentDAG

    def redraw_bar_periodically() -> None:
        while True:
            time.sleep(1)
            monitor.redraw_clock()

    threading.Thread(target=redraw_bar_periodically, daemon=True).start()
    ContentDAG.monitor = monitor
    try:
        main(arguments)
    except SystemExit as request:
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
        return int(bool(request.code))
    except KeyboardInterrupt:
        print("Terminating on user request", file=sys.stderr)
    except OSError as error:
        with suppress(OSError):
            print(f"error: {error}", file=sys.stderr)
    finally:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # The scheduler's last timer would delay the exit by 1 s.
                thread.cancel()
    return 1


@contextmanager
def _redirect_descriptor(descriptor: int, file: TextIO) -> Iterator[None]:
    """Point a standard stream at `file`, for this process and those that it starts."""
    _flush_streams()
    original = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        _flush_streams()
        os.dup2(original, descriptor)
        os.close(original)


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # On a full disk, the streams must still be restored.
            stream.flush()


def _run_in_working_directory() -> int:
    check_platform()
    with lock_directory(Path.cwd()):
        return run_workflow(Path.cwd(), sys.argv[1:])


if __name__ == "__main__":
    sys.exit(run_in_terminal(_run_in_working_directory))
