"""Choose the pseudo-counts of the output distributions on a validation part of the training data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitted import BlockModel
from interplay.blockmodel.fitting import compute_log_likelihood, fit_block_model
from interplay.blockmodel.tree import Tree
from interplay.corpus.observations import Observations
from interplay.corpus.predictor import compute_mean_log_probability
from interplay.corpus.records import Corpus
from interplay.corpus.validation import search_log_grid, split_validation

Scorer = Callable[[BlockModel], float]

VALIDATION_SIZE = 0.1
INITIAL_SMOOTHING = 8.0
#: An average of restarts needs less smoothing than a single one, so a validation fit averages too.
VALIDATION_RESTARTS = 4
SEARCH_OPTIONS = EMOptions(max_iter=100, tol=3e-5)


def choose_smoothing(
    data: Corpus | Observations, order: int, n_clusters: int, n_init: int, random_state: int, n_threads: int
) -> float:
    """Hold out `VALIDATION_SIZE` of `data`, and return the smoothing that predicts it best."""
    scorer: Scorer
    if isinstance(data, Corpus):
        fold = split_validation(data.aggregate(), VALIDATION_SIZE, random_state)
        train = Observations.from_corpus(fold.train, order)
        if not (train.counts.nnz and len(fold.validation.outputs.codes)):
            return INITIAL_SMOOTHING
        scorer = partial(compute_mean_log_probability, corpus=fold.validation)
    else:
        train, validation = _split_counts(data, random_state)
        if not (train.counts.nnz and validation.counts.nnz):
            return INITIAL_SMOOTHING
        scorer = partial(compute_log_likelihood, tree=Tree.from_observations(validation))
    tree = Tree.from_observations(train)
    return search_smoothing(tree, scorer, n_clusters, n_init, random_state, n_threads)[0]


def search_smoothing(
    tree: Tree, scorer: Scorer, n_clusters: int, n_init: int, random_state: int, n_threads: int
) -> tuple[float, BlockModel]:
    """Find the smoothing that maximises `scorer`, for a model that averages `n_init` restarts.

    Returns
    -------
    smoothing : float
    model : BlockModel
        The first fit. Every other is warm-started from it, so that all share one initialisation.
    """
    fit_model = partial(
        fit_block_model,
        tree,
        n_clusters,
        restarts=min(n_init, VALIDATION_RESTARTS),
        options=SEARCH_OPTIONS,
        random_state=random_state,
        n_threads=n_threads,
    )
    first_model = fit_model(smoothing=INITIAL_SMOOTHING)

    def score_smoothing(smoothing: float) -> float:
        if smoothing == INITIAL_SMOOTHING:
            return scorer(first_model)
        return scorer(fit_model(smoothing=smoothing, warm_start=first_model))

    return search_log_grid(score_smoothing, INITIAL_SMOOTHING), first_model


def _split_counts(observations: Observations, random_state: int) -> tuple[Observations, Observations]:
    """Split by binomial thinning, for observations whose records are unknown."""
    counts = observations.counts.data
    trial_counts = np.ceil(counts).astype(np.int64)
    successes = np.random.default_rng(random_state).binomial(trial_counts, VALIDATION_SIZE)
    validation_counts = counts * (successes / trial_counts)

    def replace_counts(new_counts: NDArray) -> Observations:
        table = observations.counts.copy()
        table.data[:] = new_counts
        table.eliminate_zeros()
        return replace(observations, counts=table)

    return replace_counts(counts - validation_counts), replace_counts(validation_counts)
