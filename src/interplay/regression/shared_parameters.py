"""Fitting what the outputs of a null share: the softmax denominator, and the weights of an average."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special

from interplay.regression.covariates import build_indicator_matrix
from interplay.regression.design import Design
from interplay.regression.main_effects import InnerMatrix, MainEffects
from interplay.regression.model import RIDGE, Model
from interplay.regression.nulls import NullModel
from interplay.regression.scales import Scale

#: Rarer classes, and classes beyond the budget in rows × classes, have a constant softmax numerator.
MIN_CLASS_EVENTS, MAX_SOFTMAX_CELLS = 30, 20_000_000
#: The sweeps over the classes visit at most this many cells, within the bounds on their number.
MAX_SWEPT_CELLS, MIN_SWEEPS, MAX_SWEEPS = 60_000_000, 3, 30
#: Sweeps stop when the deviance falls by less for each coefficient. Noise alone moves it by 1 for each.
SWEEP_TOLERANCE = 0.005
#: Only the most frequent inputs have a weight of their own in an average.
MAX_WEIGHTED_INPUTS = 200
#: With fewer inputs, their weights could reproduce an interaction.
MIN_INPUTS_FOR_WEIGHTS = 10
#: The prior precision of a log-weight.
WEIGHT_RIDGE = 1.0
MAX_WEIGHT_ITERATIONS = 10


def build_null(effects: MainEffects, scale: Scale) -> NullModel:
    """Build the null on `scale`. An average starts with equal weights: see `fit_average_weights`."""
    design = effects.design
    if scale == Scale.AVERAGE:
        fractions = effects.normalize_weights(np.ones(len(effects.rows)))
        return NullModel(design, scale, effects.build_matrix(fractions))
    null = NullModel(design, scale, effects.sum_matrix)
    return _fit_softmax(null) if scale == Scale.ODDS and design.has_competing_outputs else null


def _fit_softmax(null: NullModel) -> NullModel:
    """Fit a multinomial logistic regression by block coordinate descent, one class at a time."""
    # The shares of a record must sum to one, so a record with several outputs is divided among them.
    design = null.design
    shares = sparse.diags_array(design.trials / design.responses.sum(axis=1))
    fractional_design = replace(design, responses=(shares @ design.responses).tocsc())
    outputs = design.outputs_by_frequency[: max(MAX_SOFTMAX_CELLS // len(design), 2)]
    outputs = outputs[design.event_counts[outputs] >= MIN_CLASS_EVENTS]
    classes = {output: np.zeros(null.matrix.values.shape[1]) for output in outputs.tolist()}
    for output, coefficients in classes.items():
        coefficients[0] = np.log(fractional_design.event_counts[output] / design.total_trials)
    merged_design, first_rows, merged_rows = fractional_design.merge_units()
    matrix = InnerMatrix(design.merge_units()[0], null.matrix.values[first_rows])
    normalizer = np.ones(len(merged_design))
    merged_null = NullModel(merged_design, null.scale, matrix, normalizer, classes, starts=classes)
    sufficient_statistics, objective = merged_design.responses.T @ matrix.values, np.inf
    sufficient_statistics = sufficient_statistics[list(classes)].toarray()
    for _ in range(np.clip(MAX_SWEPT_CELLS // max(len(classes) * len(design), 1), MIN_SWEEPS, MAX_SWEEPS)):
        coefficient_count = 0
        for output in classes:
            model = merged_null.fit(output)
            classes[output] = merged_null.expand_coefficients(model)
            normalizer[:] = model.regression.family.normalizer + merged_null.compute_class_weights(output)
            coefficient_count += len(model.coefficients)
        coefficients = np.reshape([*classes.values()], sufficient_statistics.shape)
        deviance = 2 * (
            merged_design.trials @ np.log(normalizer) - np.sum(sufficient_statistics * coefficients)
        )
        previous_objective, objective = objective, deviance + RIDGE * np.sum(coefficients[:, 1:] ** 2)
        if previous_objective - objective <= SWEEP_TOLERANCE * coefficient_count:
            break
    return replace(null, normalizer=normalizer[merged_rows], classes=classes, starts=dict(classes))


def fit_average_weights(
    effects: MainEffects,
    null: NullModel,
    models: dict[int, Model],
    target: float,
    dispersion: float,
    n_threads: int,
) -> tuple[NullModel, dict[int, Model], float]:
    """Fit the weights of inputs and positions in an average, by Gauss-Newton with variable projection.

    Parameters
    ----------
    null, models : the average with equal weights, and its fit to each output that informs the weights
    target : float
        The penalised deviance of the best other scale. Fitting stops once it is out of reach.
    dispersion : float
        The deviance that noise gives one parameter.

    Returns
    -------
    null, models, penalty
        The result, and Akaike's penalty for the weights; the arguments and 0 if weights do not help.
    """
    features = _build_weight_features(effects)
    log_weights, step_size, penalty = np.zeros(features.shape[1]), 1.0, 0.0
    fractions, ridge = effects.normalize_weights(np.ones(len(effects.rows))), WEIGHT_RIDGE * dispersion
    deviance = sum(model.deviance for model in models.values())
    best = unweighted = (null, models, penalty)
    best_criterion, min_deviance = (
        deviance,
        2 * deviance - _compute_intercept_deviance(null.design, [*models]),
    )
    for _ in range(MAX_WEIGHT_ITERATIONS * bool(len(log_weights))):
        matrices = {
            output: _extend_matrix(effects, features, fractions, null, model)
            for output, model in models.items()
        }
        if deviance + penalty < best_criterion:
            best = (replace(null, extended_matrices=matrices), models, penalty)
            best_criterion = deviance + penalty
        parts = [_profile_weights(matrices[output], model) for output, model in models.items()]
        information = sum(part[0] for part in parts)
        gradient = sum(part[1] for part in parts) - ridge * log_weights
        covariance = linalg.pinvh(information + ridge * np.eye(len(log_weights)))
        step, penalty = covariance @ gradient, 2 * dispersion * np.sum(covariance * information)
        decrease, required_decrease = step @ gradient, deviance + penalty - best_criterion
        if decrease < max(dispersion, required_decrease) or deviance + penalty - 2 * decrease > target:
            break
        log_weights = log_weights + (step_size * step).clip(-1, 1)
        fractions = effects.normalize_weights(np.exp(features @ log_weights))
        starts = {output: null.expand_coefficients(model) for output, model in models.items()}
        null = replace(null, matrix=effects.build_matrix(fractions), starts=starts)
        models = null.fit_outputs(dict.fromkeys(models, np.inf), n_threads)
        previous_deviance, deviance = deviance, sum(model.deviance for model in models.values())
        step_size /= 2 if deviance > previous_deviance else 1
        # Weights modulate the main effects. If they explain more than those do, they imitate interactions.
        if deviance < min_deviance:
            return unweighted
    return best


def _compute_intercept_deviance(design: Design, outputs: list[int]) -> float:
    if design.is_numeric:
        return 0.0  # The outcome is centred.
    rates = design.event_counts[outputs] / design.total_trials
    return 2 * design.total_trials * float(np.sum(special.entr(rates) + special.entr(1 - rates)))


def _build_weight_features(effects: MainEffects) -> sparse.csr_array:
    """Indicators of shape (n_tokens, n_weights), whose coefficients sum to a token's log-weight."""
    design, counts = effects.design, effects.design.input_counts
    blocks = [build_indicator_matrix(effects.positions)[:, 1:]]
    if len(counts) >= MIN_INPUTS_FOR_WEIGHTS and not design.input_columns:
        cutoff = np.sort(counts)[-MAX_WEIGHTED_INPUTS - 1] if len(counts) > MAX_WEIGHTED_INPUTS else 0
        blocks.append(effects.token_columns[:, np.flatnonzero(counts > cutoff)])
    return sparse.hstack(blocks, format="csr")


