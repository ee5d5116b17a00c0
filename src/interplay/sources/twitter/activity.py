"""Who tweeted what and when, and who follows whom, as integer arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists, compute_offsets
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat

FILE_FORMAT = FileFormat("twitter activity")


@dataclass(frozen=True, eq=False)
class Activity:
    """Tweets in the order of time, user and URL, so that the order of a file's rows changes nothing."""

    user: NDArray[np.int32]
    url: NDArray[np.int32]
    time: NDArray[np.float64]
    urls: pd.Index
    #: For each user, those they follow. Its labels name the users.
    follows: LabelLists
    tally: dict[str, int]

    @property
    def users(self) -> pd.Index:
        return self.follows.labels

    def save(self, path: PathLike) -> None:
        state = {"user": self.user, "url": self.url, "time": self.time, "tally": self.tally}
        state |= {"followees": self.follows.codes, "offsets": self.follows.offsets}
        FILE_FORMAT.save(path, state | {"users": self.users.tolist(), "urls": self.urls.tolist()})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        state = FILE_FORMAT.load(path)
        users, urls = (pd.Index(state[name], dtype="str") for name in ("users", "urls"))
        follows = LabelLists(state["followees"], state["offsets"], users)
        return cls(state["user"], state["url"], state["time"], urls, follows, state["tally"])


def group_rows(keys: NDArray, n_keys: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """`rows[offsets[k]:offsets[k + 1]]` are the rows with key `k`, in order."""
    rows = np.argsort(keys, kind="stable").astype(np.int32)
    return rows, compute_offsets(np.bincount(keys, minlength=n_keys))
