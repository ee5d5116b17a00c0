"""The paper's measures of interaction (its section 5), on the best restart of a model of pairs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.observations import Observations
from interplay.corpus.predictor import iterate_row_blocks


class Impact(NamedTuple):
    """How much a second input changes the probability of an output."""

    #: V̄: the mean over triplets of |P_ii(x) − P_ij(x)| / P_ii(x).
    mean: float
    #: V_kl: the mean of p_kl(x) − P_ii(x), each triplet weighted by θ_ik θ_jl.
    by_clusters: NDArray[np.float64]


def compute_virality(model: BlockModel, inputs: NDArray) -> NDArray[np.float32]:
    """Compute P(x | i, i), or P(x | i) for MMSBM, for input codes; the shape is (len(inputs), n_outputs)."""
    tuples = inputs[:, None].repeat(model.order, axis=1)
    return model.select_restart(model.best_restart).compute_tuple_probabilities(tuples)


def compute_impact(model: BlockModel, observations: Observations) -> Impact:
    """Compute V̄ and V_kl. Neither is symmetric, so each ordering of a pair takes half its weight."""
    restart, counts = model.best_restart, observations.counts.tocsc()
    p_columns = index_cluster_tuples(model.n_clusters, 2)
    relative_change_sum = 0.0
    change_sums, weight_sums = np.zeros((2, *p_columns.shape))
    for packed_p, (start, stop) in zip(restart.p, pairwise(counts.indptr), strict=True):
        p, weights = packed_p[p_columns].astype(float), counts.data[start:stop] / 2
        pairs = observations.tuples[counts.indices[start:stop]]
        inputs, indices = np.unique(pairs.T, return_inverse=True)
        theta = restart.theta[inputs].astype(float)
        theta_p = theta @ p
        theta_i, theta_j = theta[indices]
        viralities = np.vecdot(theta_p, theta)[indices]  # P_ii and P_jj
        pair_probabilities = np.vecdot(theta_p[indices[0]], theta_j)
        relative_change_sum += (np.abs(viralities - pair_probabilities) / viralities @ weights).sum()
        cluster_weights, virality_i_sums, virality_j_sums = (
            theta_i.T @ (theta_j * values[:, None]) for values in (weights, *(viralities * weights))
        )
        cluster_weights = cluster_weights + cluster_weights.T
        weight_sums += cluster_weights
        change_sums += cluster_weights * p - virality_i_sums - virality_j_sums.T
    return Impact(relative_change_sum / observations.total, change_sums / weight_sums)


def compute_membership_entropy(theta: NDArray) -> NDArray[np.float64]:
    """Compute equation 10 for each row of θ: 0 for an input in one cluster, 1 for uniform memberships."""
    return special.entr(theta.astype(float)).sum(axis=1) / np.log(max(theta.shape[1], 2))


def compare_virality(model: BlockModel, mmsbm: BlockModel | None, observations: Observations) -> pd.DataFrame:
    """Tabulate each input's most viral output, and how far the baselines lie from its virality.

    `mmsbm_distance` (absent without `mmsbm`) and `frequency_distance` are total variation distances.
    """
    tables, frequencies = [], observations.compute_output_frequencies()
    for rows in iterate_row_blocks(len(observations.inputs), len(frequencies)):
        inputs = np.arange(rows.start, rows.stop)
        virality = compute_virality(model, inputs)
        table = pd.DataFrame({"top_output": observations.outputs[virality.argmax(axis=1)]})
        table["virality"] = virality.max(axis=1)
        if mmsbm:
            table["mmsbm_distance"] = np.abs(virality - compute_virality(mmsbm, inputs)).sum(axis=1) / 2
        table["frequency_distance"] = np.abs(virality - frequencies).sum(axis=1) / 2
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
