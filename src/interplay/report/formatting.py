"""Text for readers: shortened labels, sentences that quote them, and numbers."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from markupsafe import Markup, escape

LEFT_TO_RIGHT_MARK = "\u200e"
MAX_LABEL_WIDTH = 80
MIN_P_VALUE = 1e-300


@dataclass(frozen=True)
class Sentence:
    """Text with a `{}` for each label, and asterisks around any figure that HTML should emphasise."""

    template: str
    labels: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.template.replace("*", "").format(*(f"“{label}”" for label in self._shorten_labels()))

    def __html__(self) -> Markup:
        element = Markup('<bdi class="label">{}</bdi>')
        template = re.sub(r"\*(.*?)\*", r"<b>\1</b>", str(escape(self.template)))
        template = re.sub(r"\(.*?\)", r'<span class="certainty">\g<0></span>', template)
        return Markup(template).format(*map(element.format, self._shorten_labels()))

    def _shorten_labels(self) -> list[str]:
        return [shorten_label(label, MAX_LABEL_WIDTH) for label in self.labels]


def shorten_label(label: str, width: int) -> str:
    """Reduce `label` to one printable line of at most `width` columns; a wide character takes two."""
    line = "".join(character for character in " ".join(label.split()) if _is_printable(character))
    widths = [_get_width(character) for character in line[: width + 1]]
    if sum(widths) <= width:
        return line
    while sum(widths) >= width:
        widths.pop()
    return line[: len(widths)].rstrip(" /") + "…"


def format_labels(template: str, labels: Iterable[str], width: int) -> str:
    """Fill `template` with shortened labels, in the template's order even in right-to-left scripts."""
    labels = [shorten_label(label, width) for label in labels]
    directions = set(map(unicodedata.bidirectional, "".join(labels)))
    mark = LEFT_TO_RIGHT_MARK if directions & {"R", "AL"} else ""
    return template.format(*(f"{mark}{label}{mark}" for label in labels))


def format_number(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, with an exponent only outside [0.001, 1,000,000)."""
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        text = "∞"
    elif value == 0:
        text = "0"
    elif 1e-3 <= abs(value) < 1e6:
        magnitude = math.floor(math.log10(float(f"{abs(value):.{digits}g}")))
        text = f"{abs(value):,.{max(digits - 1 - magnitude, 0)}f}"
    else:
        text = _format_exponential(abs(value))
    return "−" * int(value < 0) + text


def format_interval(low: float, high: float) -> str:
    """Format the bounds of an interval as "low to high"."""
    return f"{format_number(low)} to {format_number(high)}"


def format_estimate(row: Mapping[str, float]) -> str:
    """Format a row's `estimate`, then its `low` and `high` bounds in parentheses."""
    return f"{format_number(row['estimate'])} ({format_interval(row['low'], row['high'])})"


def format_p_value(value: float, symbol: str = "") -> str:
    """Format a p-value or q-value, as an equation if `symbol` is given."""
    if value < MIN_P_VALUE:
        return f"{symbol} < {MIN_P_VALUE:g}".strip()
    text = f"{value:.2g}" if value >= 1e-3 else _format_exponential(value)
    return f"{symbol} = {text}" if symbol else text


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format `count` with its noun, whose default `plural` adds an s."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def join_words(words: list[str]) -> str:
    """Join `words` with commas and a final "and"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _is_printable(character: str) -> bool:
    return unicodedata.category(character) != "Cc"


def _get_width(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" or character in "MW" else 1


def _format_exponential(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e+")
