"""Interpret a block model: what its clusters hold, how stable they are, and how they interact."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.observations import Observations
from interplay.interactions.measures import (
    compare_virality,
    compute_impact,
    compute_membership_entropy,
    compute_virality,
)
from interplay.io.files import PathLike
from interplay.io.formats import read_table

MAX_PAIR_OUTPUTS = 8
#: A scanned pair with a larger q-value is not used as the example.
MAX_EXAMPLE_Q_VALUE = 0.1


def interpret_model(
    model: BlockModel,
    observations: Observations,
    *,
    mmsbm: BlockModel | None = None,
    combinations: pd.DataFrame | None = None,
    names_file: PathLike | None = None,
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Run the analysis of the paper's section 5 on the best restart of a model of order 2.

    Parameters
    ----------
    model : BlockModel
    observations : Observations
        The model's training pairs.
    mmsbm : BlockModel, optional
        A model of order 1, to compare with the virality.
    combinations : DataFrame, optional
        A scan's result, whose most significant pair is the example. The default example is the two most
        frequent inputs.
    names_file : path, optional
        See `describe_clusters`.

    Returns
    -------
    tables : dict of str to DataFrame
        `clusters`, `inputs`, `memberships` and `cluster_interactions`.
    summary : dict
        `v_bar`, the mean `entropy`, the mean distances of `compare_virality`, and the example, `pair_path`.
    """
    inputs, theta, frequencies = observations.inputs, model.best_restart.theta, model.input_frequencies
    impact, entropy = compute_impact(model, observations), compute_membership_entropy(theta)
    by_input = pd.DataFrame(
        {"input": inputs, "share": frequencies, "cluster": theta.argmax(axis=1), "entropy": entropy}
    )
    virality = compare_virality(model, mmsbm, observations)
    cluster_1, cluster_2 = np.indices(impact.by_clusters.shape).reshape(2, -1)
    tables = {
        "clusters": describe_clusters(model, inputs, names_file),
        "inputs": by_input.join(virality),
        "memberships": model.get_memberships(inputs).reset_index(),
        "cluster_interactions": pd.DataFrame(
            {"cluster_1": cluster_1, "cluster_2": cluster_2, "v": impact.by_clusters.ravel()}
        ),
    }
    pair = _select_example_pair(model, inputs, combinations)
    summary = {
        "v_bar": float(impact.mean),
        "entropy": float(entropy.mean()),
        **{name: float(virality[name] @ frequencies) for name in virality.filter(like="_distance")},
        "pair_path": decompose_pair(model, pair, inputs, observations.outputs),
    }
    return tables, summary


def describe_clusters(
    model: BlockModel, inputs: pd.Index, names_file: PathLike | None = None
) -> pd.DataFrame:
    """Tabulate the clusters, the largest first. `names_file` has the columns `cluster` and `name`."""
    typical_members = model.name_clusters(inputs)
    names = dict(enumerate(typical_members))
    if names_file:
        names |= _read_cluster_names(names_file, model.n_clusters)
    theta = model.best_restart.theta
    return pd.DataFrame(
        {
            "cluster": list(names),
            "name": list(names.values()),
            "typical_members": typical_members,
            "share": model.input_frequencies @ theta,
            "inputs": np.bincount(theta.argmax(axis=1), minlength=model.n_clusters),
            "stability": compute_stability(model),
        }
    )


def compute_stability(model: BlockModel) -> NDArray[np.float64]:
    """Compute each cluster's mean cosine similarity with its optimal match in every other restart."""

    def normalize_memberships(theta: NDArray) -> NDArray:
        weighted = theta * np.sqrt(model.input_frequencies)[:, None]
        return weighted / np.linalg.norm(weighted, axis=0)

    best, similarities = model.best_restart, []
    for restart in model.restarts:
        if restart is not best:
            cosines = normalize_memberships(best.theta).T @ normalize_memberships(restart.theta)
            similarities.append(cosines[linear_sum_assignment(cosines, maximize=True)])
    return np.mean(similarities, axis=0) if similarities else np.full(model.n_clusters, np.nan)


def decompose_pair(model: BlockModel, pair: NDArray, inputs: pd.Index, outputs: pd.Index) -> dict[str, Any]:
    """List the terms of equation 1 for one pair and its most probable outputs: the paper's Figure 1."""
    restart = model.best_restart
    probabilities = model.select_restart(restart).compute_tuple_probabilities(pair[None])[0]
    top_outputs = np.argsort(-probabilities, kind="stable")[:MAX_PAIR_OUTPUTS]
    return {
        "inputs": inputs[pair].tolist(),
        "memberships": restart.theta[pair].tolist(),
        "outputs": outputs[top_outputs].tolist(),
        "p": restart.p[top_outputs][:, index_cluster_tuples(model.n_clusters, 2)].tolist(),
        "together": probabilities[top_outputs].tolist(),
        "virality": compute_virality(model, pair)[:, top_outputs].tolist(),
    }


def _read_cluster_names(path: PathLike, n_clusters: int) -> dict[int, str]:
    table = read_table(path, ["cluster", "name"])
    clusters = table.require_text("cluster")
    is_valid = clusters.isin(map(str, range(n_clusters)))
    table.reject_cells("cluster", ~is_valid, f"is not a cluster number from 0 to {n_clusters - 1}")
    table.reject_cells("cluster", clusters.duplicated(), "is a duplicate")
    return dict(zip(map(int, clusters), table.require_text("name"), strict=True))


def _select_example_pair(model: BlockModel, inputs: pd.Index, combinations: pd.DataFrame | None) -> NDArray:
    if combinations is not None and len(combinations):
        is_candidate = combinations["q_value"] < MAX_EXAMPLE_Q_VALUE
        if "order" in combinations:
            is_candidate &= combinations["order"] == 2
        labels = combinations.loc[is_candidate, ["input_1", "input_2"]].to_numpy()
        pairs = inputs.get_indexer(labels.ravel()).reshape(-1, 2)
        known_pairs = pairs[(pairs >= 0).all(axis=1)]
        if len(known_pairs):
            return known_pairs[0]
    return np.resize(np.argsort(-model.input_frequencies, kind="stable"), 2)
