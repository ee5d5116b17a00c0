import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay.report.formatting import Sentence, format_number, format_p_value, shorten_label
from interplay.report.layout import MAX_TICKS, EffectAxis
from interplay.report.table import Table, escape_latex


def test_latex_rows_are_escaped_and_formatted():
    frame = pd.DataFrame({"Name": ["[a$ap_rocky] & 5%", "*"], "V̄": [0.5, np.nan], "V̄ sd": [0.25, np.nan]})
    lines = Table("Title", frame.assign(Count=[1234, 5])).to_latex("my_data").splitlines()
    assert r"\caption{Title, on my\_data.}" in lines and r"\begin{tabular}{lrr}" in lines
    assert r"Name & $\bar{V}$ & Count \\" in lines
    assert r"{[}a\$ap\_rocky] \& 5\% & 0.500 $\pm$ 0.250 & 1,234 \\" in lines
    assert r"{*} &  & 5 \\" in lines
    assert escape_latex("a--b?`") == r"a-{}-b?\textasciigrave{}"


@given(st.text("\\{}$&#^_~%<>|[*a \n\r"))
def test_escape_latex_leaves_no_syntax(label):
    escapes = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\{[\[*]\}"
    assert set(re.sub(escapes, "", escape_latex(label))) <= set("a ")


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("short", "short"),
        ("a\n\tb\x00", "a b"),
        ("abcdefgh", "abcde…"),
        ("周杰伦周杰伦", "周杰…"),
        ("abc / def", "abc…"),
    ],
)
def test_shorten_label_fits_the_width(label, expected):
    assert shorten_label(label, 6) == expected


def test_sentence_keeps_labels_as_text():
    sentence = Sentence("{} < {}", ("<b>{}", "\x1b[2J"))
    assert Sentence("*2* (q)").__html__() == '<b>2</b> <span class="certainty">(q)</span>'
    assert str(sentence) == "“<b>{}” < “[2J”"
    assert sentence.__html__() == '<bdi class="label">&lt;b&gt;{}</bdi> &lt; <bdi class="label">[2J</bdi>'


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (2, "2.00"),
        (-0.03216, "−0.0322"),
        (9.996, "10.0"),
        (12345.6, "12,346"),
        (0, "0"),
        (2.5e-7, "2.5e-7"),
        (np.inf, "∞"),
    ],
)
def test_format_number_keeps_three_digits(value, expected):
    assert format_number(value) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [(0, "p < 1e-300"), (2.24e-5, "p = 2.2e-5"), (0.0496, "p = 0.05")]
)
def test_format_p_value_never_prints_zero(value, expected):
    assert format_p_value(value, "p") == expected


@given(
    st.lists(st.floats(-600, 600).filter(lambda value: not 0 < abs(value) < 1e-9), min_size=1), st.booleans()
)
def test_axis_holds_every_value_and_ticks_the_null(effects, is_ratio):
    values = np.exp(effects) if is_ratio else np.array(effects)
    axis = EffectAxis.from_values([*values, np.inf, np.nan], is_ratio)
    positions = axis.compute_position(values)
    assert ((positions > 0) & (positions < 1)).all()
    assert axis.null_value in axis.ticks and len(axis.ticks) <= MAX_TICKS + 1
