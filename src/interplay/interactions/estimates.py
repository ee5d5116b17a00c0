"""The cells and the adjusted interaction of one named combination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.corpus.splitting import SplitBy
from interplay.interactions.contrasts import (
    MEAN_MEASURES,
    RISK_MEASURES,
    Sample,
    enumerate_patterns,
    estimate_mean_contrasts,
    estimate_risk_contrasts,
    get_critical_value,
)
from interplay.mixin import describe_unknown_labels, map_to_vocabulary
from interplay.regression.covariates import build_covariate_matrix
from interplay.regression.design import select_event_output
from interplay.report.effect import InteractionEffectDisplay
from interplay.runtime.errors import InputError
from interplay.sources.tables import encode_messages

# More terms than one for every ten events bias a logistic regression away from zero.
EVENTS_PER_TERM = 10
MIN_ADJUSTED_INPUTS, MAX_ADJUSTED_INPUTS = 5, 500


@dataclass(frozen=True, eq=False, repr=False)
class InteractionEffect(InteractionEffectDisplay):
    """The result of `estimate_interaction`.

    Attributes
    ----------
    inputs : list of str
        The labels of the combination.
    output : str
        The event's label, or the name of a numeric outcome.
    cells : DataFrame of shape (2 ** len(inputs), ...)
        For each pattern of present and absent inputs: `records`, `events`, the unadjusted `risk` and its 95%
        interval `low` to `high`. A numeric outcome has `mean` in place of `events` and `risk`.
    effects : DataFrame
        Rows `odds_ratio`, `risk_ratio`, `reri` and `risk_difference`, or `difference` for a numeric outcome;
        columns `estimate`, `low`, `high` and `p_value`.
    covariates : list of str
        The covariates and the other inputs that `effects` is adjusted for.
    unit : str
        The resampling unit, to which the intervals are robust.
    notes : list of str
        Any input left out of the adjustment, and any continuity correction.
    """

    inputs: list[str]
    output: str
    cells: pd.DataFrame
    effects: pd.DataFrame
    covariates: list[str]
    unit: str
    notes: list[str]

    measure_titles: ClassVar = {
        name: measure.title for name, measure in (RISK_MEASURES | MEAN_MEASURES).items()
    }


def estimate_interaction(
    corpus: Corpus,
    inputs: Sequence[str],
    output: str | None = None,
    *,
    adjust_inputs: bool = True,
    by: SplitBy = "auto",
) -> InteractionEffect:
    """Estimate the interaction of a named combination on the multiplicative and additive scales.

    The odds ratio comes from logistic regression, the risk ratio and the relative excess risk due to
    interaction (RERI) from modified Poisson regression, and the differences from least squares. Intervals
    are Wald's, with a cluster-robust variance where the resampling unit is a group or a run.

    Parameters
    ----------
    corpus : Corpus
        The records. Its covariates are adjusted for.
    inputs : sequence of 2 to 4 str
        The labels of the combination. A level such as `class=1` is compared with all other levels together.
    output : str, optional
        The event. A yes/no or numeric outcome needs none.
    adjust_inputs : bool
        Whether to adjust for the other inputs too.
    by : {"auto", "record", "group", "run"}
        The resampling unit; "auto" is the corpus's own.

    Returns
    -------
    InteractionEffect
    """
    if not isinstance(corpus, Corpus):
        raise InputError(f"corpus must be a Corpus, as from read_corpus; got {type(corpus).__name__}")
    corpus = corpus.with_unit(by).filter().aggregate()
    labels = _resolve_inputs(corpus, inputs)
    output, outcomes = _select_outcome(corpus, output)
    presence = corpus.inputs.to_count_matrix().sign().astype(float)
    cells = presence[:, corpus.inputs.labels.get_indexer(labels)] @ 2 ** np.arange(len(labels))[::-1]
    units = None if corpus.unit == "record" else corpus.get_units()
    no_terms = sparse.csr_array((len(corpus), 0))
    sample = Sample(len(labels), cells.astype(int), outcomes, corpus.weights.astype(float), no_terms, units)

    columns = _map_input_columns(corpus)
    candidates = np.flatnonzero(~columns.isin(columns[labels]) & adjust_inputs)
    is_numeric = corpus.outcome_kind == "numeric"
    adjusted = candidates[_select_confounders(sample, presence[:, candidates], is_numeric)]
    adjusted_columns = columns.iloc[adjusted].unique().tolist()
    sample = replace(sample, adjustment=_build_adjustment(corpus, presence[:, adjusted], adjusted_columns))

    table = _tabulate_cells(sample, is_numeric)
    notes = []
    if len(adjusted) < len(candidates):
        notes.append(
            f"The data support adjustment for {len(adjusted):,} of the {len(candidates):,} other inputs; "
            "those most associated with both the combination and the outcome were used."
        )
    if is_numeric and table["records"].min() < 2:
        raise InputError(
            f"a numeric outcome needs at least 2 records in each cell of {' × '.join(labels)}; "
            f"got {table['records'].tolist()}"
        )
    if not is_numeric and not table["risk"].between(0, 1, inclusive="neither").all():
        notes.append("A cell has no events or no non-events, so a continuity correction was applied.")
    patterns = pd.DataFrame(enumerate_patterns(len(labels)), columns=labels)
    return InteractionEffect(
        inputs=labels,
        output=output,
        cells=pd.concat([patterns, table], axis=1),
        effects=estimate_mean_contrasts(sample) if is_numeric else estimate_risk_contrasts(sample),
        covariates=[*([] if corpus.covariates is None else corpus.covariates), *adjusted_columns],
        unit=corpus.unit,
        notes=notes,
    )


def _map_input_columns(corpus: Corpus) -> pd.Series:
    """The column of each input label. A yes/no input is its own column."""
    labels = corpus.inputs.labels
    return pd.Series([corpus.schema.input_columns.get(label, label) for label in labels], labels)


def _resolve_inputs(corpus: Corpus, inputs: Sequence[str]) -> list[str]:
    if isinstance(inputs, str) or not 2 <= len(inputs) <= 4:
        raise InputError(f"inputs must be a list of 2 to 4 labels; got {inputs!r}")
    message = encode_messages([list(inputs)], corpus.schema, corpus.inputs.labels).inputs
    labels = _match_labels(message, corpus.inputs.labels, "inputs")
    if len(labels) != len(inputs):
        raise InputError(f"inputs must each name one label; got {list(inputs)}, which names {labels}")
    if _map_input_columns(corpus)[labels].duplicated().any():
        raise InputError(f"inputs must be different labels, of different columns; got {labels}")
    return labels


def _match_labels(lists: LabelLists, vocabulary: pd.Index, parameter: str) -> list[str]:
    """The one list in `lists`, in the spelling of `vocabulary`."""
    lists = map_to_vocabulary(lists, vocabulary)
    if len(unknown := lists.labels.difference(vocabulary)):
        description = describe_unknown_labels(unknown, vocabulary)
        raise InputError(f"{parameter} must be among the corpus's labels; got {description}")
    return lists.to_lists()[0]


def _select_outcome(corpus: Corpus, output: str | None) -> tuple[str, NDArray[np.float64]]:
    """The outcome's name, and its value in each row."""
    if corpus.outcome_values is not None:
        name = corpus.schema.outcome_column or "outcome"
        if output not in (None, name):
            raise InputError(f"the outcome {name!r} is numeric, so output must be left out; got {output!r}")
        return name, corpus.outcome_values
    labels = corpus.outputs.labels
    if output is not None:
        [output] = _match_labels(LabelLists.from_lists([output]), labels, "output")
    elif corpus.outcome_kind == "binary" or len(labels) == 1:
        output = select_event_output(corpus)
    else:
        raise InputError(
            f"output must name one of the {len(labels):,} outputs, such as {labels[:5].tolist()}"
        )
    has_output = corpus.outputs.recode(pd.Index([output])).lengths > 0
    return output, has_output.astype(float)


