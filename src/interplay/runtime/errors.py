"""The errors that users can correct, which commands print as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Invalid data, settings or environment. The message names the file, the location and the cause."""


@contextmanager
def convert_errors(
    error_types: tuple[type[Exception], ...], message: str, advice: str = ""
) -> Iterator[None]:
    """Raise a parser's errors as an `InputError`: `message`, the original text, and any `advice`."""
    try:
        yield
    except InputError:
        raise
    except error_types as error:
        raise InputError(f"{message} ({error})" + (advice and f"; {advice}")) from error


@contextmanager
def reject_surrogates(source: str) -> Iterator[None]:
    """Raise `InputError` for a lone surrogate, which a Python string can hold and UTF-8 cannot."""
    try:
        yield
    except UnicodeEncodeError as error:
        text = error.object[max(0, error.start - 40) : error.start + 20]
        raise InputError(f"{source}: {text!r} contains a lone surrogate, which is invalid Unicode") from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{module} is not installed: run `pip install {module}`, "
            f'or `pip install ".[{extra}]"` in a clone of Interplay'
        ) from error
