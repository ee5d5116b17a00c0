"""The account of what reading a table counted, dropped and merged."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from interplay.io.text import quote_value

MAX_EXAMPLES = 5
_MAX_DESCRIBED_COLUMNS = 4
# The keys of `Corpus.tally` that several layouts count.
CELLS_MISSING = "cells missing"
NO_OUTPUT = "records dropped: no output"
ROW_IDS_SKIPPED = "columns skipped: row ids"
MISSING_ADVICE = "they give no label; set missing to '' to read such text as labels"


class TableWarning(UserWarning):
    """Reading a table dropped records or columns, merged spellings, or found missing values."""


@dataclass
class ReadLog:
    """Collects `Corpus.tally`, and which of its entries the user is warned of."""

    tally: Counter[str] = field(default_factory=Counter)
    #: For each entry that changes the data, examples of it and advice.
    details: dict[str, tuple[list[str], str]] = field(default_factory=dict)

    def add_change(self, key: str, count: float, examples: Sequence[str] = (), advice: str = "") -> None:
        """Count a drop, merge or missing value, of which `issue_warning` tells the user."""
        if count:
            self.tally[key] += int(count)
            self.details.setdefault(key, ([], advice))[0].extend(examples)

    def format_counts(self) -> str:
        """Describe the entries that `issue_warning` leaves out."""
        return "; ".join(
            f"{key}: {count:,}" for key, count in (+self.tally).items() if key not in self.details
        )

    def issue_warning(self, source_name: str) -> None:
        """Issue one `TableWarning` for all changes, attributed to the caller of the public function."""
        descriptions = []
        for key, (examples, advice) in self.details.items():
            detail = "; ".join(filter(None, [format_examples(examples), advice]))
            descriptions.append(f"{key}: {self.tally[key]:,}" + (detail and f" ({detail})"))
        if descriptions:
            warnings.warn(f"{source_name}: {'; '.join(descriptions)}", TableWarning, stacklevel=3)


def format_examples(examples: Sequence[str]) -> str:
    """Join the first `MAX_EXAMPLES` distinct examples."""
    distinct = list(dict.fromkeys(examples))
    return ", ".join(distinct[:MAX_EXAMPLES] + ["..."] * (len(distinct) > MAX_EXAMPLES))


def format_names(names: Sequence[str]) -> str:
    """Quote and join the first `MAX_EXAMPLES` distinct names."""
    return format_examples([quote_value(name) for name in names])


def describe_columns(names: Sequence[str]) -> str:
    """Quote a few names, or give the count and the first and last of many."""
    if len(names) <= _MAX_DESCRIBED_COLUMNS:
        return ", ".join(map(quote_value, names))
    return f"{len(names):,} columns, {quote_value(names[0])} to {quote_value(names[-1])}"
