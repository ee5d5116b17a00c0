"""Fit an ensemble: tune each component on validation data, stack them there, and refit on everything."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.corpus.splitting import draw_holdout_counts
from interplay.corpus.validation import build_validation_folds, search_log_grid
from interplay.prediction.components import ANY_ORDER, COMPONENTS, Component, can_enumerate_tuples
from interplay.prediction.dataset import ComponentSettings, Dataset, DatasetFold
from interplay.prediction.ensemble import Ensemble, OutputGroup
from interplay.prediction.stacking import StackPlan, fit_pools, tune_lifts
from interplay.runtime.progress import track_progress

#: Tuning, regressions, trees and lifts use at most this many rows, rows × outputs, and input occurrences.
MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS, MAX_SAMPLE_ENTRIES = 500_000, 150_000_000, 20_000_000
#: Those limits never cut a sample below this many rows.
MIN_SAMPLE_ROWS = 10_000
#: The rows of a block model that only explains.
MAX_EXPLAINER_ROWS = 2_000
#: A step of the hyperparameter search must gain this fraction of the outputs' entropy.
MIN_STEP_GAIN = 1e-4
#: The stack of a higher order must gain this many nats, about what its extra weights gain by chance.
MIN_ORDER_GAIN = 2.0

#: In sets of outputs, this many can have an ensemble of their own: all, or else the frequent ones.
MAX_SEPARATE_OUTPUTS, MIN_SEPARATE_FREQUENCY = 16, 0.1
#: The smallest count of each class of the number of other outputs.
COUNT_CLASS_EDGES = (0, 1, 2, 3, 5, 9, 17, 33)
MAX_COUNT_SAMPLE_ROWS = 100_000


class SamplingWarning(UserWarning):
    """Some components of a blend were fitted on a random sample of the records."""


class TuningResult(NamedTuple):
    """A component at one value of its hyperparameter."""

    value: float
    score: float
    fold_fits: list[Any]
    #: The probability of each validation item, fold after fold.
    item_probabilities: NDArray[np.float64]


@dataclass(frozen=True)
class Selection:
    """What validation chose: each component's hyperparameter, and the stack of each order."""

    sample: Dataset
    results: dict[str, TuningResult]
    plans: list[StackPlan]
    #: A component to refit even if it has no weight.
    required_key: str | None = None


