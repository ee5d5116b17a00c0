"""The test of many weak interactions, by two-fold cross-fitting.

A departure from the null is learnt on one fold, and score-tested as a single column on the other. Two
learners are tried: the block model, which pools combinations of similar inputs, and a ridge estimate
of each combination's own effect. Whatever they learn, the column is independent of the outcomes that
test it, so the test needs no margin. A learner also picks up any misfit of the null's scale, so under "auto"
its column is projected on what rules without interaction make of the same learner's single inputs.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitting import fit_block_model
from interplay.corpus.lists import LabelLists
from interplay.corpus.observations import Observations
from interplay.corpus.records import Corpus
from interplay.interactions.contingency import VARIANCE
from interplay.interactions.stepwise import ConditionalModel, ScanPlan
from interplay.regression.design import Design
from interplay.regression.model import Model

#: With fewer combinations or messages the scan alone has the power, and a learner has nothing to pool.
MIN_COMBINATIONS, MIN_MESSAGES = 20, 100
#: The test uses the most frequent outputs: as many as fit in rows × outputs, within these bounds.
MIN_OUTPUTS, MAX_OUTPUTS, MAX_CELLS = 4, 50, 2_000_000
#: Above order 2 every lower-order combination joins the null, which is affordable within these limits.
MAX_LOWER_TERMS, MAX_LOWER_PRODUCTS = 1_000, 2e8
#: The block model is trained on a sample with at most this many tuples, over all its restarts.
MAX_TRAINING_TUPLES = 1_000_000
BLOCK_SMOOTHING = 5.0
#: By order. A pure interaction of three or more inputs is a saddle point, which EM leaves slowly.
MAX_CLUSTERS, EM_PASSES, RESTARTS = {2: 10, 3: 6, 4: 4}, {2: 50, 3: 300, 4: 300}, {2: 1, 3: 4, 4: 4}
#: The prior precision of a combination's effect in the ridge learner: a standard deviation of 0.2.
COMBINATION_RIDGE = 25.0
#: The records that shrink an input's own rate toward the overall one. Predictions are smooth already.
OBSERVED_PRIOR_COUNT, PREDICTED_PRIOR_COUNT = 10.0, 0.1


def compute_weak_p_value(
    plan: ScanPlan, order: int, n_clusters: int | None, random_state: int | None
) -> tuple[float, list[str]]:
    """Return the p-value, which is NaN where the test does not apply, and notes on its limits."""
    design, combinations = plan.design, plan.combinations
    messages = design.messages.rank_lists()
    if len(combinations.members[order]) < MIN_COMBINATIONS or messages.max() < MIN_MESSAGES:
        return np.nan, []
    output_count = np.clip(MAX_CELLS // len(design), MIN_OUTPUTS, MAX_OUTPUTS)
    outputs, notes = design.outputs_by_frequency[:output_count], []
    if len(outputs) < len(design.outputs):
        notes.append(f"The test of many weak interactions uses the {len(outputs)} most frequent outputs.")
    lower_terms = np.concatenate(
        [[], *(combinations.subsets[lower][:, -1] for lower in range(2, order))]
    ).astype(int)
    term_counts = combinations.build_indicators(lower_terms[:MAX_LOWER_TERMS]).sum(axis=0)
    if len(lower_terms) > MAX_LOWER_TERMS or term_counts @ term_counts * len(outputs) > MAX_LOWER_PRODUCTS:
        return np.nan, [
            f"There are too many lower-order terms to test for many weak interactions of order {order}."
        ]

    seed = int(np.random.default_rng(random_state).integers(2**31))
    counts = _count_classes(design, outputs)
    input_keys, row_keys = _compute_content_keys(design, counts)
    units = messages if design.units is None else design.units
    folds = _hash_keys(_sum_keys(units, row_keys)[units] + np.uint64(seed)) % 2
    if folds.min() == folds.max():
        return np.nan, []
    n_clusters = n_clusters or int(np.clip(design.total_trials**0.2, 2, MAX_CLUSTERS[order]))
    predictions = np.zeros((len(design), len(outputs)), np.float32)
    for fold in range(2):
        rows = _sample_training_rows(design, np.flatnonzero(folds != fold), counts, row_keys, order)
        settings = (order, n_clusters, seed)
        probabilities = _predict_classes(design, input_keys, counts, rows, folds == fold, settings)
        predictions[folds == fold] = probabilities[:, : len(outputs)]
    sign = 1 if design.is_numeric or _is_first_class_the_event(design) else -1

    tests = [_FoldTest(plan, order, folds == fold) for fold in range(2)]
    scores, model_variances = np.zeros((2, len(design))), np.zeros((2, 2))
    for position, output in enumerate(outputs.tolist()):
        scorer = ConditionalModel.fit(plan, plan.get_nulls(output)[0], output, lower_terms).scorer
        model, dispersion = scorer.model, scorer.residual_variance * plan.dispersion
        for fold, test in enumerate(tests):
            columns = test.build_columns(model, predictions[:, position], counts[:, position]) * [sign, 1]
            scores[:, test.rows] += columns.T * model.residuals[test.rows]
            model_variances[:, fold] += dispersion * model.moments[test.rows, VARIANCE] @ columns**2

    statistics = np.zeros(2)
    for learner, fold in np.ndindex(2, 2):
        totals = np.bincount(units, scores[learner] * (folds == fold))
        variance = np.max([totals @ totals, model_variances[learner, fold], 1e-12])
        # The folds' statistics may be perfectly correlated, so only their mean has a variance of at most 1.
        statistics[learner] += totals.sum() / np.sqrt(variance) / 2
    return min(2 * float(special.ndtr(-statistics.max())), 1.0), notes


class _FoldTest:
    """Builds the two learners' columns on the rows of one fold, from the outcomes of the other."""

    def __init__(self, plan: ScanPlan, order: int, is_test: NDArray[np.bool_]) -> None:
        design, members = plan.design, plan.combinations.members[order]
        self.plan, self.is_test, self.rows = plan, is_test, np.flatnonzero(is_test)
        indicators = plan.combinations.build_indicators(plan.combinations.subsets[order][:, -1])
        self.training_indicators = indicators[:, np.flatnonzero(~is_test)]
        self.test_indicators = indicators[:, self.rows].T
        arrays = (np.ones(members.size), members.ravel(), order * np.arange(len(members) + 1))
        self.membership = sparse.csr_array(arrays, (len(members), len(design.input_counts)))
        tokens = design.messages.to_count_matrix()
        self.fractions = sparse.diags_array(1 / design.messages.lengths.clip(1)) @ tokens
        self.test_fractions = self.fractions[self.rows]

    def build_columns(self, model: Model, predictions: NDArray, events: NDArray) -> NDArray[np.float64]:
        """Return the block model's column and the ridge's, of shape (n_test_rows, 2), orthogonal to the null.

        `predictions` holds the block model's probabilities, and `events` the counts of the same class.
        """
        is_training, trials = ~self.is_test, self.plan.design.trials
        residuals = self.training_indicators @ model.residuals[is_training]
        variances = self.training_indicators @ model.moments[is_training, VARIANCE]
        effects = residuals / (variances + COMBINATION_RIDGE)
        columns = [_compute_logits(predictions[self.rows]), self.test_indicators @ effects]
        if self.plan.has_link_terms:
            input_effects = residuals @ self.membership / (variances @ self.membership + COMBINATION_RIDGE)
            columns.append(self.test_indicators @ (self.membership @ input_effects))
            columns += self._build_scale_columns(predictions * trials, self.is_test, PREDICTED_PRIOR_COUNT)
            columns += self._build_scale_columns(events, is_training, OBSERVED_PRIOR_COUNT)
        tested, nuisance = np.split(self._project_on_null(model, np.column_stack(columns)), [2], axis=1)
        weighted = nuisance.T * model.moments[self.rows, VARIANCE]
        return tested - nuisance @ np.linalg.lstsq(weighted @ nuisance, weighted @ tested, 1e-10)[0]

    def _build_scale_columns(self, events: NDArray, mask: NDArray, prior_count: float) -> list[NDArray]:
        """Combine the inputs' own rates in `mask` by two power means, a mean of logits and Tukey's term."""
        design, fractions = self.plan.design, self.test_fractions
        events, trials = events * mask, design.trials * mask
        rate = (events.sum() + 0.5) / (trials.sum() + 1)
        rates = (events @ self.fractions + prior_count * rate) / (trials @ self.fractions + prior_count)
        mean_effects = fractions @ (_compute_logits(rates) - special.logit(rate))
        total_effects = mean_effects * design.messages.lengths[self.rows]
        means = [
            (rate**power + fractions @ (rates**power - rate**power)) ** (1 / power) for power in (1, 0.5)
        ]
        return [*map(_compute_logits, means), mean_effects, total_effects**2]

    def _project_on_null(self, model: Model, columns: NDArray) -> NDArray[np.float64]:
        """Return the residuals of `columns` on the gradient columns of `model`, within the fold alone."""
        gradients, weights = model.gradients[self.rows], model.moments[self.rows, VARIANCE]
        fold_model = replace(model.regression, rows=self.rows.astype(np.uint32)).evaluate_coefficients(
            model.coefficients
        )
        products = gradients.T @ (weights[:, None] * columns)
        upper = fold_model.information
        information, coefficients = upper + np.triu(upper, 1).T, np.zeros(products.shape)
        # Each repetition removes most of what the ridge left of the one before.
        for _ in range(3):
            coefficients += fold_model.unwhiten_vectors(
                fold_model.whiten_vectors(products - information @ coefficients)
            )
        return columns - gradients @ coefficients