def _select_confounders(sample: Sample, candidates: sparse.csr_array, is_numeric: bool) -> NDArray[np.intp]:
    """The columns to adjust for: all, or as many as the events support, by their potential to confound."""
    record_count = sample.weights.sum()
    events = sample.weights @ sample.outcomes
    effective_size = record_count if is_numeric else min(events, record_count - events)
    limit = int(np.clip(effective_size // EVENTS_PER_TERM, MIN_ADJUSTED_INPUTS, MAX_ADJUSTED_INPUTS))
    if candidates.shape[1] <= limit:
        return np.arange(candidates.shape[1])
    probabilities = sample.weights / record_count
    targets = np.column_stack([sample.outcomes, sample.indicators.toarray()])
    targets -= probabilities @ targets
    frequencies = probabilities @ candidates
    variances = np.outer(frequencies * (1 - frequencies), probabilities @ targets**2)
    correlations = abs(candidates.T @ (probabilities[:, None] * targets)) / np.sqrt(variances.clip(1e-300))
    # Omitted-variable bias is proportional to the product of the two correlations.
    bias = correlations[:, 0] * correlations[:, 1:].max(axis=1)
    return np.sort(np.argsort(-bias, kind="stable")[:limit])


def _build_adjustment(corpus: Corpus, presence: sparse.csr_array, columns: list[str]) -> sparse.csr_array:
    """The adjusted inputs, the covariates, and binned inputs' raw values, which confound within a bin."""
    frames = [] if corpus.covariates is None else [corpus.covariates]
    if corpus.input_values is not None:
        frames.append(corpus.input_values.filter(items=columns))
    matrices = [build_covariate_matrix(frame, corpus.weights) for frame in frames if frame.shape[1]]
    return sparse.hstack([presence, *matrices], format="csr", dtype=float)


def _tabulate_cells(sample: Sample, is_numeric: bool) -> pd.DataFrame:
    """Each cell's risk with Wilson's interval, or its mean with Student's, at the effective sample size."""
    records, totals = sample.sum_by_cell(), sample.sum_by_cell(sample.outcomes)
    means = totals / np.where(records > 0, records, np.nan)
    residuals = sample.outcomes - means[sample.cells]
    sum_of_squares = sample.sum_by_cell(residuals**2)
    unit_counts, design_effects = sample.count_units_by_cell(), np.ones(len(records))
    degrees_of_freedom = (unit_counts - 1).clip(1)
    if sample.units is not None:
        scores = sparse.csr_array((sample.weights * residuals, (sample.cells, sample.units)))
        scores.resize(len(records), scores.shape[1])
        clustered = scores.power(2).sum(axis=1) * (1 + 1 / degrees_of_freedom)
        design_effects = (clustered / sum_of_squares.clip(1e-300)).clip(1)
    if is_numeric:
        errors = np.sqrt(design_effects * sum_of_squares / (records * (records - 1)).clip(1))
        half_widths = get_critical_value(degrees_of_freedom) * errors
        columns = {"mean": means, "low": means - half_widths, "high": means + half_widths}
    else:
        critical_squared = get_critical_value(np.inf if sample.units is None else degrees_of_freedom) ** 2
        sizes, risks = records / design_effects, np.nan_to_num(means)
        centers = (sizes * risks + critical_squared / 2) / (sizes + critical_squared)
        spreads = np.sqrt(critical_squared * (sizes * risks * (1 - risks) + critical_squared / 4))
        half_widths = spreads / (sizes + critical_squared)
        limits = {"low": (centers - half_widths).clip(0), "high": (centers + half_widths).clip(max=1)}
        columns = {"events": totals.round().astype(int), "risk": means, **limits}
    return pd.DataFrame({"records": records.astype(int), **columns})
