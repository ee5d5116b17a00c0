"""Font fallback for labels in any script."""

import logging
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

DEFAULT_FONT = "DejaVu Sans"


def assign_fonts(figure: Figure) -> list[str]:
    """Give the non-ASCII text of `figure` the font families that it needs, and return them."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    families, missing_characters = find_fonts("".join(text.get_text() for text in texts))
    for text in texts:
        text.set_fontfamily(families)
    if missing_characters:
        logging.getLogger("interplay").warning(
            "No installed font has %s; see docs/report.md", " ".join(missing_characters)
        )
    return families


def find_fonts(text: str) -> tuple[list[str], list[str]]:
    """Return the installed families that `text` needs, and the characters that none of them has."""
    families, missing_characters = _search_font_list(text)
    if not missing_characters:
        return families, missing_characters
    refresh_font_list()
    return _search_font_list(text)


@cache
def refresh_font_list() -> None:
    """Rescan the system's fonts: matplotlib caches its list on first use, and misses later installs."""
    font_manager.fontManager.ttflist = font_manager.FontManager().ttflist


def _search_font_list(text: str) -> tuple[list[str], list[str]]:
    paths = {
        font.name: font.fname
        for font in reversed(font_manager.fontManager.ttflist)
        # Last Resort has a placeholder glyph for every character.
        if (font.weight, font.style) == (400, "normal") and not font.name.lstrip(".").startswith("Last")
    }
    families = [DEFAULT_FONT]
    missing_characters = {character for character in text if character.isprintable()}
    for family in sorted(paths, key=lambda name: (name != DEFAULT_FONT, "Sans" not in name, name)):
        if missing_characters and Path(paths[family]).exists():  # The cached list outlives a removed font.
            font = font_manager.get_font(paths[family])
            covered = {character for character in missing_characters if font.get_char_index(ord(character))}
            if covered and family != DEFAULT_FONT:
                families.append(family)
            missing_characters -= covered
    return families, sorted(missing_characters)
