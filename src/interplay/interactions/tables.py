"""The tables of a scan: combinations, their cells, and sets of columns."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from interplay.interactions.combinations import split_into_cells
from interplay.interactions.result import FINDING_Q_VALUE
from interplay.interactions.score import compute_p_values
from interplay.interactions.stepwise import ColumnSet, ScanPlan
from interplay.regression.design import Design

UPPER_QUANTILE = 0.975
#: Intervals are clipped to this log odds factor, so that they stay finite.
MAX_LOG_FACTOR = 50.0


def adjust_p_values(p_values: NDArray, test_count: int) -> NDArray[np.float64]:
    """Compute the Benjamini-Hochberg q-values of some of `test_count` tests; the others count as p = 1."""
    ranking, q_values = np.argsort(p_values), np.empty(len(p_values))
    ratios = p_values[ranking] * test_count / np.arange(1, len(p_values) + 1)
    q_values[ranking] = np.minimum.accumulate(ratios[::-1])[::-1]
    return q_values.clip(max=1)


def rank_tests(tests: NDArray, test_count: int, max_p_value: float) -> tuple[NDArray, NDArray[np.float64]]:
    """Return the findings and then the other tests up to `max_p_value`, each ranked, with q-values."""
    p_values = compute_p_values(tests["robust_statistic"])
    q_values = adjust_p_values(p_values, test_count)
    listed = np.flatnonzero((p_values <= max_p_value) | (q_values < FINDING_Q_VALUE))
    listed = listed[np.lexsort([-tests["statistic"][listed], q_values[listed] >= FINDING_Q_VALUE])]
    return tests[listed], q_values[listed]


def tabulate_combinations(plan: ScanPlan, order: int, tests: NDArray, q_values: NDArray) -> pd.DataFrame:
    """Build the table that `scan_interactions` returns."""
    design, combinations = plan.design, plan.combinations
    members = combinations.members[order][tests["combination"]]
    trials = combinations.trials[combinations.subsets[order][tests["combination"], -1]]
    half_widths = _compute_t_quantiles(tests["df"]) * tests["standard_error"]
    effects = tests["estimate"] + np.array([[0], [-1], [1]]) * half_widths
    if design.is_numeric:
        effects = effects * design.outcome_sd
    else:
        effects = np.exp(effects.clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR))
    return pd.DataFrame(
        {
            **{f"input_{index + 1}": design.messages.labels[members[:, index]] for index in range(order)},
            "output": design.outputs[tests["output"]],
            **_restore_units(design, trials, tests["observed"][:, -1], tests["expected"][:, -1]),
            **dict(zip(["estimate", "low", "high"], effects, strict=True)),
            "p_value": compute_p_values(tests["statistic"]),
            "q_value": q_values,
        }
    )


def tabulate_cells(plan: ScanPlan, order: int, tests: NDArray) -> pd.DataFrame:
    """Build a row for each pattern of present (+) and absent (-) inputs of each test.

    The interval of a rate is Wilson's, and that of a mean is Student's. Both allow for copied records,
    and neither for groups.
    """
    design, cell_count = plan.design, 1 << order
    trials = split_into_cells(
        plan.combinations.trials[plan.combinations.subsets[order][tests["combination"]]]
    )
    trials, observed, expected = trials.ravel(), tests["observed"].ravel(), tests["expected"].ravel()
    rates, sizes = observed / trials, trials / plan.dispersion
    if design.is_numeric:
        df = np.where(trials > 1.5, trials - 1, np.nan)
        variances = (tests["squares"].ravel() - trials * rates**2).clip(0) / df
        centers, half_widths = rates, _compute_t_quantiles(df) * np.sqrt(variances / sizes)
    else:
        rates, pseudo_count = rates.clip(0, 1), special.ndtri(UPPER_QUANTILE) ** 2
        centers = (sizes * rates + pseudo_count / 2) / (sizes + pseudo_count)
        half_widths = np.sqrt(pseudo_count * (sizes * rates * (1 - rates) + pseudo_count / 4)) / (
            sizes + pseudo_count
        )
    values = np.array([rates, expected / trials, centers - half_widths, centers + half_widths])
    values = design.outcome_mean + design.outcome_sd * values if design.is_numeric else values.clip(0, 1)
    patterns = ["".join("-+"[cell >> bit & 1] for bit in range(order)) for cell in range(cell_count)]
    return pd.DataFrame(
        {
            "combination": np.arange(len(tests)).repeat(cell_count),
            "pattern": pd.Index(patterns, dtype="str")[np.tile(np.arange(cell_count), len(tests))],
            **_restore_units(design, trials, observed, expected),
            **dict(zip(["rate", "expected_rate", "low", "high"], values, strict=True)),
        }
    )


def list_column_sets(design: Design, members: NDArray) -> list[ColumnSet]:
    """Group combinations by their columns. The reference level of a column is its most frequent."""
    if not design.input_columns or not len(members):
        return []
    columns, is_reference = _get_columns(design), np.zeros(len(design.input_counts), bool)
    levels = pd.Series(design.input_counts).iloc[::-1]  # Of tied levels, the scan keeps the first.
    levels = levels.groupby(columns.codes[::-1])
    is_reference[levels.idxmax()[levels.sum() > design.total_trials - 0.5]] = True
    is_contrast = ~is_reference[members].any(axis=1)
    keys = pd.DataFrame(np.sort(columns.codes[members], axis=1))
    groups = keys.groupby(list(keys)).indices.values()
    return [
        ColumnSet(indices, indices[is_contrast[indices]]) for indices in groups if is_contrast[indices].any()
    ]


def tabulate_columns(plan: ScanPlan, order: int, tests_by_output: dict[int, NDArray]) -> pd.DataFrame:
    """Build a row for each set of columns, from each output's array of type `COLUMN_TEST`.

    Simes' method joins the outputs; the output, statistic and degrees of freedom are the strongest one's.
    """
    design, columns, rows = plan.design, _get_columns(plan.design), []
    outputs = design.outputs[list(tests_by_output)]
    for column_set, tests in zip(
        plan.column_sets[order], np.array([*tests_by_output.values()]).T, strict=False
    ):
        names = sorted(columns[plan.combinations.members[order][column_set.contrasts[0]]])
        best = np.lexsort([-tests["statistic"], tests["p_value"]])[0]
        p_values = [
            adjust_p_values(tests[name], len(design.outputs)).min() for name in ("p_value", "robust_p_value")
        ]
        rows.append((*names, outputs[best], tests["statistic"][best], tests["df"][best], *p_values))
    dtypes = {f"column_{index + 1}": "str" for index in range(order)}
    dtypes |= {"output": "str", "statistic": "float", "df": "int", "p_value": "float", "q_value": "float"}
    table = pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
    table["q_value"] = adjust_p_values(table["q_value"].to_numpy(), len(table))
    return table.iloc[np.lexsort([table["p_value"], table["q_value"] >= FINDING_Q_VALUE])].reset_index(
        drop=True
    )


def _get_columns(design: Design) -> pd.Categorical:
    """Return the column of each input. An input of no categorical column is a column of its own."""
    return pd.Categorical(design.messages.labels.map(lambda label: design.input_columns.get(label, label)))


def _compute_t_quantiles(df: NDArray) -> NDArray[np.float64]:
    quantiles = np.full(len(df), special.ndtri(UPPER_QUANTILE))
    quantiles[df < np.inf] = special.stdtrit(df[df < np.inf], UPPER_QUANTILE)
    return quantiles


def _restore_units(
    design: Design, trials: NDArray, observed: NDArray, expected: NDArray
) -> dict[str, NDArray]:
    """Return the columns records, observed and expected: counts of events, or means of a numeric outcome."""
    records = np.rint(trials * design.copy_count).astype(np.int64)
    if design.is_numeric:
        observed, expected = design.outcome_mean + design.outcome_sd * np.array([observed, expected]) / trials
        return {"records": records, "observed": observed, "expected": expected}
    observed = np.rint(observed * design.copy_count).astype(np.int64)
    return {"records": records, "observed": observed, "expected": expected * design.copy_count}
