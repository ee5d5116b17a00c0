"""Why a blend predicts what it does for one message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.blockmodel.cluster_tuples import enumerate_cluster_tuples
from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import iterate_row_blocks
from interplay.corpus.records import Corpus
from interplay.io.storage import State

MAX_PAIRS_SHOWN = 15
#: Where long messages hold more pairs than this in all, only those of the most frequent inputs are counted.
MAX_PAIR_OCCURRENCES, MAX_MEAN_PAIRS, MAX_PAIRED_INPUTS = 50_000_000, 400, 1_000

PredictFunction = Callable[[LabelLists], NDArray]


@dataclass(frozen=True, eq=False)
class InputCounts:
    """How many training records hold each input and each pair.

    Attributes
    ----------
    counts : csr_array of shape (n_inputs, n_inputs)
        The diagonal counts single inputs.
    has_pairs : ndarray of shape (n_inputs,)
        A pair is counted if this is true of both its inputs.
    """

    counts: sparse.csr_array
    has_pairs: NDArray[np.bool_]

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Count the records of `corpus`."""
        present = corpus.inputs.to_count_matrix().sign().astype(np.int64)
        n_inputs, pair_count = present.shape[1], (corpus.inputs.lengths**2).sum()
        if pair_count <= max(MAX_PAIR_OCCURRENCES, MAX_MEAN_PAIRS * len(corpus)):
            return cls(sparse.csr_array((present.T * corpus.weights) @ present), np.ones(n_inputs, bool))
        singles = corpus.weights @ present
        paired = np.sort(np.argsort(-singles, kind="stable")[:MAX_PAIRED_INPUTS])
        pair_counts = np.zeros((len(paired), len(paired)))
        for rows in iterate_row_blocks(len(corpus), len(paired)):
            block = present[rows][:, paired].astype(float).toarray()
            pair_counts += (block.T * corpus.weights[rows]) @ block
        counts = sparse.lil_array((n_inputs, n_inputs), dtype=np.int64)
        counts[np.ix_(paired, paired)] = pair_counts
        counts.setdiag(singles)
        return cls(counts.tocsr(), np.isin(np.arange(n_inputs), paired))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the counts that `to_state` described."""
        return cls(state["counts"], state["has_pairs"])

    def to_state(self) -> State:
        """Describe the counts for a stored file."""
        return {"counts": self.counts, "has_pairs": self.has_pairs}

    def tabulate_support(self, codes: NDArray, labels: pd.Index) -> pd.DataFrame:
        """List the records of each of these inputs, and of their most frequent pairs."""
        first, second = np.triu_indices(len(codes))
        is_counted = (first == second) | (self.has_pairs[codes[first]] & self.has_pairs[codes[second]])
        first, second = first[is_counted], second[is_counted]
        counts = self.counts[codes][:, codes].toarray()[first, second]
        shown = np.lexsort([-counts, first != second])[: len(codes) + MAX_PAIRS_SHOWN]
        names = [" + ".join(labels[codes[np.unique([first[k], second[k]])]]) for k in shown]
        return pd.DataFrame({"inputs": names, "records": counts[shown].astype(int)})


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `Blend.explain`.

    Attributes
    ----------
    alone : DataFrame
        The probability of the most probable outputs after each input alone.
    combination : DataFrame
        The same after the whole message: `no interaction`, `together`, and their ratio `lift`.
    clusters : DataFrame
        The tuple of clusters that most moves the block model from its mean over the inputs alone.
    support : DataFrame
        The training records that hold each input, and each pair.
    """

    alone: pd.DataFrame
    combination: pd.DataFrame
    clusters: pd.DataFrame
    support: pd.DataFrame

    def __repr__(self) -> str:
        has_effect = (self.combination["lift"] != 1).any()
        sections = {
            "Each input alone": self.alone,
            "The combination" + ("" if has_effect else " (the model gains nothing by it)"): self.combination,
            "Clusters that carry the difference, in the block model alone": self.clusters,
            "Training records behind it": self.support,
        }
        return "\n\n".join(
            f"{title}\n{table.to_string(index=bool(table.index.name), float_format='{:.3g}'.format)}"
            for title, table in sections.items()
            if len(table)
        )


def explain_message(
    message: LabelLists,
    output_codes: pd.Series,
    predict: PredictFunction,
    predict_additive: PredictFunction,
    block_model: BlockModel,
    input_counts: InputCounts,
) -> Explanation:
    """Explain the outputs in `output_codes`, which is indexed by label, for one encoded message."""
    codes = pd.unique(message.codes)
    outputs, columns = output_codes.index, output_codes.to_numpy()
    singles = LabelLists(codes, np.arange(len(codes) + 1), message.labels)
    additive = predict_additive(message)[0, columns].astype(float)
    joint = predict(message)[0, columns].astype(float)
    return Explanation(
        pd.DataFrame(predict(singles)[:, columns].T.astype(float), outputs, message.labels[codes]),
        pd.DataFrame({"no interaction": additive, "together": joint, "lift": joint / additive}, outputs),
        _tabulate_cluster_changes(block_model, message, output_codes),
        input_counts.tabulate_support(codes, message.labels),
    )


def _tabulate_cluster_changes(
    model: BlockModel, message: LabelLists, output_codes: pd.Series
) -> pd.DataFrame:
    restart, columns = model.best_restart, output_codes.to_numpy()
    fractions = message.to_fraction_matrix()
    singles = sparse.eye_array(fractions.shape[1], dtype=np.float32, format="csr")[fractions.indices]
    joint_weights = model.compute_cluster_weights(restart, fractions)[:, 0]
    single_weights = model.compute_cluster_weights(restart, singles) @ fractions.data
    # What the cluster tuples that gain weight give each output, beyond what the inputs alone give it.
    p = restart.p[columns]
    changes = (joint_weights - single_weights).clip(0) * (p - (p @ single_weights)[:, None])
    largest = np.abs(changes).argmax(axis=1)
    names = np.array(model.name_clusters(message.labels), object)
    cluster_tuples, _ = enumerate_cluster_tuples(model.n_clusters, model.order)
    table = pd.DataFrame(
        {
            "output": output_codes.index,
            "clusters": ["  ×  ".join(names[clusters]) for clusters in cluster_tuples[largest]],
            "change": changes[np.arange(len(columns)), largest].astype(float),
        }
    )
    return table[table["change"].abs() > 1e-6].reset_index(drop=True)
