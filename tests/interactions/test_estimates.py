from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.stats.proportion import proportion_confint
from typer.testing import CliRunner

from interplay import Corpus, InputError, estimate_interaction, read_corpus
from interplay.commands.main import app

COLUMNS = ["estimate", "low", "high"]


def build_counted_corpus(events, records):
    """Cells in the order: neither, b, a, both."""
    messages = [[], ["b"], ["a"], ["a", "b"]] * 2
    counts = np.append(events, np.subtract(records, events))
    return Corpus.from_lists(messages, ["yes"] * 4 + ["no"] * 4).with_counts(counts)


def generate_cohort(size, seed, group_deviation=0.0, log_odds_ratio=0.7):
    """The input c and the covariate site confound a and b. Groups share their exposure a."""
    rng = np.random.default_rng(seed)
    group = np.arange(size) // 20
    site, c = rng.integers(3, size=size), rng.random(size) < 0.4
    a = (rng.random(size) < 0.4)[group] if group_deviation else rng.random(size) < 0.2 + 0.4 * c
    b = rng.random(size) < 0.3 + 0.1 * site
    group_effects = rng.normal(0, group_deviation, (size, 2))[group, b * 1]
    eta = -2 + 0.4 * a + 0.3 * b + c + 0.3 * site + log_odds_ratio * (a & b) + group_effects
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "event": rng.random(size) < special.expit(eta)}).astype(int)
    score = eta + rng.normal(size=size) * (1 + 2 * (a & b))
    return frame.assign(site=np.array(["north", "south", "west"])[site], group=group, score=score)


def read_cohort(frame, outcome="event", group=""):
    return read_corpus(frame, ["a", "b", "c"], outcome, group=group, covariates=["site"])


def get_interaction_row(fit):
    return [fit.params["a:b"], *fit.conf_int().loc["a:b"]]


@pytest.mark.parametrize("grouped", [False, True])
def test_effects_match_statsmodels(grouped):
    frame = generate_cohort(8000, 0, group_deviation=1.0 * grouped)
    effect = estimate_interaction(read_cohort(frame, group="group" * grouped), ["a", "b"])
    robust = (
        {"cov_type": "cluster", "cov_kwds": {"groups": frame["group"]}} if grouped else {"cov_type": "HC1"}
    )
    formula = "event ~ a * b + c + site"
    logistic = smf.glm(formula, frame, family=sm.families.Binomial()).fit(**(robust if grouped else {}))
    poisson = smf.glm(formula, frame, family=sm.families.Poisson()).fit(**robust)
    linear = smf.ols(formula, frame).fit(**robust)

    def compute_reri(parameters):
        a, b, product = (parameters[poisson.params.index.get_loc(term)] for term in ("a", "b", "a:b"))
        return np.exp(a + b + product) - np.exp(a) - np.exp(b) + 1

    gradient = sm.tools.numdiff.approx_fprime(poisson.params.to_numpy(), compute_reri, centered=True)
    half_width = 1.96 * np.sqrt(gradient @ poisson.cov_params().to_numpy() @ gradient)
    expected = [
        np.exp(get_interaction_row(logistic)),
        np.exp(get_interaction_row(poisson)),
        compute_reri(poisson.params.to_numpy()) + half_width * np.array([0, -1, 1]),
        get_interaction_row(linear),
    ]
    assert_allclose(effect.effects[COLUMNS], expected, rtol=0.01 if grouped else 0.002, atol=0.01 * grouped)
    assert effect.effects["p_value"].iloc[0] == pytest.approx(
        logistic.pvalues["a:b"], rel=0.5 * grouped + 0.01
    )
    assert effect.covariates == ["site", "c"]


def test_numeric_outcome_matches_least_squares():
    frame = generate_cohort(4000, 1)
    effect = estimate_interaction(read_cohort(frame, "score"), ["a", "b"])
    fit = smf.ols("score ~ a * b + c + site", frame).fit(cov_type="HC1")
    assert_allclose(effect.effects.loc["difference", COLUMNS], get_interaction_row(fit), atol=0.002)
    assert_allclose(effect.cells["mean"], frame.groupby(["a", "b"])["score"].mean())


def test_triple_matches_logistic_regression():
    frame = generate_cohort(6000, 2)
    effect = estimate_interaction(read_cohort(frame), ["a", "b", "c"])
    fit = smf.logit("event ~ a * b * c + site", frame).fit(disp=False)
    assert effect.effects.loc["odds_ratio", "estimate"] == pytest.approx(
        np.exp(fit.params["a:b:c"]), rel=1e-3
    )


def test_counted_table_gives_textbook_values():
    events, records = np.array([30, 12, 25, 90]), np.array([3000, 600, 500, 400])
    effect = estimate_interaction(build_counted_corpus(events, records), ["A", " b"], "yes")
    risks, signs = events / records, np.array([1, -1, -1, 1])
    log_ratio, error = signs @ special.logit(risks), np.sqrt((1 / events + 1 / (records - events)).sum())
    assert_allclose(
        effect.effects.loc["odds_ratio", COLUMNS], np.exp(log_ratio + 1.959964 * error * np.array([0, -1, 1]))
    )
    expected = [np.prod(risks**signs), signs @ risks / risks[0], signs @ risks]
    assert_allclose(effect.effects["estimate"].iloc[1:], expected)
    assert_allclose(effect.cells[["low", "high"]].T, proportion_confint(events, records, method="wilson"))


