"""The cache of compiled code, from separate processes."""

import os
import subprocess
import sys

import pytest

HEADER = "from interplay.runtime.jit import compile_kernel\n"
SOURCES = {
    "constants": "FACTOR = 2\n",
    "inner": HEADER
    + "from sample.constants import FACTOR\n@compile_kernel\ndef get_factor():\n    return FACTOR\n",
    "outer": HEADER
    + "from sample.inner import get_factor\n@compile_kernel\ndef scale(x):\n    return get_factor() * x\n",
}
CALL_SCRIPT = """
import sys
from sample.outer import scale
for value in map(eval, sys.argv[1:]):
    print(repr(scale(value)), end=" ")
print("compiled", len(scale.stats.cache_misses), end="")
"""
FIT_SCRIPT = """
import os
os.environ["NUMBA_CACHE_DIR"] = "cache"
from interplay import IMMSBM
from interplay.sources.example import example_corpus
print(IMMSBM(5, n_init=1, smoothing=1).fit(example_corpus(2000, 0)).traces_[0].tolist())
"""


@pytest.fixture
def start_process(tmp_path):
    (tmp_path / "sample").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / f"sample/{name}.py").write_text(source)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}

    def start_process(*values, script=CALL_SCRIPT):
        command = [sys.executable, "-B", "-c", script, *values]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, stdout=subprocess.PIPE)

    return start_process


def read_output(process):
    return process.communicate(timeout=300)[0]


@pytest.mark.slow
def test_concurrent_jobs_compile_each_signature_once(start_process):
    expected = {"1": "2", "1.5": "3.0", "1j": "2j"}
    processes = [start_process(value) for value in [*expected] * 2]
    results, _, compile_counts = zip(*(read_output(process).split() for process in processes), strict=True)
    assert list(results) == [*expected.values()] * 2
    assert sum(map(int, compile_counts)) == len(expected)
    assert read_output(start_process(*expected)) == "2 3.0 2j compiled 0"


@pytest.mark.slow
def test_kernel_runs_in_read_only_installation(start_process, tmp_path):
    # A file where a directory is expected also stops root, which permissions do not.
    (tmp_path / "sample/__pycache__").touch()
    (tmp_path / "home").touch()
    assert read_output(start_process("1")) == "2 compiled 1"
    (tmp_path / "home").unlink()
    assert [read_output(start_process("1")) for _ in range(2)] == ["2 compiled 1", "2 compiled 0"]


def test_source_edit_invalidates_cache_despite_unchanged_mtime(start_process, tmp_path):
    assert read_output(start_process("1")) == "2 compiled 1"
    edits = [
        ("constants", "2", "3", 3),
        ("inner", "return FACTOR", "return 444444", 444444),
        ("outer", "*", "-", 444443),
    ]
    for name, old, new, expected in edits:
        path = tmp_path / f"sample/{name}.py"
        status = path.stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert read_output(start_process("1")) == f"{expected} compiled 1"

    path.touch()
    assert read_output(start_process("1")) == "444443 compiled 0"
    assert len(list(tmp_path.glob("sample/__pycache__/outer.*.nbc"))) == 1


@pytest.mark.slow
def test_cached_and_newly_compiled_kernels_give_identical_results(start_process):
    fresh, cached = (read_output(start_process(script=FIT_SCRIPT)) for _ in range(2))
    assert fresh.startswith("[-") and fresh == cached