def _compute_logits(probabilities: NDArray) -> NDArray[np.float64]:
    return special.logit(probabilities.astype(np.float64).clip(1e-6, 1 - 1e-6))


def _is_first_class_the_event(design: Design) -> bool:
    """Whether a single output, and not its complement, is the rarer. Ties are broken by content."""
    if len(design.outputs) > 1:
        return True
    excess = 2 * design.get_response(0) - design.trials
    return (excess.sum(), excess @ (design.presence @ design.input_counts**2)) <= (0, 0)


def _count_classes(design: Design, outputs: NDArray) -> NDArray[np.int64]:
    """Count each row's records with each of `outputs`, and then the remainder: shape (n_rows, n + 1)."""
    events = design.responses[:, outputs].toarray()
    if design.is_numeric:
        events = design.trials[:, None] * (events > 1e-9)
    elif not _is_first_class_the_event(design):
        events = design.trials[:, None] - events
    return np.rint(np.column_stack([events, (design.trials - events.sum(axis=1)).clip(0)])).astype(np.int64)


def _compute_content_keys(design: Design, counts: NDArray) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Hash each input and message by colour refinement, which ignores label names and row order."""
    presence = design.presence.astype(np.uint64)
    answer_keys = counts.astype(np.uint64) @ _hash_keys(np.arange(1, counts.shape[1] + 1, dtype=np.uint64))
    input_keys = _hash_keys(np.rint(design.input_counts).astype(np.uint64))
    for _ in range(3):
        input_keys = _hash_keys(input_keys + presence.T @ _hash_keys(presence @ input_keys + answer_keys))
    return input_keys, _hash_keys(presence @ input_keys)


def _hash_keys(keys: NDArray) -> NDArray[np.uint64]:
    return pd.util.hash_array(keys, categorize=False)


def _sum_keys(units: NDArray, keys: NDArray) -> NDArray[np.uint64]:
    totals = np.zeros(units.max() + 1, np.uint64)
    np.add.at(totals, units, keys)
    return totals


def _sample_training_rows(
    design: Design, rows: NDArray, counts: NDArray, keys: NDArray, order: int
) -> NDArray:
    """Select by key as many of `rows` as the budget of tuples allows."""
    tuple_counts = special.comb(design.messages.lengths[rows] + order - 1, order)
    fraction = MAX_TRAINING_TUPLES / RESTARTS[order] / max(tuple_counts @ (counts[rows] > 0).sum(axis=1), 1)
    return rows[keys[rows] / 2.0**64 <= fraction]


def _predict_classes(
    design: Design,
    input_keys: NDArray,
    counts: NDArray,
    training_rows: NDArray,
    is_test: NDArray,
    settings: tuple[int, int, int],
) -> NDArray[np.float32]:
    """Fit the block model with `settings` (order, clusters, seed), and predict the classes of the test rows.

    Inputs are numbered by key, so the random start does not depend on their labels.
    """
    order, n_clusters, seed = settings
    ranks = np.argsort(np.argsort(input_keys, kind="stable")).astype(np.int32)
    messages = replace(design.messages, codes=ranks[design.messages.codes])
    training_rows = training_rows[messages.lengths[training_rows] > 0]
    positions, classes = np.nonzero(counts[training_rows])
    if not len(positions):
        return np.zeros((is_test.sum(), counts.shape[1]), np.float32)
    labels = pd.Index(np.arange(counts.shape[1]).astype(str))
    answers = LabelLists(classes.astype(np.int32), np.arange(len(classes) + 1), labels)
    rows = training_rows[positions]
    corpus = Corpus(messages.take(rows), answers, counts=counts[rows, classes])
    model = fit_block_model(
        Observations.from_corpus(corpus, order),
        n_clusters,
        smoothing=BLOCK_SMOOTHING,
        restarts=RESTARTS[order],
        options=EMOptions(max_iter=EM_PASSES[order], tol=0),
        random_state=seed,
    )
    return model.compute_probabilities(messages.take(is_test))
