"""The EM loop of one restart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interplay.blockmodel.cluster_tuples import enumerate_cluster_tuples, index_cluster_tuples
from interplay.blockmodel.fitted import Restart
from interplay.blockmodel.step import EMStep, MapFunction, Parameters

MAX_MOMENTUM = 0.9


@dataclass(frozen=True)
class EMOptions:
    """When EM stops, and whether it is accelerated.

    Attributes
    ----------
    max_iter : int
        The maximum number of passes of a restart.
    tol : float
        A restart has converged once a plain EM step changes its objective by less than this fraction.
    accelerate : bool
        Use Nesterov momentum and successive halving of restarts. False is the paper's plain EM.
    """

    max_iter: int = 1000
    tol: float = 1e-5
    accelerate: bool = True


class EMRun:
    """One restart, which can be paused and resumed.

    A step with momentum that lowers the objective is discarded and resets the momentum, so the trace is
    monotone.
    """

    def __init__(
        self, step: EMStep, options: EMOptions, index: int, initialize_parameters: Callable[[], Parameters]
    ) -> None:
        self.step, self.options, self.index = step, options, index
        self.initialize_parameters = initialize_parameters
        self.trace: list[float] = []
        self.n_iter = self.steps_since_reset = 0
        self.converged = False

    def run_until(self, n_iter: int, map_chunks: MapFunction = map) -> None:
        """Iterate until `n_iter` passes have been made in all, or the restart has converged."""
        if not self.trace:
            self.parameters = self.initialize_parameters()
            self.update, self.log_likelihood, log_prior = self.step(self.parameters, map_chunks)
            self.previous_update, self.previous_gain = self.update, 0.0
            self.trace.append(self.log_likelihood + log_prior)
        while not self.converged and self.n_iter < min(n_iter, self.options.max_iter):
            self._run_pass(map_chunks)

    def _run_pass(self, map_chunks: MapFunction) -> None:
        parameters, momentum = self.update, 0.0
        if self.options.accelerate and self.steps_since_reset:
            momentum = min(self.steps_since_reset / (self.steps_since_reset + 2), MAX_MOMENTUM)
            parameters = self.step.extrapolate_parameters(self.update, self.previous_update, momentum)
        update, log_likelihood, log_prior = self.step(parameters, map_chunks)
        self.n_iter += 1
        objective = log_likelihood + log_prior
        gain = objective - self.trace[-1]
        if momentum and not gain >= 0:
            self.trace.append(self.trace[-1])
            self.steps_since_reset = 0
            return
        self.parameters, self.log_likelihood = parameters, log_likelihood
        self.previous_update, self.update = self.update, update
        self.trace.append(objective)
        # Small but growing gains occur at the saddle point near a random initialisation, and a small gain
        # with momentum may be an overshoot. Only a plain step with a decreasing gain shows convergence.
        is_small = abs(gain) < self.options.tol * max(abs(objective), 1)
        is_decreasing = gain <= self.previous_gain
        self.converged = is_small and not momentum and (gain <= 0 or (is_decreasing and self.n_iter > 2))
        self.steps_since_reset = 0 if is_small and is_decreasing else self.steps_since_reset + 1
        self.previous_gain = gain

    def to_restart(self) -> Restart:
        """Return the result so far, with the clusters numbered by decreasing size."""
        tree, n_clusters = self.step.tree, self.step.n_clusters
        cluster_sizes = (self.parameters.theta * tree.input_frequencies).sum(axis=1)
        cluster_order = np.argsort(-cluster_sizes, kind="stable")
        cluster_tuples, _ = enumerate_cluster_tuples(n_clusters, tree.order)
        columns = index_cluster_tuples(n_clusters, tree.order)[tuple(cluster_order[cluster_tuples.T])]
        theta, p = self.parameters.theta[cluster_order].T.copy(), self.parameters.p.take(columns, axis=1)
        return Restart(self.index, theta, p, np.array(self.trace), self.log_likelihood, self.converged)