@pytest.mark.parametrize(
    ("events", "records", "is_significant"),
    [
        ([100, 100, 100, 0], [1000] * 4, True),
        ([100, 100, 100, 50], [1000, 1000, 1000, 50], True),
        ([30, 3, 3, 0], [100_000, 10_000, 10_000, 5], False),
        ([30, 0, 0, 0], [1000, 10, 10, 5], False),
        ([100, 100, 100, 0], [1000, 1000, 1000, 0], False),
        ([5, 0, 0, 0], [50, 50, 50, 0], False),
    ],
)
def test_empty_cells_give_finite_answers_without_false_findings(events, records, is_significant):
    effect = estimate_interaction(build_counted_corpus(events, records), ["a", "b"], "yes")
    assert np.isfinite(effect.effects).all(axis=None)
    assert (effect.effects["p_value"] < 0.05).tolist() == [is_significant] * 4
    assert "continuity correction" in effect.notes[0]


def test_interval_covers_zero_despite_group_effects():
    """With a given to whole groups, the risk difference of b is the same at either level of a."""
    covered = {"group": 0, "record": 0}
    for seed in range(60):
        rng = np.random.default_rng(seed)
        group = np.arange(1600) // 40
        a, b = (np.arange(40) % 2 == 1)[group], rng.random(1600) < 0.5
        event = rng.random(1600) < 0.5 + b * rng.uniform(-0.45, 0.45, 40)[group]
        messages = [
            ["a"] * has_a + ["b"] * has_b for has_a, has_b in zip(a.tolist(), b.tolist(), strict=True)
        ]
        corpus = Corpus.from_lists(messages, np.where(event, "yes", "no"), group)
        for by in covered:
            effect = estimate_interaction(corpus, ["a", "b"], "yes", by=by)
            covered[by] += effect.effects.loc["risk_difference", "p_value"] > 0.05
    assert covered["group"] >= 54 and covered["record"] < 52


def test_few_events_limit_the_adjustment_and_keep_the_confounder():
    rng = np.random.default_rng(0)
    frame = generate_cohort(600, 3)
    noise = pd.DataFrame(rng.random((600, 80)) < 0.1).astype(int).add_prefix("x")
    effect = estimate_interaction(
        read_corpus(frame.join(noise), ["a", "b", "c", "x*"], "event", ""), ["a", "b"]
    )
    assert "c" in effect.covariates and len(effect.covariates) == frame["event"].sum() // 10
    assert "of the 81 other inputs" in effect.notes[0]


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        (["a"], None, "2 to 4 labels"),
        (["a", "zzz"], None, "zzz"),
        (["a", "A"], None, "different labels"),
        (["a", "b"], "maybe", "maybe"),
    ],
)
def test_invalid_labels_are_named(inputs, output, message):
    with pytest.raises(InputError, match=message):
        estimate_interaction(build_counted_corpus([1] * 4, [5] * 4), inputs, output)


def test_several_outputs_need_a_choice():
    corpus = Corpus.from_lists([["a"], ["b"], ["a", "b"]], ["x", "y", "z"])
    with pytest.raises(InputError, match="output must name one of the 3 outputs"):
        estimate_interaction(corpus, ["a", "b"])
    with pytest.raises(InputError, match="at least 2 records in each cell"):
        estimate_interaction(replace(corpus, outcome_values=np.arange(3.0)), ["a", "b"])


def test_command_agrees_with_library(tmp_path):
    frame = generate_cohort(2000, 4)
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    options = [
        "--inputs=a",
        "--inputs=b",
        "--inputs=c",
        "--outputs=event",
        "--covariates=site",
        "--group=group",
    ]
    arguments = [
        "estimate",
        str(tmp_path / "cohort.csv"),
        "a",
        "b",
        *options,
        "--out",
        str(tmp_path / "e.tsv"),
    ]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    expected = estimate_interaction(read_cohort(frame, group="group"), ["a", "b"]).effects
    assert_allclose(pd.read_csv(tmp_path / "e.tsv", sep="\t", index_col=0), expected, rtol=1e-6)


def test_prisoners_dilemma_has_known_log_odds_ratio(data):
    corpus = read_corpus(data / "known/prisoners-dilemma.tsv.gz")
    effect = estimate_interaction(corpus, ["I cooperated", "they cooperated"], "cooperate")
    assert_allclose(sorted(effect.cells["risk"]), [0.086, 0.286, 0.367, 0.904], atol=0.001)
    assert np.log(effect.effects.loc["odds_ratio", "estimate"]) == pytest.approx(1.34, abs=0.01)
    assert effect.unit == "group"


def test_titanic_level_is_compared_with_all_other_levels(data):
    frame = pd.read_csv(data / "known/titanic.tsv.gz", sep="\t")
    effect = estimate_interaction(read_corpus(frame, "*", "outcome"), ["female", "class=third"], "survived")
    indicators = {
        "a": frame["sex"] == "female",
        "b": frame["class"] == "third",
        "y": frame["outcome"] == "survived",
    }
    fit = smf.logit("y ~ a * b + age", frame.join(pd.DataFrame(indicators).astype(int))).fit(disp=False)
    assert_allclose(effect.effects.loc["odds_ratio", COLUMNS], np.exp(get_interaction_row(fit)), rtol=1e-3)
