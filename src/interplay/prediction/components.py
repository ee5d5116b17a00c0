"""The table of components. Tuning, stacking, storage and reports all read it, so a new one is a new row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from interplay.blockmodel.fitted import BlockModel, get_model_name
from interplay.prediction import block_components, logistic, mixture, pairs, trees
from interplay.prediction.dataset import Dataset, Learner

MAX_ORDER = 4
#: The order of a component in which any number of inputs may interact.
ANY_ORDER = MAX_ORDER + 1
#: Pair terms and trees have a parameter for every output, which only a few outputs can support.
MAX_DENSE_OUTPUTS = 64
#: With few outputs, a mean over more inputs than this is too flat to compete with a regression.
MAX_AVERAGED_LENGTH = 16
#: Beyond this mean number of tuples in a message, nothing enumerates them.
MAX_MEAN_TUPLES = 200


@dataclass(frozen=True)
class Component:
    """One predictor of the blend.

    Attributes
    ----------
    title : str
        Its name in `weights_` and in tables.
    order : int
        How many inputs interact in it.
    model_type : type
        The fitted predictor, which has `compute_probabilities`, `to_state` and `from_state`.
    build_learner : callable
        Takes a Dataset, in whose `fits` it finds the earlier rows, and returns a Learner.
    initial_value, step_ratio, max_steps
        The hyperparameter is searched on `initial_value * step_ratio**step`, for `abs(step) <= max_steps`.
    is_applicable : callable
        Whether to fit it at all on this Dataset.
    can_stop_early : bool
        Whether to end its search once it cannot beat an earlier component, as later steps cost more.
    is_baseline : bool
        Whether `evaluate_model` lists it.
    uses_sample : bool
        Whether its cost grows with messages × outputs, so that its final fit also uses the tuning sample.
    predicts_counts : bool
        Whether it also takes part in the small ensembles that predict sets of outputs.
    """

    title: str
    order: int
    model_type: Any
    build_learner: Callable[[Dataset], Learner]
    initial_value: float = 1.0
    step_ratio: float = 3.0
    max_steps: int = 6
    is_applicable: Callable[[Dataset], bool] = lambda _: True
    can_stop_early: bool = False
    is_baseline: bool = False
    uses_sample: bool = False
    predicts_counts: bool = False


def can_enumerate_tuples(data: Dataset, order: int) -> bool:
    """Whether the messages have some tuples of `order` inputs, and few enough to list."""
    tuple_counts = special.comb(data.corpus.inputs.lengths + order - 1, order)
    return 0 < tuple_counts.mean() <= MAX_MEAN_TUPLES


def _has_few_outputs(data: Dataset) -> bool:
    return data.n_outputs <= MAX_DENSE_OUTPUTS


def _can_average_inputs(data: Dataset) -> bool:
    mean_length = data.corpus.inputs.lengths.mean()
    return 0 < mean_length <= (MAX_AVERAGED_LENGTH if _has_few_outputs(data) else np.inf)


def _can_fit_tuples(data: Dataset, order: int) -> bool:
    return _can_average_inputs(data) and can_enumerate_tuples(data, order)


def _define_block_models() -> dict[str, Component]:
    components = {}
    for order in range(1, MAX_ORDER + 1):
        smoothing = 30 / 6 ** (order - 1)
        components[f"pooled_{order}"] = Component(
            f"Pooled {get_model_name(order)}",
            order,
            block_components.PooledBlockModel,
            partial(block_components.build_pooled_learner, order=order),
            initial_value=smoothing,
            is_applicable=_can_average_inputs,
        )
        if order > 1:
            components[f"tuples_{order}"] = Component(
                get_model_name(order),
                order,
                BlockModel,
                partial(block_components.build_tuples_learner, order=order),
                initial_value=2 * smoothing,
                is_applicable=partial(_can_fit_tuples, order=order),
            )
    return components


def _define_trees(title: str, predicts_counts: bool, **options: Any) -> Component:
    return Component(
        title,
        ANY_ORDER,
        trees.BoostedTrees,
        partial(trees.build_trees_learner, **options),
        initial_value=40,
        step_ratio=1.7,
        is_applicable=_has_few_outputs,
        can_stop_early=True,
        uses_sample=True,
        predicts_counts=predicts_counts,
    )


#: The keys are stored in model files, so they never change. Components are fitted in this order.
COMPONENTS: dict[str, Component] = {
    "frequency": Component(
        "Frequency",
        1,
        mixture.Mixture,
        mixture.build_frequency_learner,
        max_steps=0,
        is_baseline=True,
        predicts_counts=True,
    ),
    "counts": Component(
        "Smoothed counts",
        1,
        mixture.Mixture,
        mixture.build_counts_learner,
        initial_value=30,
        is_baseline=True,
        predicts_counts=True,
    ),
    "mixture": Component(
        "Fitted mixture",
        1,
        mixture.Mixture,
        mixture.build_mixture_learner,
        initial_value=30,
        is_applicable=_can_average_inputs,
    ),
    "repeats": Component(
        "Repeats",
        1,
        mixture.Mixture,
        mixture.build_repeats_learner,
        max_steps=0,
        is_applicable=lambda data: _can_average_inputs(data) and data.repeat_matrix.nnz > 0,
    ),
    "naive_bayes": Component(
        "Naive Bayes",
        1,
        logistic.LogisticModel,
        logistic.build_naive_bayes_learner,
        initial_value=100,
        is_baseline=True,
        predicts_counts=True,
    ),
    "logistic": Component(
        "Logistic regression",
        1,
        logistic.LogisticModel,
        logistic.build_logistic_learner,
        initial_value=3,
        is_baseline=True,
        uses_sample=True,
        predicts_counts=True,
    ),
    "low_rank": Component(
        "Low-rank logistic regression",
        1,
        logistic.LogisticModel,
        logistic.build_low_rank_learner,
        initial_value=15,
        is_applicable=lambda data: min(data.n_outputs, len(data.messages.labels)) > 3,
        uses_sample=True,
    ),
    **_define_block_models(),
    "significant_pairs": Component(
        "Logistic regression with significant pairs",
        2,
        pairs.PairwiseModel,
        partial(pairs.build_pairs_learner, significant_only=True),
        is_applicable=_has_few_outputs,
        uses_sample=True,
        predicts_counts=True,
    ),
    "all_pairs": Component(
        "Logistic regression with all pairs",
        2,
        pairs.PairwiseModel,
        partial(pairs.build_pairs_learner, significant_only=False),
        initial_value=10,
        step_ratio=5,
        is_applicable=lambda data: _has_few_outputs(data) and pairs.can_fit_all_pairs(data),
        uses_sample=True,
    ),
    # Weak regularisation suits exact rules, and strong regularisation noisy outcomes.
    "shallow_trees": _define_trees(
        "Shallow boosted trees",
        predicts_counts=True,
        max_leaves=8,
        min_leaf_count=2,
        penalty=0.01,
        learning_rate=0.2,
    ),
    "deep_trees": _define_trees(
        "Deep boosted trees",
        predicts_counts=False,
        max_leaves=64,
        min_leaf_count=10,
        penalty=1,
        learning_rate=0.1,
    ),
}
