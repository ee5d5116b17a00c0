"""A temporary results directory for the report's code, which reads and writes whole directories."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from interplay.io.files import write_atomically
from interplay.workflow.output_guard import STAGED_DIRECTORY


@contextmanager
def open_results_view(results: Path, paths: Iterable[Path]) -> Iterator[Path]:
    """Yield a directory laid out like `results` that holds links to `paths` alone.

    Code that runs in it can neither read a file that its rule does not declare, nor overwrite a user's.
    """
    staged = results / STAGED_DIRECTORY
    with tempfile.TemporaryDirectory(prefix="interplay-") as name:
        for path in set(paths):
            link = name / path.relative_to(staged if path.is_relative_to(staged) else results)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.absolute())
        yield Path(name)


def copy_atomically(source: Path, destination: Path) -> None:
    with write_atomically(destination) as temporary:
        shutil.copyfile(source, temporary)