def _extend_matrix(
    effects: MainEffects, features: sparse.csr_array, fractions: NDArray, null: NullModel, model: Model
) -> InnerMatrix:
    """Append to the matrix of an average the derivatives of one output's predictor by the log-weights."""
    coefficients = null.expand_coefficients(model)[1 : 1 + effects.token_columns.shape[1]]
    token_effects = effects.token_columns @ coefficients
    row_effects = np.bincount(effects.rows, fractions * token_effects)
    derivatives = effects.sum_tokens(fractions * (token_effects - row_effects[effects.rows])) @ features
    values = sparse.hstack([null.matrix.values, derivatives], format="csr")
    return InnerMatrix(null.design, values.sorted_indices())


def _profile_weights(matrix: InnerMatrix, model: Model) -> tuple[NDArray, NDArray]:
    """Return the information and score of the log-weights, with one output's coefficients profiled out."""
    columns, count = model.regression.columns, len(model.coefficients)
    weight_count = matrix.values.shape[1] - len(columns.coefficient_indices)
    indices = np.append(columns.coefficient_indices, count + np.arange(weight_count)).astype(np.int32)
    columns = columns.with_matrix(matrix.values)._replace(
        coefficient_indices=indices, inner_count=count + weight_count
    )
    extended = replace(model.regression, columns=columns).evaluate_coefficients(
        np.pad(model.coefficients, (0, weight_count))
    )
    cross = model.whiten_vectors(extended.information[:count, count:])
    upper = extended.information[count:, count:]
    information = upper + np.triu(upper, 1).T - cross.T @ cross
    return information, extended.score[count:] - cross.T @ model.whiten_vectors(model.score)
