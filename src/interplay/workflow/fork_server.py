"""A process that imports the numerical libraries once, and forks for each local job.

Importing them takes longer than most jobs of a small study do. A job's own process only hands its arguments,
environment and standard streams to the server, and waits for the exit status. If either process is
killed, the other exits.
"""

import functools
import gc
import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

#: The environment variable that gives jobs the server's socket.
SOCKET_VARIABLE = "INTERPLAY_FORK_SERVER"
#: Stages run their own threads, and a threaded BLAS would round differently for each number of cores.
SINGLE_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
#: Imported before the first job. Few are the package's own, so that each job records those that it uses.
REQUIRED_MODULES = (
    "interplay.workflow.stage_runner",
    "pandas",
    "pyarrow.parquet",
    "pyarrow.pandas_compat",
    "pydantic.type_adapter",
    "scipy.sparse",
    "tqdm",
)
#: Imported in this order while no job is waiting.
OPTIONAL_MODULES = (
    "pyarrow.csv",
    "filelock",
    "joblib",
    "numba",
    "scipy.special",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.linear_model",
    "interplay.settings.base",  # The first pydantic model indexes the files of all loaded modules.
    "jinja2",
)
_STREAM_DESCRIPTORS = (0, 1, 2)


@functools.cache
def start_fork_server() -> str | None:
    """Start the server, which exits with this process, and return the path of its socket.

    Return None except on Linux: the system libraries of macOS are not safe to use after a fork.
    """
    import atexit
    import shutil
    import subprocess
    import tempfile

    if sys.platform != "linux":
        return None
    directory = tempfile.mkdtemp(prefix="interplay-")  # Only this user can enter it.
    path = f"{directory}/socket"
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(path)
        except OSError:  # The path is too long, or its file system has no sockets.
            return None
        listener.listen(socket.SOMAXCONN)
        lifetime_reader, _ = os.pipe()  # The other end stays open until this process exits.
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            env=os.environ | dict.fromkeys(SINGLE_THREAD_VARIABLES, "1"),
            stdin=lifetime_reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
        os.close(lifetime_reader)
    # These run in reverse order. Waiting adds the jobs' CPU time to this process's, where `time` sees it.
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    atexit.register(server.wait)
    atexit.register(server.terminate)
    return path


def submit_stage(arguments: list[str]) -> int | None:
    """Run a stage in the server and return its exit status, or None if no server takes it."""
    if not (path := os.environ.get(SOCKET_VARIABLE)):
        return None
    request = {"arguments": arguments, "directory": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            socket.send_fds(connection, [b"\0"], _STREAM_DESCRIPTORS)
            connection.sendall(json.dumps(request).encode() + b"\n")
            if not connection.recv(1):
                return None
        except OSError:
            return None
        if status := connection.recv(1):
            return status[0]
    print("error: the job's process was killed, possibly for lack of memory", file=sys.stderr)
    return 1


def _serve_requests(listener: socket.socket) -> socket.socket | None:
    """Fork for each connection, and return it in the child. Return None once the workflow has exited."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # Imports make little garbage, and a collection in a child would copy every page.
    for name in REQUIRED_MODULES:
        _preload_module(name)
    signal.signal(signal.SIGCHLD, _reap_children)
    pending_modules = list(OPTIONAL_MODULES)
    while True:
        ready, _, _ = select.select([listener, sys.stdin], [], [], 0 if pending_modules else None)
        if sys.stdin in ready:
            return None
        if not ready:
            _preload_module(pending_modules.pop(0))
            continue
        connection, _ = listener.accept()
        gc.freeze()
        if os.fork() == 0:
            return connection
        connection.close()


def _reap_children(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _preload_module(name: str) -> None:
    """Import a library, and trigger the initialisation that it defers to its first use."""
    module = import_module(name)
    if name == "numba":
        module.njit(lambda: 0)()
    elif name == "pydantic.type_adapter":
        module.TypeAdapter(dict[str, int])


def _run_request(connection: socket.socket) -> None:
    """Run the job that `connection` describes."""
    import threading
    import traceback

    from interplay.workflow.stage_runner import run_stage

    _, descriptors, _, _ = socket.recv_fds(connection, 1, len(_STREAM_DESCRIPTORS))
    for received, standard in zip(descriptors, _STREAM_DESCRIPTORS, strict=True):
        os.dup2(received, standard)
        os.close(received)
    request = json.loads(connection.makefile("rb").readline())
    os.chdir(request["directory"])
    os.environ.clear()
    os.environ.update(request["environment"])
    for number in (signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    gc.enable()

    def exit_with_client() -> None:
        connection.recv(1)
        _terminate_process()

    threading.Thread(target=exit_with_client, daemon=True).start()
    connection.sendall(b"\0")
    try:
        status = run_stage(request["arguments"])
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    connection.sendall(bytes([status]))
    _terminate_process()


def _terminate_process() -> None:
    """Exit without the interpreter's slow shutdown, and leave no worker process behind."""
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            worker.terminate()
    os._exit(0)


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as server_socket:
        job_connection = _serve_requests(server_socket)
    if job_connection:
        _run_request(job_connection)
    _terminate_process()
