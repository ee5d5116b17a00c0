"""One column of a table as its distinct values, so that parsing costs follow their number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay.io.cells import TEXT, is_list
from interplay.io.table import Table
from interplay.io.value_parsing import infer_decimal_mark, parse_numbers

MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", "?")
# These could be labels in a column of text, but not among numbers or yes and no.
_NON_TEXT_MARKERS = ("na", "Na", "NAN", "null", "Null", "None", "none", ".", "-", "--", "–", "—")
_SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!")
_YES_WORDS = ("1", "true", "t", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "ja", "oui")
_NO_WORDS = ("0", "false", "f", "no", "n", "-", "falsch", "faux", "nein", "non")
_FLAGS = {**dict.fromkeys(_YES_WORDS, True), **dict.fromkeys(_NO_WORDS, False)}
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e\+?0+)?")
_MAX_FLAG_SPELLINGS = 40


def parse_flag(text: str) -> bool | None:
    """Return True for a spelling of yes, False for one of no, and otherwise None."""
    match = _ZERO_OR_ONE.fullmatch(text.lower())
    return _FLAGS.get(match[1] if match else text.lower())


def are_flags(values: Sequence[str] | pd.Series | pd.Index) -> bool:
    """Whether all of these distinct values spell yes or no. Two letters for yes, x and y, are labels."""
    if len(values) > _MAX_FLAG_SPELLINGS or any(parse_flag(value) is None for value in values):
        return False
    letters = {value.lower() for value in values if len(value) == 1 and value.isalpha()}
    return len({parse_flag(letter) for letter in letters}) == len(letters)


@dataclass(frozen=True, eq=False)
class Column:
    """A column of `table`. Methods return one entry for each of `values`; index them by `codes` for rows."""

    table: Table
    index: int
    #: The number of records that each row stands for.
    weights: NDArray[np.int64]
    #: The option `missing`.
    extra_markers: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.table.columns[self.index]

    @property
    def is_list(self) -> bool:
        """Whether the file's format stores the cells as lists."""
        return is_list(self.table.cells[self.index])

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        """Each row's index into `values`."""
        return self._dictionary.indices.to_numpy()

    @cached_property
    def values(self) -> pd.Series:
        """The distinct cells, without surrounding spaces."""
        return pd.Series(self._dictionary.dictionary, dtype="str")

    @cached_property
    def counts(self) -> NDArray:
        """The number of records that hold each value."""
        return np.bincount(self.codes, self.weights, len(self._dictionary.dictionary))

    @cached_property
    def is_flag(self) -> bool:
        """Whether every value is yes, no or missing."""
        if self.is_list or len(self._dictionary.dictionary) > _MAX_FLAG_SPELLINGS:
            return False
        return are_flags(list(compress(self._value_list, ~self.find_missing_values(is_text=False))))

    @cached_property
    def flags(self) -> NDArray[np.float64]:
        """The values as 1 for yes, 0 for no and NaN for missing."""
        flags = np.array([parse_flag(value) for value in self._value_list], float)
        is_missing = self.find_missing_values(is_text=False, literals=["-"])
        self.reject_values(
            np.isnan(flags) & ~is_missing,
            "is not yes or no (1 or 0); name the column in categorical, or the value in missing",
        )
        return np.where(is_missing, np.nan, flags)

    def find_missing_values(self, is_text: bool = True, literals: Sequence[str] = ()) -> NDArray[np.bool_]:
        """Mark the empty value and the missing-value markers, except the default markers in `literals`."""
        markers = {"", *self.extra_markers, *(f"{marker}.0" for marker in self.extra_markers if marker)}
        if "" not in self.extra_markers:
            defaults = {*MISSING_MARKERS, *_SPREADSHEET_ERRORS, *(() if is_text else _NON_TEXT_MARKERS)}
            markers |= defaults.difference(literals)
        values = self._dictionary.dictionary
        if len(values) <= _MAX_FLAG_SPELLINGS:  # A wide table has thousands of such columns.
            return np.array([value in markers for value in self._value_list], bool)
        return pc.is_in(values, pa.array(markers, TEXT)).to_numpy(zero_copy_only=False, writable=True)

    def parse_numbers(self, mask: NDArray[np.bool_], decimal: str | None = None) -> NDArray[np.float64]:
        """Parse the values where `mask` is true; the others are NaN. `decimal` settles ambiguous ones."""
        notation = replace(self.table.notation, decimal=self.infer_decimal_mark(mask, decimal))

        def reject_numbers(is_invalid: NDArray[np.bool_] | pd.Series, cause: str) -> None:
            advice = "name the value in missing, or the column in categorical"
            self._reject_value_subset(mask, is_invalid, f"{cause}; {advice}")

        numbers = np.full(len(mask), np.nan)
        numbers[mask] = parse_numbers(self.values[mask], reject_numbers, notation) + 0.0  # -0.0 becomes 0.0.
        return numbers

    def infer_decimal_mark(self, mask: NDArray[np.bool_], default: str | None = None) -> str:
        """Return the decimal mark of the values where `mask` is true, or `default` if they prove none."""
        notation = self.table.notation

        reject = partial(self._reject_value_subset, mask)
        return notation.decimal or infer_decimal_mark(self.values[mask], reject, notation, default=default)

    def reject_values(self, mask: NDArray[np.bool_], cause: str) -> None:
        """Raise an `InputError` about the first row whose value `mask` marks, if there is one."""
        if mask.any():
            self.table.reject_cells(self.index, mask[self.codes], cause)

    def _reject_value_subset(
        self, subset: NDArray[np.bool_], mask: NDArray[np.bool_] | pd.Series, cause: str
    ) -> None:
        expanded = np.zeros(len(subset), bool)
        expanded[subset] = mask
        self.reject_values(expanded, cause)

    @cached_property
    def _dictionary(self) -> pa.DictionaryArray:
        cells = self.table.cells[self.index]
        if self.is_list:
            cells = pa.array(self.table.get_text(self.index).tolist(), TEXT)
        encoded = cells.dictionary_encode()
        trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        if trimmed.equals(encoded.dictionary):
            return encoded
        return trimmed.dictionary_encode().take(encoded.indices)

    @cached_property
    def _value_list(self) -> list[str]:
        return self._dictionary.dictionary.to_pylist()
