"""What an interaction test found, in plain sentences."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from interplay.report.formatting import (
    Sentence,
    format_count,
    format_interval,
    format_number,
    format_p_value,
    join_words,
)
from interplay.report.results import CorpusResults
from interplay.report.scan_tables import FALSE_DISCOVERY_RATE, ScanTables, Verdict, collect_labels

STRONGEST_COUNT = 3
HEADLINES = {
    Verdict.FOUND: "Combinations matter.",
    Verdict.NOT_FOUND: "No sign that combinations matter.",
    Verdict.TOO_LITTLE: "Too little data to tell whether combinations matter.",
}
ORDER_NOUNS = {2: ("pair", "pairs"), 3: ("triple", "triples"), 4: ("set of four", "sets of four")}
#: The title of each null scale, and what the inputs do on it if they do not interact.
SCALES = {
    "odds": ("odds", "each input multiplies the odds by its own factor"),
    "probit": ("probit", "each input adds its own amount to a normal liability"),
    "independent": ("independent-causes", "each input is a separate chance of the outcome"),
    "additive": ("additive", "each input adds its own amount"),
    "relative_risk": ("relative-risk", "each input multiplies the risk by its own factor"),
    "average": ("averaging", "the outcome follows a weighted mean of the inputs' own distributions"),
}


@dataclass(frozen=True)
class Findings:
    """The answer to "which combinations, how much, how sure?".

    Attributes
    ----------
    headline : str
    verdicts : list of str
        One statement for each order.
    scale : str
        What no interaction means.
    strongest : list of (str, Sentence)
        The effect class and the description of the most significant combinations.
    remarks : list of Sentence
        The most significant sets of columns.
    notes : list of str
        What the test skipped, sampled or adjusted.
    """

    headline: str
    verdicts: list[str]
    scale: str
    strongest: list[tuple[str, Sentence]]
    remarks: list[Sentence]
    notes: list[str]

    @classmethod
    def from_scan(cls, scan: ScanTables) -> Self:
        """Describe the tables of one test."""
        strongest = [
            (row["effect_class"], describe_combination(row, scan.is_ratio))
            for _, row in scan.get_strongest(STRONGEST_COUNT).iterrows()
        ]
        return cls(
            HEADLINES[scan.verdict],
            [describe_test(test, scan) for _, test in scan.tests.iterrows()],
            describe_scale(scan),
            strongest,
            describe_columns(scan),
            scan.notes,
        )

    def __str__(self) -> str:
        lines = [self.headline, *self.verdicts, self.scale]
        lines += [f"- {sentence}" for _, sentence in self.strongest]
        return "\n".join(filter(None, [*lines, *map(str, self.remarks), *self.notes]))


def format_run_summary(directory: Path) -> str:
    """Describe the verdict and the strongest combinations in a corpus's result `directory`, as plain text."""
    return str(Findings.from_scan(CorpusResults(directory).scan))


def describe_test(test: pd.Series, scan: ScanTables) -> str:
    """State the verdict of one row of `scan.tests`, with its p-value and its findings or its power."""
    singular, plural = ORDER_NOUNS[test["order"]]
    order_clause = "" if test["order"] == 2 else f" beyond their {ORDER_NOUNS[test['order'] - 1][1]}"
    if not test["tests"]:
        return f"No {singular} could be tested in the {format_count(test['records'], 'record')}."
    p_value = format_p_value(test["p_value"], "p")
    findings = scan.findings[scan.findings["order"] == test["order"]]
    count = len(findings.drop_duplicates(scan.input_columns))
    subject = f"no single {singular} stands"
    if count:
        subject = format_count(count, f"{singular} stands", f"{plural} stand")
    discoveries = f"{subject} out at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}"
    if test["verdict"] == Verdict.FOUND:
        return f"{plural.capitalize()} interact{order_clause} (global {p_value}), and {discoveries}."
    power = _describe_power(test["detectable_effect"], singular, scan.is_ratio)
    if test["verdict"] == Verdict.NOT_FOUND:
        return f"{plural.capitalize()} show no interaction{order_clause} (global {p_value}). {power}"
    findings_clause = f": {discoveries}, which is only a hint" if count else ""
    question = f"whether {plural} interact{order_clause} (global {p_value})"
    return f"The data cannot settle {question}{findings_clause}. {power}"


def describe_scale(scan: ScanTables) -> str:
    """Name the null scale of the test of pairs; the result is empty if nothing was tested."""
    scale = scan.tests["scale"].iloc[0]
    if scale not in SCALES or scan.combinations.empty:
        return ""
    title, meaning = SCALES[scale]
    return f"This is on the {title} scale, where no interaction means that {meaning}."


def describe_combination(row: pd.Series, is_ratio: bool) -> Sentence:
    """State the estimate, interval and q-value of one row of `ScanTables.get_strongest`."""
    inputs = "{} with " + join_words(["{}"] * (len(row["inputs"]) - 1))
    estimate = f"*{format_number(row['estimate'])}*"
    uncertainty = f"95% CI {format_interval(row['low'], row['high'])}, {format_p_value(row['q_value'], 'q')}"
    if is_ratio:
        effect = f"multiplies the odds of {{}} by {estimate}"
        counts = f"{row['observed']:,.0f} of {format_count(row['records'], 'record')}"
        evidence = f"{counts}, against {format_number(row['expected'])} expected"
    else:
        effect = f"adds {estimate} to {{}}"
        mean = f"a mean of {format_number(row['observed'])} in {format_count(row['records'], 'record')}"
        evidence = f"{mean}, against {format_number(row['expected'])} expected"
    return Sentence(f"{inputs} {effect} ({uncertainty}): {evidence}.", (*row["inputs"], row["output"]))


def describe_columns(scan: ScanTables) -> list[Sentence]:
    """Name the most significant sets of columns in one sentence, if any is significant."""
    significant = scan.columns[scan.columns["q_value"] < FALSE_DISCOVERY_RATE]
    rows = significant.head(STRONGEST_COUNT)
    if rows.empty:
        return []
    column_sets = collect_labels(rows, "column")
    parts = [
        " × ".join(["{}"] * len(names)) + f" ({format_p_value(q_value, 'q')})"
        for names, q_value in zip(column_sets, rows["q_value"], strict=True)
    ]
    if len(significant) > len(rows):
        parts.append(f"{len(significant) - len(rows):,} more")
    labels = tuple(name for names in column_sets for name in names)
    return [Sentence(f"Whole columns that interact: {join_words(parts)}.", labels)]


def _describe_power(detectable_effect: float, noun: str, is_ratio: bool) -> str:
    if not math.isfinite(detectable_effect):
        return f"In a typical {noun}, even a very large effect could be missed."
    effect = "an odds factor" if is_ratio else "a difference"
    size = format_number(detectable_effect, 2)
    return f"In a typical {noun}, the test has 80% power to detect {effect} of {size}."
