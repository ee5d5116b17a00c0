"""Fitted block models. Prediction imports neither numba nor scikit-learn, so it starts quickly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations
from math import factorial
from operator import getitem, imul
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.blockmodel.cluster_tuples import count_cluster_tuples, enumerate_cluster_tuples
from interplay.corpus.lists import LabelLists
from interplay.io.storage import State

MAX_MEMBERS_PER_NAME = 3
#: Products of memberships are formed in chunks of this many floats, which stay in the cache.
CHUNK_SIZE = 50_000


@dataclass(frozen=True, eq=False)
class Restart:
    """The result of one run of EM.

    Attributes
    ----------
    index : int
        The run was initialised from `numpy.random.default_rng([random_state, index])`.
    theta : ndarray of shape (n_inputs, n_clusters)
        The memberships. Both `theta` and `p` have no rows once the parameters are dropped.
    p : ndarray of shape (n_outputs, n_cluster_tuples)
        The output distribution of each sorted tuple of clusters.
    trace : ndarray of shape (n_iter + 1,)
        The penalised log-likelihood at the start and after each pass.
    log_likelihood : float
        The final log-likelihood, without the penalty.
    converged : bool
        Whether the run met the tolerance.
    """

    index: int
    theta: NDArray[np.float32]
    p: NDArray[np.float32]
    trace: NDArray[np.float64]
    log_likelihood: float
    converged: bool

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the restart that `to_state` serialised."""
        keys = ("index", "theta", "p", "trace", "log_likelihood", "converged")
        return cls(*(state[key] for key in keys))

    def to_state(self) -> State:
        """Serialise the restart for a stored file."""
        return {
            "index": self.index,
            "theta": self.theta,
            "p": self.p,
            "trace": self.trace,
            "log_likelihood": self.log_likelihood,
            "converged": self.converged,
        }

    @property
    def n_iter(self) -> int:
        """The number of EM passes."""
        return len(self.trace) - 1

    @property
    def objective(self) -> float:
        """The final penalised log-likelihood."""
        return self.trace[-1]

    @property
    def has_parameters(self) -> bool:
        """Whether `theta` and `p` were kept."""
        return len(self.theta) > 0

    def drop_parameters(self) -> Self:
        """Return a copy without `theta` and `p`."""
        return replace(self, theta=self.theta[:0].copy(), p=self.p[:0].copy())


