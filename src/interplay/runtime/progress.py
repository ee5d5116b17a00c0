"""Progress bars on a terminal, and occasional log lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
LOG_INTERVAL_S = 60.0


def track_progress(items: Iterable[Any] | None = None, description: str = "", **options: Any) -> tqdm:
    """A tqdm bar that appears only once the work has lasted a second."""
    return tqdm(items, desc=description, disable=None, delay=1, leave=False, **options)


def log_progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, with a progress bar on a terminal and otherwise a log line every minute."""
    last_logged = time.monotonic()
    for index, item in enumerate(track_progress(items, description, total=total)):
        if not sys.stderr.isatty() and time.monotonic() - last_logged >= LOG_INTERVAL_S:
            logger.info("%s: %d of %d", description, index, total)
            last_logged = time.monotonic()
        yield item
