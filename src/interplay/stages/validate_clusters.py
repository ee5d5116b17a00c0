"""Choose the smoothing for one cluster count, and score that count on the validation records."""

from pathlib import Path
from typing import Literal

from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.selection import validate_n_clusters
from interplay.corpus.observations import Observations
from interplay.corpus.records import Corpus
from interplay.io.files import write_json


def validate_clusters(
    observations: Path,
    validation: Path,
    clusters: int,
    smoothing: float | Literal["auto"],
    em_options: EMOptions,
    seed: int,
    threads: int,
    scores: Path,
) -> None:
    train = Observations.load(observations)
    values = validate_n_clusters(
        train,
        Corpus.load(validation).recode(train.inputs, train.outputs),
        clusters,
        smoothing=smoothing,
        options=em_options,
        random_state=seed,
        n_threads=threads,
    )
    write_json(scores, {"order": train.order, "clusters": clusters, **values})
