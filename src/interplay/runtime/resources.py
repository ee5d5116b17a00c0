"""The threads and memory available to this process."""

from contextlib import suppress
from pathlib import Path

import psutil

from interplay.runtime.errors import InputError

# A container or a cluster job may be limited to less than the physical memory.
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_thread_count(n_jobs: int | None) -> int:
    """`None` and -1 mean every core, -2 all but one, and so on."""
    from joblib import cpu_count

    return n_jobs if n_jobs and n_jobs > 0 else max(1, cpu_count() + 1 + (n_jobs or -1))


def require_memory(required_bytes: float, task: str, advice: str) -> None:
    """Raise `InputError` before a `task` starts if it needs more memory than is available."""
    limit = psutil.virtual_memory().total
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limit = min(limit, int(Path(path).read_text()))
    if required_bytes > limit:
        raise InputError(
            f"{task} needs about {required_bytes / 1e9:,.1f} GB of memory, "
            f"and the limit is {limit / 1e9:,.1f} GB; {advice}"
        )