@dataclass(frozen=True)
class EnsembleTrainer:
    """Fits the ensembles of one blend. `stage_orders` holds the highest component order of each stack."""

    settings: ComponentSettings
    stage_orders: list[int]

    def fit_outputs(
        self, corpus: Corpus, order: int, block_model: BlockModel | None
    ) -> tuple[Ensemble, str | BlockModel]:
        """Fit the distribution of an answer item. Return it with the explaining block model, or its key."""
        corpus = corpus if corpus.outputs.lengths.all() else corpus.take(corpus.outputs.lengths > 0)
        sample = draw_sample(
            corpus, MAX_SAMPLE_ROWS, self.settings.random_state, "tuning, regressions and trees"
        )
        selection = self._select_stacks(sample, list(COMPONENTS))
        if block_model:
            key = f"tuples_{block_model.order}"
            ensemble = self._refit_ensemble(
                selection, corpus, {key: block_model} if key in COMPONENTS else {}
            )
            return ensemble, key if key in COMPONENTS else block_model
        for key in (f"tuples_{order}", f"pooled_{order}"):
            if key in selection.results:
                return self._refit_ensemble(replace(selection, required_key=key), corpus, {}), key
        # No block model can help to predict, so a small one serves `explain` and `memberships_` alone.
        rows = np.flatnonzero(corpus.inputs.lengths)
        explainer_data = Dataset.from_corpus(
            corpus.take(rows[:: 1 + len(rows) // MAX_EXPLAINER_ROWS]), self.settings
        )
        component = COMPONENTS[f"pooled_{order}"]
        explainer = component.build_learner(explainer_data)(component.initial_value, None)
        return self._refit_ensemble(selection, corpus, {}), explainer.model

    def fit_output_groups(self, corpus: Corpus) -> list[OutputGroup]:
        """Fit, for sets of outputs, whether each frequent output occurs and how many others do."""
        answers = corpus.outputs.to_count_matrix().sign()
        frequencies = corpus.weights @ answers / corpus.record_count
        separate_outputs = np.argsort(-frequencies, kind="stable")[:MAX_SEPARATE_OUTPUTS]
        if len(frequencies) > MAX_SEPARATE_OUTPUTS:
            separate_outputs = separate_outputs[frequencies[separate_outputs] >= MIN_SEPARATE_FREQUENCY]
        other_outputs = np.setdiff1d(np.arange(len(frequencies)), separate_outputs)
        groups = [outputs for outputs in (*separate_outputs[:, None], other_outputs) if len(outputs)]
        return [self._fit_group(corpus, outputs, answers[:, outputs].sum(axis=1)) for outputs in groups]

    def _fit_group(self, corpus: Corpus, outputs: NDArray, counts: NDArray) -> OutputGroup:
        _, classes = np.unique(np.searchsorted(COUNT_CLASS_EDGES, counts, "right"), return_inverse=True)
        class_means = np.bincount(classes, counts * corpus.weights) / np.bincount(classes, corpus.weights)
        # An integer vocabulary shares no label with the inputs, so that no class counts as a repeat.
        answers = LabelLists(
            classes.astype(np.int32), np.arange(len(corpus) + 1), pd.RangeIndex(len(class_means))
        )
        corpus = replace(corpus, outputs=answers)
        sample = draw_sample(
            corpus, MAX_COUNT_SAMPLE_ROWS, self.settings.random_state, "the models of set membership"
        )
        keys = [key for key, component in COMPONENTS.items() if component.predicts_counts]
        selection = self._select_stacks(sample, keys)
        return OutputGroup(
            outputs, self._refit_ensemble(selection, sample, {}), class_means.astype(np.float32)
        )

    def _select_stacks(self, sample: Corpus, keys: list[str]) -> Selection:
        data = Dataset.from_corpus(sample, self.settings)
        folds = [
            DatasetFold(*(Dataset.from_corpus(part, self.settings) for part in fold))
            for fold in build_validation_folds(sample, self.settings.random_state)
        ]
        keys = [key for key in keys if self._should_tune_component(COMPONENTS[key], data, folds)]
        results: dict[str, TuningResult] = {}
        for key in track_progress(keys, "tuning"):
            best_score = max((result.score for result in results.values()), default=-np.inf)
            results[key] = tune_component(key, folds, best_score)
        return Selection(data, results, self._plan_stacks(results, folds, data))

    def _refit_ensemble(self, selection: Selection, corpus: Corpus, prefitted: dict[str, Any]) -> Ensemble:
        """Refit the components of order 1, which the tables list, and the others that have a weight."""
        sample, fits = selection.sample, selection.sample.fits
        data = sample
        if sample.corpus is not corpus:
            data = replace(Dataset.from_corpus(corpus, self.settings), fits=fits)
        required_keys = {selection.required_key}
        for plan in selection.plans:
            required_keys.update(plan.stack.weights, plan.stack.exponents)
        fits.update(prefitted)
        for key, result in track_progress(selection.results.items(), "refitting"):
            component = COMPONENTS[key]
            if key not in fits and (key in required_keys or component.order == 1):
                learner = component.build_learner(sample if component.uses_sample else data)
                fits[key] = learner(result.value, result.fold_fits[0])
        stacks = {plan: plan.fit_stack(fits, sample) for plan in dict.fromkeys(selection.plans)}
        return Ensemble(fits, [stacks[plan] for plan in selection.plans])

    def _should_tune_component(self, component: Component, data: Dataset, folds: list[DatasetFold]) -> bool:
        if component.is_baseline:
            return True
        has_inputs = all(len(fold.train.messages.codes) for fold in folds)
        return (
            has_inputs
            and data.n_outputs > 1
            and component.order in self.stage_orders
            and component.is_applicable(data)
        )

    def _plan_stacks(
        self, results: dict[str, TuningResult], folds: list[DatasetFold], data: Dataset
    ) -> list[StackPlan]:
        plans: list[StackPlan] = []
        for order in self.stage_orders:
            if order == ANY_ORDER and all(COMPONENTS[key].order < order for key in results):
                break
            keys = [key for key in results if COMPONENTS[key].order <= order]
            stack = fit_pools({key: results[key].item_probabilities for key in keys}, folds)
            # Lifts that did not help a weaker stack are not tried again.
            lift_orders = [setting[0] for setting in plans[-1].lift_settings] if plans else []
            if _can_fit_lifts(data, order):
                lift_orders.append(order)
            plan = tune_lifts(stack, folds, lift_orders)
            gain = plan.log_likelihood - plans[-1].log_likelihood if plans else np.inf
            plans.append(plan if gain > MIN_ORDER_GAIN else plans[-1])
        return plans


def tune_component(key: str, folds: list[DatasetFold], best_previous_score: float) -> TuningResult:
    """Search the hyperparameter of a component, and store its best fit in each fold's `train.fits`.

    `best_previous_score` is the best score of the earlier components.
    """
    component = COMPONENTS[key]
    learners = [component.build_learner(fold.train) for fold in folds]
    item_counts = np.concatenate([fold.validation.answer_counts.data for fold in folds], dtype=float)
    step_cost = MIN_STEP_GAIN * special.entr(folds[0].train.frequencies).sum()
    best = TuningResult(component.initial_value, -np.inf, [None] * len(folds), np.empty(0))
    is_stopped = False

    def score_value(value: float) -> float:
        nonlocal best, is_stopped
        if is_stopped:
            return best.score
        # A fold continues from its own fit only, because any other has seen its validation records.
        fits = [learner(value, start) for learner, start in zip(learners, best.fold_fits, strict=True)]
        probabilities = np.concatenate(
            [fold.validation.predict_items(fit) for fold, fit in zip(folds, fits, strict=True)]
        )
        step_count = abs(np.log(value / component.initial_value) / np.log(component.step_ratio))
        score = np.average(np.log(probabilities), weights=item_counts) - step_cost * step_count
        if score > best.score:
            if component.can_stop_early and best.score > -np.inf:
                projected_score = score + (score - best.score) * (component.max_steps - step_count)
                is_stopped = projected_score < best_previous_score
            best = TuningResult(value, score, fits, probabilities)
        return score

    value = search_log_grid(score_value, component.initial_value, component.step_ratio, component.max_steps)
    for fold, fit in zip(folds, best.fold_fits, strict=True):
        fold.train.fits[key] = fit
    return best._replace(value=value)


def draw_sample(corpus: Corpus, max_rows: int, random_state: int, purpose: str) -> Corpus:
    """Return `corpus` itself, or as many of its resampling units as the costly components can take."""
    row_count = min(
        max_rows,
        MAX_SAMPLE_CELLS / len(corpus.outputs.labels),
        MAX_SAMPLE_ENTRIES / max(corpus.inputs.lengths.mean(), 1),
    )
    row_count = max(row_count, MIN_SAMPLE_ROWS)
    if row_count >= len(corpus):
        return corpus

    def draw_fraction(records: Corpus) -> Corpus:
        return records.with_counts(draw_holdout_counts(records, row_count / len(records), random_state + 2))

    sample = draw_fraction(corpus) if corpus.get_units().any() else None
    if sample is None or len(sample) < row_count / 2:  # A few groups hold nearly all the rows.
        sample = draw_fraction(corpus.with_unit("run" if corpus.ordered else "record"))
    while sample.unit == "record" and len(sample) > 2 * row_count:  # Rows with large counts survive a draw.
        sample = draw_fraction(sample)
    message = f"{purpose} use a random sample of {sample.record_count:,} of {corpus.record_count:,} records"
    warnings.warn(message, SamplingWarning, stacklevel=2)
    return sample


def _can_fit_lifts(data: Dataset, order: int) -> bool:
    """With two outputs, the regression with significant pairs already has the terms of order 2."""
    if order in (1, ANY_ORDER) or data.n_outputs < (3 if order == 2 else 2):
        return False
    return np.prod(data.answer_counts.shape) <= MAX_SAMPLE_CELLS * 1.1 and can_enumerate_tuples(data, order)
