"""The size of interactions for prediction: the held-out gain of a blend over its lower-order part."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from interplay.corpus.records import Corpus
from interplay.corpus.splitting import draw_holdout_counts
from interplay.interactions.result import PredictionGain
from interplay.runtime.errors import InputError

TEST_SIZE = 0.3
MIN_RECORDS, MIN_TEST_UNITS = 50, 3
#: The gain is measured on at most this many rows, rows × outputs and tuples, but on at least MIN_SAMPLE_ROWS.
MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS, MAX_SAMPLE_TUPLES = 100_000, 25_000_000, 3_000_000
MIN_SAMPLE_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class GainEstimator:
    """Fits one blend on first use, and returns the gain of any order up to `max_order`."""

    corpus: Corpus
    max_order: int
    n_clusters: int | None
    n_jobs: int | None
    random_state: int | None

    def __call__(self, order: int) -> PredictionGain:
        return self._gains[order - 2]

    @cached_property
    def _gains(self) -> list[PredictionGain]:
        if self.corpus.record_count < MIN_RECORDS:
            return [PredictionGain()] * (self.max_order - 1)
        try:
            return self._measure_gains()
        except (
            InputError
        ) as error:  # The verdict does not need the blend, so its limits do not stop the test.
            return [PredictionGain(notes=(f"The gain was not measured: {error}.",))] * (self.max_order - 1)

    def _measure_gains(self) -> list[PredictionGain]:
        from interplay.prediction.blend import fit_blend
        from interplay.prediction.training import SamplingWarning

        sample, notes = self._draw_sample()
        train, test = sample.split(TEST_SIZE, self.random_state)
        with warnings.catch_warnings(action="ignore", category=SamplingWarning):
            blend = fit_blend(
                train,
                n_clusters=self.n_clusters,
                order=self.max_order,
                boosting=False,
                n_jobs=self.n_jobs,
                random_state=self.random_state,
            )
        scores = np.array([blend.up_to(order).score_samples(test) for order in range(1, self.max_order + 1)])
        is_scored = np.isfinite(scores).all(axis=0)
        units = None if test.unit == "record" else test.get_units()[is_scored]
        scores, weights = scores[:, is_scored], test.weights[is_scored]
        return [
            compare_scores(scores[index], scores[index + 1], weights, units)._replace(notes=notes)
            for index in range(self.max_order - 1)
        ]

    def _draw_sample(self) -> tuple[Corpus, tuple[str, ...]]:
        corpus = self.corpus
        if len(corpus) <= 10 * MAX_SAMPLE_ROWS:
            corpus = corpus.aggregate()
        tuple_count = special.comb(
            np.arange(corpus.inputs.lengths.max() + 1) + self.max_order - 1, self.max_order
        )
        tuples_per_row = tuple_count[corpus.inputs.lengths] @ corpus.outputs.lengths / len(corpus)
        row_count = min(
            MAX_SAMPLE_ROWS,
            MAX_SAMPLE_CELLS / len(corpus.outputs.labels),
            MAX_SAMPLE_TUPLES / max(tuples_per_row, 1),
        )
        row_count = max(row_count, MIN_SAMPLE_ROWS)
        if row_count >= len(corpus):
            return corpus, ()
        sample = corpus.with_counts(
            draw_holdout_counts(corpus, row_count / corpus.record_count, self.random_state)
        )
        note = f"The gain, but not the test, uses a random sample of {sample.record_count:,} records."
        return sample.compact(), (note,)


def compare_scores(
    without: NDArray, with_: NDArray, weights: NDArray, units: NDArray | None
) -> PredictionGain:
    """Compare two log-likelihoods of each row, with a leave-one-unit-out jackknife interval.

    Row r stands for `weights[r]` records, each of which is a unit of its own if `units` is None.
    """
    differences = with_ - without
    if units is None:
        sums, sizes, repeats = differences, np.ones_like(weights), weights
    else:
        units = np.unique(units, return_inverse=True)[1]
        sums, sizes = np.bincount(units, weights * differences), np.bincount(units, weights)
        repeats = np.ones(len(sums), np.int64)
    unit_count, record_count = int(repeats.sum()), int(weights.sum())
    if unit_count < MIN_TEST_UNITS:
        return PredictionGain()
    total = float(sums @ repeats)
    replicates = (total - sums) / (record_count - sizes)
    variance = np.average((replicates - np.average(replicates, weights=repeats)) ** 2, weights=repeats)
    half_width = float(np.sqrt((unit_count - 1) * variance) * special.stdtrit(unit_count - 1, 0.975))
    gain = total / record_count
    lower_order, this_order = np.exp(
        np.minimum(-np.array([without, with_]) @ weights / record_count, 700)
    ).tolist()
    return PredictionGain(
        gain, gain - half_width, gain + half_width, lower_order, this_order, record_count, unit_count
    )
