"""The pages of the manual, and their code blocks."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}


def find_blocks(page, *languages):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGES[page])
    return [(language, code) for language, code in blocks if language in languages]


def parametrize_pages(*languages, exclude=None):
    pages = sorted(page for page in PAGES if page != exclude and find_blocks(page, *languages))
    return pytest.mark.parametrize("page", pages)
