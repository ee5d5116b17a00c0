"""Parse columns of text as numbers and times. A notation with two possible values is rejected."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

#: `reject(mask, cause)` raises an error about the first cell where `mask` is true, if there is one.
Reject = Callable[[NDArray[np.bool_] | pd.Series, str], None]

_PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_THOUSANDS_SPACE = "['’ \xa0\u202f]"
_GROUPED_NUMBER = r"[+-]?[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+(?:{1}[0-9]+)?"
_UNIT = "^[$€£¥] ?|[ \xa0\u202f]?[$€£¥%]$"
_ANY_NUMBER = "|".join(
    [
        _PLAIN_NUMBER.replace(r"\.", "[.,]"),
        _GROUPED_NUMBER.format(_THOUSANDS_SPACE, "[.,]"),
        _GROUPED_NUMBER.format(",", r"\."),
        _GROUPED_NUMBER.format(r"\.", ","),
    ]
)
_DAY_AND_MONTH = r"^([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?([0-9]{4}|[0-9]{2})\b,?"
# A lenient parser would take a missing day, month or year from today's date.
COMPLETE_DATE = r".*[0-9]{4}\D+[0-9].*|.*[0-9]\D+[0-9]{4}.*|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2}\b.*"
TIME_OF_DAY = r"(?i)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)? ?(?:[ap]m)?"


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers and dates, where its cells do not show it."""

    #: The decimal mark, "." or ",".
    decimal: str | None = None
    #: Whether 01/02/2024 is the 1st of February.
    day_first: bool | None = None
    #: Whether semicolons separate cells, as in the locales where a point may mark thousands.
    has_semicolons: bool = False
    #: Whether the user can set `decimal` and `day_first`, so that errors may name them.
    has_options: bool = False


def is_number(text: pd.Series) -> NDArray[np.bool_]:
    """Return which cells are numbers in some notation."""
    pattern = f"(?:[$€£¥] ?)?−?(?:{_ANY_NUMBER})(?:[ \xa0\u202f]?[$€£¥%])?"
    return text.str.fullmatch(pattern).to_numpy(bool)


def parse_numbers(
    text: pd.Series, reject: Reject, notation: Notation, integer: bool = False
) -> NDArray[np.float64]:
    """Parse finite numbers with a decimal point or comma, thousands separators, and a currency or % sign."""
    decimal = notation.decimal or infer_decimal_mark(text, reject, notation, integer)
    values = None
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            values = pa.array(text).cast(pa.float64()).to_numpy()
    if values is None:
        text = _strip_units(text)
        separator = "(?:{}|{})".format(_THOUSANDS_SPACE, "," if decimal == "." else r"\.")
        is_grouped = text.str.fullmatch(_GROUPED_NUMBER.format(separator, "[.,]"))
        text = text.mask(is_grouped, text.str.replace(separator, "", regex=True))
        if decimal == ",":
            text = text.str.replace(",", ".", regex=False)
        reject(~text.str.fullmatch(_PLAIN_NUMBER), "is not a number")
        values = pa.array(text).cast(pa.float64()).to_numpy()
    reject(~np.isfinite(values), "is not a number")
    if integer:
        reject(values != values.round(), "is not a whole number")
    return values


