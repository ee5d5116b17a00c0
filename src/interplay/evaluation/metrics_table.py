"""The paper's evaluation table: every model's metrics by pair and by message."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.blockmodel.fitted import BlockModel, get_model_name
from interplay.blockmodel.fitting import RESTARTS_PER_BLOCK
from interplay.corpus.lists import LabelLists
from interplay.corpus.observations import Observations, factorize_rows
from interplay.corpus.predictor import PROBABILITY_FLOOR, Predictor
from interplay.corpus.records import Corpus
from interplay.evaluation.metrics import compute_message_metrics, compute_pair_metrics
from interplay.runtime.errors import InputError

COLUMNS = ["model", "order", "clusters", "runs", "metric", "value", "deviation"]


class EvaluationSet:
    """Test records in a model's vocabularies.

    Parameters
    ----------
    test : Corpus
        The test records. Labels outside the vocabularies are left out, and `compute_coverage` counts them.
    inputs, outputs : Index
        The vocabularies of the training data.
    """

    def __init__(self, test: Corpus, inputs: pd.Index, outputs: pd.Index) -> None:
        self.original, self.records = test, test.recode(inputs, outputs)
        self.pairs = Observations.from_corpus(self.records)

    def compute_metrics(self, predictor: Predictor) -> dict[str, float]:
        """Compute the metrics by pair and by message.

        IMMSBM scores a pair by equation 1, and MMSBM by each of its inputs in turn. Any other predictor
        takes the pair as a message.
        """
        self._require_known_pairs()
        order = predictor.order if isinstance(predictor, BlockModel | _FrequencyPredictor) else None
        pairs = _expand_pair_orderings(self.pairs) if order == 1 else self.pairs
        # Pairs that agree in the inputs that the predictor reads share a row of scores.
        distinct_tuples, pair_rows = factorize_rows(pairs.tuples[:, :order], len(pairs.inputs))

        def score_rows(rows: slice) -> NDArray:
            tuples = distinct_tuples[rows]
            if isinstance(predictor, BlockModel) and predictor.order <= 2:
                return predictor.compute_tuple_probabilities(tuples)
            offsets = np.arange(len(tuples) + 1) * tuples.shape[1]
            return predictor.compute_probabilities(LabelLists(tuples.ravel(), offsets, pairs.inputs))

        pair_metrics = compute_pair_metrics(score_rows, pairs, pair_rows)
        return pair_metrics | compute_message_metrics(predictor, self.records)

    def score_block_model(self, model: BlockModel) -> pd.DataFrame:
        """Tabulate the mean and deviation over the first ten restarts, the best one, and their average."""
        unselected = [restart for restart in model.restarts if restart.index < RESTARTS_PER_BLOCK]
        metrics = {
            restart: self.compute_metrics(model.select_restart(restart))
            for restart in dict.fromkeys([*unselected, model.best_restart])
        }
        by_restart = pd.DataFrame([metrics[restart] for restart in unselected])
        keys = {"model": get_model_name(model.order), "order": model.order, "clusters": model.n_clusters}
        deviations = by_restart.std().to_numpy()
        tables = [
            _tabulate_values(by_restart.mean().to_dict(), **keys, runs="mean", deviation=deviations),
            _tabulate_values(metrics[model.best_restart], **keys, runs="best"),
            _tabulate_values(self.compute_metrics(model), **keys, runs="average"),
        ]
        return pd.concat(tables, ignore_index=True)

    def tabulate_metrics(
        self,
        training: Observations,
        predictors: Mapping[str, Predictor] | None = None,
        block_model_tables: Iterable[pd.DataFrame] = (),
    ) -> pd.DataFrame:
        """Build the whole table, with a row for each model and metric.

        Parameters
        ----------
        training : Observations
            The training pairs, for the frequency baseline.
        predictors : mapping of str to Predictor, optional
            Further models, by title.
        block_model_tables : iterable of DataFrame
            Results of `score_block_model`.
        """
        self._require_known_pairs()
        # The paper's naive baseline and upper limit (its supplement, equation 3) see the test set.
        totals = self.pairs.counts.sum(axis=1).clip(PROBABILITY_FLOOR)[:, None]
        metrics = {
            "Naive (test frequency)": self.compute_metrics(_FrequencyPredictor(self.pairs)),
            "Training frequency": self.compute_metrics(_FrequencyPredictor(training)),
            "Upper limit": compute_pair_metrics(
                lambda rows: self.pairs.counts[rows].toarray() / totals[rows], self.pairs
            ),
        }
        metrics |= {title: self.compute_metrics(predictor) for title, predictor in (predictors or {}).items()}
        tables = [_tabulate_values(values, model=title) for title, values in metrics.items()]
        table = pd.concat([*tables, *block_model_tables], ignore_index=True).reindex(columns=COLUMNS)
        return table.astype({"order": "Int64", "clusters": "Int64"})

    def compute_coverage(self, training: Observations) -> dict[str, float]:
        """Count the test records, answer items and pairs that the metrics leave out or training lacks."""
        original, weights = self.original, self.original.weights
        has_unseen_input = original.inputs.lengths > self.records.inputs.lengths
        known_output_counts = self.records.outputs.drop_duplicates().lengths
        unseen_output_counts = original.outputs.drop_duplicates().lengths - known_output_counts
        strides = np.array([len(training.inputs), 1], np.int64)
        is_seen = np.isin(self.pairs.tuples @ strides, training.tuples @ strides)
        all_pairs = Observations.from_corpus(original) if has_unseen_input.any() else self.pairs
        pair_count, pair_weight = len(all_pairs.tuples), all_pairs.tuple_weights.sum()
        unseen_weight = pair_weight - self.pairs.tuple_weights[is_seen].sum()
        return {
            "test_records": original.record_count,
            "records_with_no_input": int(weights @ (original.inputs.lengths == 0)),
            "records_with_no_output": int(weights @ (original.outputs.lengths == 0)),
            "records_with_unseen_inputs": int(weights @ has_unseen_input),
            "records_with_unseen_outputs": int(weights @ (unseen_output_counts > 0)),
            "answer_items_left_out": int(weights @ unseen_output_counts),
            "share_of_pairs_unseen": float((pair_count - is_seen.sum()) / max(pair_count, 1)),
            "share_of_pair_weight_unseen": float(unseen_weight / max(pair_weight, 1)),
        }

    def _require_known_pairs(self) -> None:
        if not self.pairs.counts.nnz:
            raise InputError(
                f"none of the {self.original.record_count:,} test records has an input and an output that "
                "training has seen"
            )


@dataclass
class _FrequencyPredictor:
    """Predicts the output frequencies of some observations for every message."""

    observations: Observations
    order = 0

    def __post_init__(self) -> None:
        self.frequencies = self.observations.compute_output_frequencies().astype(np.float32)

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        return np.tile(self.frequencies, (len(messages), 1))


def _expand_pair_orderings(pairs: Observations) -> Observations:
    """Give (i, j) and (j, i) half of each pair's weight, for a score that is not symmetric."""
    return replace(
        pairs,
        tuples=np.vstack([pairs.tuples, pairs.tuples[:, ::-1]]),
        counts=sparse.vstack([pairs.counts / 2] * 2, format="csr"),
        tuple_weights=np.tile(pairs.tuple_weights / 2, 2),
    )


def _tabulate_values(metrics: dict[Any, float], **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"metric": list(metrics), "value": list(metrics.values()), **columns})
