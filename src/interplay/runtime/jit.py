"""Compile with numba, cached on disk in a way that concurrent jobs can share."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock

Function = TypeVar("Function", bound=Callable[..., Any])

# Taken before any file lock, so that two threads cannot each hold a lock that the other needs.
_THREAD_LOCK = threading.RLock()


def compile_kernel(function: Function, **options: Any) -> Function:
    """Apply a cached `numba.njit` that releases the GIL, so that threads run the function in parallel."""
    # A caller holds its own copy of a fastmath function, with the sums reordered. Unless it is inlined,
    # cached code runs that copy and fresh code the original, so a first run rounds unlike later ones.
    options.setdefault("forceinline", options.get("fastmath", False))
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # numba detects an edit only in the function's own file. It names cache files after the qualified name,
    # so a digest there covers the code and constants that the function takes from other modules.
    digest = _digest_module(function.__module__)
    function.__qualname__ += f"_{digest}"
    try:
        dispatcher: Any = numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the installation nor the user's cache directory is writable.
        return cast(Function, numba.njit(function, **options))
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set.
        return function
    compile_without_lock = dispatcher.compile
    file_lock = FileLock(Path(dispatcher.stats.cache_path, "compile.lock"), is_singleton=True)

    # Two processes that cache different signatures at once can give both the same file name.
    def compile_signature(signature: Any) -> Any:
        with _THREAD_LOCK, file_lock:
            _delete_superseded_files(dispatcher.stats.cache_path, function.__module__, digest)
            return compile_without_lock(signature)

    dispatcher.compile = compile_signature
    return cast(Function, dispatcher)


@cache
def _delete_superseded_files(cache_directory: str, module_name: str, digest: str) -> None:
    """Delete the code that was cached before the last edit of a module, which numba would keep for ever.

    A newer file with another digest may be that of another processor, on a shared file system.
    """
    source = Path(sys.modules[module_name].__file__ or "")
    for path in Path(cache_directory).glob(f"{source.stem}.*.nb[ci]"):
        with suppress(OSError):
            if f"_{digest}-" not in path.name and path.stat().st_mtime < source.stat().st_mtime:
                path.unlink()


@cache
def _digest_module(name: str) -> str:
    """Hash this file, a module's source, and the imported values that its kernels can compile in."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(__file__).read_bytes() + Path(module.__file__ or "").read_bytes())
    for key, value in sorted(vars(module).items()):
        if not key.startswith("__"):
            digest.update(_describe_global(value, name).encode())
    return digest.hexdigest()[:12]


def _describe_global(value: Any, module_name: str) -> str:
    if isinstance(value, Number | str | bytes | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    if isinstance(value, tuple):
        return repr([_describe_global(item, module_name) for item in value])
    if isinstance(value, type) and issubclass(value, tuple):  # A named tuple's fields are compiled by index.
        return repr(getattr(value, "_fields", ()))
    # A kernel or an intrinsic wraps a function; a plain function cannot be called from compiled code.
    if inspect.ismodule(value) and not hasattr(value, "__path__"):
        owner = value.__name__
    elif type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
        owner = value.__wrapped__.__module__
    else:
        return ""
    is_same_package = owner.partition(".")[0] == module_name.partition(".")[0]
    return _digest_module(owner) if is_same_package and owner != module_name else ""
