"""Choosing the null scale by fit, and estimating the dispersion that copied records cause."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from interplay.regression.design import Design
from interplay.regression.kernels import EXPECTED, OBSERVED
from interplay.regression.main_effects import MainEffects
from interplay.regression.model import Model
from interplay.regression.nulls import NullModel
from interplay.regression.scales import Scale
from interplay.regression.shared_parameters import build_null, fit_average_weights
from interplay.runtime.errors import InputError

#: The candidates of "auto", by outcome kind. The first is preferred among those that fit equally well.
CANDIDATE_SCALES = {
    "binary": tuple(Scale),
    "multilabel": tuple(Scale),
    "multiclass": (Scale.ODDS, Scale.ADDITIVE, Scale.AVERAGE),
    "numeric": (Scale.ADDITIVE, Scale.AVERAGE),
}
#: A scale fits as well as the best if their deviances differ by less: a likelihood ratio of 20.
DEVIANCE_MARGIN = 6.0
#: Scales are compared on the most frequent outputs: as many as fit in rows × outputs, within these bounds.
MIN_REFERENCE_OUTPUTS, MAX_REFERENCE_OUTPUTS, MAX_REFERENCE_CELLS = 4, 16, 1_000_000
#: Messages with more records tell of interactions rather than of copying.
MAX_COPIED_TRIALS = 20
#: The z-statistic from which excess agreement within messages is attributed to copying.
MIN_COPYING_STATISTIC = 2.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A null that competes to be chosen."""

    null: NullModel
    #: The fit to each reference output.
    models: dict[int, Model]
    #: Akaike's penalty for parameters that the other scales lack.
    penalty: float = 0.0

    @cached_property
    def criterion(self) -> float:
        """The deviance, with each impossible expected event counted like an unobserved one."""
        violation = sum(map(self.null.measure_range_violation, self.models.values()))
        return sum(model.deviance for model in self.models.values()) + 2 * violation + self.penalty


@dataclass(frozen=True, eq=False)
class NullSelection:
    """The nulls that were compared."""

    candidates: list[Candidate]
    #: The factor by which copied records inflate every variance.
    dispersion: float

    @property
    def best(self) -> Candidate:
        return min(self.candidates, key=lambda candidate: candidate.criterion)

    @property
    def plausible_nulls(self) -> list[NullModel]:
        """The nulls that fit as well as the best: the preferred scale if it is one, then by fit."""
        best = self.best
        limit = best.criterion + DEVIANCE_MARGIN * self.dispersion * _estimate_residual_variance(best)
        candidates = [candidate for candidate in self.candidates if candidate.criterion <= limit]
        candidates.sort(key=lambda candidate: (candidate is not self.candidates[0], candidate.criterion))
        return [candidate.null for candidate in candidates]

    def condition_on(self, terms: dict[int, sparse.csr_array]) -> "NullSelection":
        """Compare the scales again, with the given interaction terms in the model of each output."""
        candidates = []
        for candidate in self.candidates:
            refits = {output: candidate.null.fit(output, terms=terms[output]) for output in terms}
            candidates.append(replace(candidate, models=candidate.models | refits))
        return NullSelection(candidates, self.dispersion)


def check_scale(scale: str, outcome_kind: str) -> None:
    allowed = ["auto", *map(str, CANDIDATE_SCALES["numeric"] if outcome_kind == "numeric" else Scale)]
    if scale not in allowed:
        raise InputError(f"scale must be one of {allowed} for a {outcome_kind} outcome; got {scale!r}")


def select_null(design: Design, scale: str, n_threads: int = 1) -> NullSelection:
    """Fit `scale`, or every candidate if it is "auto", to the most frequent outputs."""
    output_count = np.clip(MAX_REFERENCE_CELLS // len(design), MIN_REFERENCE_OUTPUTS, MAX_REFERENCE_OUTPUTS)
    outputs = design.outputs_by_frequency[:output_count].tolist()
    effects, outcome_kind = (
        MainEffects(design),
        "multiclass" if design.has_competing_outputs else design.outcome_kind,
    )
    candidates: list[Candidate] = []
    for candidate_scale in CANDIDATE_SCALES[outcome_kind] if scale == "auto" else [Scale(scale)]:
        null = build_null(effects, candidate_scale)
        targets = {output: _compute_target(candidates, output) for output in outputs}
        candidates.append(Candidate(null, null.fit_outputs(targets, n_threads)))

    selection = NullSelection(candidates, 1.0)
    null, models = candidates[-1].null, candidates[-1].models
    if null.scale == Scale.AVERAGE:
        target = min((candidate.criterion for candidate in candidates[:-1]), default=np.inf)
        noise = _estimate_dispersion(selection.best) * _estimate_residual_variance(selection.best)
        candidates[-1] = Candidate(*fit_average_weights(effects, null, models, target, noise, n_threads))
    for candidate in candidates:
        for output, model in candidate.models.items():
            candidate.null.starts[output] = candidate.null.expand_coefficients(model)
    return NullSelection(candidates, _estimate_dispersion(selection.best))


def _compute_target(candidates: list[Candidate], output: int) -> float:
    """Return the deviance above which a scale is out of the running for one output."""
    return candidates[0].models[output].deviance + 3 * DEVIANCE_MARGIN if candidates else np.inf


def _estimate_residual_variance(candidate: Candidate) -> float:
    """Return the unit of the deviance: the residual variance of a numeric outcome, else 1."""
    design = candidate.null.design
    if not design.is_numeric:
        return 1.0
    return max(1 + candidate.models[0].deviance / design.total_trials, 1e-12)


def _estimate_dispersion(candidate: Candidate) -> float:
    """Estimate the variance inflation from the agreement of records that share a rare message."""
    design = candidate.null.design
    trials = np.bincount(design.profiles, design.trials)
    products, squares = np.zeros(len(trials)), np.zeros(len(trials))
    for model in candidate.models.values():
        row_squares = design.compute_squared_residuals(model.moments[:, OBSERVED], model.moments[:, EXPECTED])
        squares += np.bincount(design.profiles, row_squares)
        products += np.bincount(design.profiles, model.residuals) ** 2
    products = (products - squares)[(trials > 1) & (trials <= MAX_COPIED_TRIALS)]
    if products.sum() <= MIN_COPYING_STATISTIC * np.linalg.norm(products):
        return 1.0
    return 1 + float(products.sum() / squares[trials <= MAX_COPIED_TRIALS].sum())
