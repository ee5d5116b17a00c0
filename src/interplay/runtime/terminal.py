"""What commands and workflow jobs print on standard error."""

import logging
import sys
import warnings
from collections.abc import Callable

from interplay.runtime.errors import InputError


def run_in_terminal(function: Callable[[], int | None]) -> int:
    """Call `function` with the package's log and warnings shown, and return its exit status.

    An error that the user can correct is printed as one line.
    """
    logger = logging.getLogger("interplay")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        return function() or 0
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