@dataclass(frozen=True, eq=False)
class BlockModel:
    """The restarts of one block model, whose predictions are averaged. Inputs and outputs are codes.

    Attributes
    ----------
    order : int
        The number of inputs that interact.
    smoothing : float
        The pseudo-counts of each output distribution.
    history : list of Restart
        Every restart by index, including those whose parameters were dropped.
    input_frequencies : ndarray of shape (n_inputs,)
        The fraction of the training observations that each input has.
    no_input_counts : ndarray of shape (n_outputs,), optional
        How often each output occurred in training records with no input.
    """

    order: int
    smoothing: float
    history: list[Restart]
    input_frequencies: NDArray[np.float64]
    no_input_counts: NDArray[np.float64] | None = None

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the model that `to_state` serialised."""
        history = [Restart.from_state(restart) for restart in state["history"]]
        return cls(
            state["order"], state["smoothing"], history, state["input_frequencies"], state["no_input_counts"]
        )

    def to_state(self) -> State:
        """Serialise the model for a stored file."""
        return {
            "order": self.order,
            "smoothing": self.smoothing,
            "history": [restart.to_state() for restart in self.history],
            "input_frequencies": self.input_frequencies,
            "no_input_counts": self.no_input_counts,
        }

    @property
    def restarts(self) -> list[Restart]:
        """The restarts that have parameters."""
        return [restart for restart in self.history if restart.has_parameters]

    @property
    def best_restart(self) -> Restart:
        """The restart with the highest penalised log-likelihood."""
        return max(self.restarts, key=lambda restart: restart.objective)

    @property
    def n_clusters(self) -> int:
        """T, the number of clusters."""
        return self.restarts[0].theta.shape[1]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters of one restart."""
        n_inputs, n_outputs = len(self.input_frequencies), len(self.restarts[0].p)
        n_cluster_tuples = count_cluster_tuples(self.n_clusters, self.order)
        return n_inputs * (self.n_clusters - 1) + (n_outputs - 1) * n_cluster_tuples

    @property
    def aic(self) -> float:
        """Akaike's information criterion of the best restart on the training data."""
        return 2 * self.n_parameters - 2 * self.best_restart.log_likelihood

    def summarize_restarts(self) -> pd.DataFrame:
        """Tabulate the restarts, one row each."""
        return pd.DataFrame(
            {
                "restart": restart.index,
                "log_likelihood": restart.log_likelihood,
                "objective": restart.objective,
                "passes": restart.n_iter,
                "converged": restart.converged,
                "kept": restart.has_parameters,
            }
            for restart in self.history
        )

    def select_restart(self, restart: Restart) -> Self:
        """Return the model that predicts from `restart` alone."""
        return replace(self, history=[restart])

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Predict each message; the shape is (n_messages, n_outputs).

        The mean of equation 1 over a message's ordered tuples equals equation 1 at its mean θ.
        """
        return self.compute_pooled_probabilities(messages.to_fraction_matrix())

    def compute_pooled_probabilities(self, fractions: sparse.csr_array) -> NDArray[np.float32]:
        """Evaluate equation 1 at `fractions @ theta`, for fractions of shape (n_messages, n_inputs)."""
        probabilities = self._average_restarts(
            lambda restart: self.compute_cluster_weights(restart, fractions)
        )
        if self.no_input_counts is not None:
            # No tuple describes an empty message, so it has a smoothed distribution of its own.
            is_empty, pseudo_count = np.diff(fractions.indptr) == 0, max(self.smoothing, 1)
            counts = self.no_input_counts + pseudo_count * probabilities[is_empty]
            probabilities[is_empty] = counts / (self.no_input_counts.sum() + pseudo_count)
        return probabilities

    def compute_cluster_weights(self, restart: Restart, fractions: sparse.csr_array) -> NDArray[np.float32]:
        """Compute the weight of each column of p in each message, of shape (n_cluster_tuples, n_messages).

        An empty message has the mean θ of the training data.
        """
        cluster_tuples, multiplicities = enumerate_cluster_tuples(self.n_clusters, self.order)
        mean_theta = fractions @ restart.theta
        mean_theta[np.diff(fractions.indptr) == 0] = self.input_frequencies @ restart.theta
        return _sum_products([[mean_theta.T.copy()] * self.order], cluster_tuples, multiplicities)

    def compute_tuple_probabilities(self, tuples: NDArray) -> NDArray[np.float32]:
        """Evaluate equation 1 for input codes of shape (n_tuples, order); gives (n_tuples, n_outputs)."""
        cluster_tuples, multiplicities = enumerate_cluster_tuples(self.n_clusters, self.order)
        # The permutations visit each distinct ordering of a cluster tuple equally often.
        scales = multiplicities / factorial(self.order)

        def compute_weights(restart: Restart) -> NDArray:
            memberships = [restart.theta[inputs].T.copy() for inputs in np.sort(tuples, axis=1).T]
            return _sum_products(list(permutations(memberships)), cluster_tuples, scales)

        return self._average_restarts(compute_weights)

    def get_memberships(self, inputs: pd.Index) -> pd.DataFrame:
        """Label θ of the best restart: a row for each input and a column for each cluster."""
        memberships = pd.DataFrame(self.best_restart.theta.astype(float), index=inputs.rename("input"))
        return memberships.rename_axis(columns="cluster")

    def name_clusters(self, inputs: pd.Index) -> list[str]:
        """Name each cluster after its most typical inputs: frequent ones with a high membership."""
        typicality = self.best_restart.theta.T.astype(float) ** 3 * np.sqrt(self.input_frequencies)
        names = []
        for scores in typicality:
            members = np.argsort(-scores, kind="stable")[:MAX_MEMBERS_PER_NAME]
            is_typical = scores[members] >= scores.max() / 20
            names.append(" / ".join(inputs[members[is_typical]]))
        return names

    def _average_restarts(self, compute_weights: Callable[[Restart], NDArray]) -> NDArray[np.float32]:
        first_restart, *other_restarts = self.restarts
        total = compute_weights(first_restart).T @ first_restart.p.T
        for restart in other_restarts:
            total += compute_weights(restart).T @ restart.p.T
        if other_restarts:
            total /= 1 + len(other_restarts)
        return total


def migrate_model_state(state: State) -> State:
    """Convert the state of a BlockModel from format version 1 to version 2."""
    return {
        "order": state["order"],
        "smoothing": state["smoothing"],
        "history": [restart | {"index": restart["number"]} for restart in state["history"]],
        "input_frequencies": state["popularity"],
        "no_input_counts": None,
    }


def get_model_name(order: int) -> str:
    """Return the title of the block model of this order."""
    return {1: "MMSBM", 2: "IMMSBM"}.get(order, f"IMMSBM, order {order}")


def _sum_products(
    orderings: Sequence[Sequence[NDArray]], cluster_tuples: NDArray, scales: NDArray
) -> NDArray[np.float32]:
    """Multiply `ordering[position][cluster]` along each cluster tuple, sum over `orderings`, and scale.

    Each `ordering[position]` has the shape (n_clusters, n_rows), and the result (n_cluster_tuples, n_rows).
    """
    weights = np.zeros((len(cluster_tuples), orderings[0][0].shape[1]), np.float32)
    chunk_length = max(CHUNK_SIZE // max(weights.shape[1], 1), 1)
    for start in range(0, len(weights), chunk_length):
        chunk = slice(start, start + chunk_length)
        for ordering in orderings:
            products = reduce(imul, map(getitem, ordering, cluster_tuples[chunk].T))
            # Denormal numbers would slow the product with p.
            weights[chunk] += np.maximum(products, 1e-20, out=products)
        weights[chunk] *= scales[chunk, None].astype(np.float32)
    return weights