def infer_decimal_mark(
    text: pd.Series, reject: Reject, notation: Notation, integer: bool = False, default: str | None = None
) -> str:
    """Return the decimal mark that the cells prove, else `default`; without one, reject cells like 1,234."""
    if not (integer or notation.has_semicolons or text.str.contains(",", regex=False).any()):
        return "."
    text = _strip_units(text)
    is_ambiguous = text.str.fullmatch(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
    unambiguous = text[~is_ambiguous]
    if unambiguous.str.contains(r"^[^,]*,[0-9eE+-]*$|\..*\.").any():
        return ","
    if not unambiguous.str.contains("[.,]").any():
        if default:
            return default
        advice = "set decimal to '.' or ','" if notation.has_options else "write 1400 or 1.4000"
        for mark, name in ({".": "point"} if integer else {".": "point", ",": "comma"}).items():
            reject(
                is_ambiguous & text.str.contains(mark, regex=False),
                f"is ambiguous: its {name} may mark thousands or decimals; {advice}",
            )
    return "."


def parse_times(text: pd.Series, reject: Reject, notation: Notation) -> NDArray[np.float64]:
    """Parse numbers as they are, or dates as seconds since 1970, in UTC unless they give an offset."""
    if is_number(text[:1]).all() or text[:1].str.fullmatch("(?i)[+-]?(?:nan|inf)").all():
        return parse_numbers(text, reject, notation)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return pa.array(text).cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6

    dates = _convert_dates_to_iso(text, reject, notation)
    is_incomplete = ~dates.str.fullmatch(COMPLETE_DATE) | (dates.str.len() > 100)
    reject(is_incomplete, "is not a date with a day and a year")
    seconds = np.full(len(dates), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for date_format in ("ISO8601", guess_datetime_format(dates.iloc[0]), "mixed"):
            is_unparsed = np.isnan(seconds)
            if date_format and is_unparsed.any() and not date_format.startswith("%Y-%d"):
                with suppress(ValueError, OverflowError):
                    parsed = pd.to_datetime(dates[is_unparsed], format=date_format, errors="coerce", utc=True)
                    seconds[is_unparsed] = (parsed - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    reject(np.isnan(seconds), "is not a date; write it as 2024-12-31 23:59:59")
    return seconds


def rank_times(text: pd.Series, reject: Reject, notation: Notation) -> NDArray[np.int64]:
    """Rank numbers, dates or times of day densely, without the rounding of float64."""
    if text.str.fullmatch(TIME_OF_DAY).all():
        text = "1970-01-01 " + text
    exact_types = [pa.int64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")]
    if text[:1].str.len().max() > 15:
        exact_types.append(pa.decimal128(38, 12))
    for exact_type in exact_types:
        with suppress(pa.ArrowInvalid):
            pa.array(text[:1]).cast(exact_type)  # A cast that fails still visits every cell.
            times = pa.array(text).cast(exact_type)
            break
    else:
        times = pa.array(parse_times(text, reject, notation))
    if pa.types.is_decimal(times.type):
        times = pc.rank(times, tiebreaker="dense")
    return np.unique(np.asarray(times), return_inverse=True)[1]


def _strip_units(text: pd.Series) -> pd.Series:
    return text.str.replace(_UNIT, "", regex=True).str.replace("−", "-", regex=False)


def _convert_dates_to_iso(text: pd.Series, reject: Reject, notation: Notation) -> pd.Series:
    """Rewrite 31/12/2024 and 12/31/24 as 2024-12-31."""
    is_match = text.str.contains(_DAY_AND_MONTH.replace("(", "(?:"))
    if not is_match.any():
        return text
    day_first = notation.day_first
    if day_first is None:
        first, second = (
            text.str.replace(f"(?s){_DAY_AND_MONTH}.*", group, regex=True).where(is_match, "0").astype(int)
            for group in (r"\1", r"\2")
        )
        day_first = not (second > 12).any()
        if (first > 12).any():
            reject(second > 12, "has its month first, and other dates their day; write them as 2024-12-31")
        elif day_first and not text[is_match].str.match(r"[0-9]+\.").all():  # Points imply the day first.
            advice = "turn day_first on or off" if notation.has_options else "write dates as 2024-12-31"
            reject(first != second, f"is ambiguous: the day or the month may be first; {advice}")
    dates = text.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    # Two-digit years pivot at 1969, as in POSIX.
    dates = dates.str.replace(r"^(69|[7-9][0-9])-", r"19\1-", regex=True)
    return dates.str.replace(r"^([0-9]{2})-", r"20\1-", regex=True).where(is_match, text)
