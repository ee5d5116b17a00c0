"""The null models against statsmodels and against the rules that generated the data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from interplay.regression import nulls
from interplay.regression.covariates import build_covariate_matrix
from interplay.regression.design import build_design
from interplay.regression.kernels import EXPECTED
from interplay.regression.scales import Scale
from interplay.regression.selection import select_null
from interplay.sources.simulations import build_corpus, draw_binary_corpus, simulate_null

LINKS = {
    "odds": sm.families.links.Logit(),
    "probit": sm.families.links.Probit(),
    "independent": sm.families.links.LogC(),
    "additive": sm.families.links.Identity(),
    "relative_risk": sm.families.links.Log(),
}


def fit_probabilities(design, scale, output=0):
    return select_null(design, scale).plausible_nulls[0].fit(output).moments[:, EXPECTED] / design.trials


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize("scale", LINKS)
def test_null_matches_statsmodels_glm(scale):
    rng = np.random.default_rng(0)
    presence = rng.random((20_000, 4)) < 0.4
    design = build_design(draw_binary_corpus(presence, 0.2 + presence @ [0.2, 0.1, 0.1, -0.05], rng))
    events = design.get_response(0)
    counts, columns = (
        np.column_stack([events, design.trials - events]),
        sm.add_constant(design.presence.toarray()),
    )
    expected = sm.GLM(counts, columns, sm.families.Binomial(LINKS[scale])).fit().predict()
    np.testing.assert_allclose(fit_probabilities(design, scale), expected, atol=2e-3)


def test_softmax_matches_statsmodels_multinomial_logit():
    rng = np.random.default_rng(0)
    presence = rng.random((5000, 5)) < 0.4
    classes = (presence @ rng.normal(size=(5, 3)) + rng.gumbel(size=(5000, 3))).argmax(axis=1)
    design = build_design(build_corpus(presence, np.eye(3)[classes]))
    reference = sm.MNLogit(classes, sm.add_constant(presence.astype(float))).fit(disp=False)
    expected = reference.predict(sm.add_constant(design.presence.toarray()))
    for output in range(3):
        np.testing.assert_allclose(fit_probabilities(design, "odds", output), expected[:, output], atol=0.01)


def test_softmax_does_not_depend_on_the_resampling_unit():
    corpus = simulate_null("softmax", 3000, 0)
    grouped = replace(corpus, groups=pd.Categorical(np.arange(len(corpus)) % 50)).with_unit("group")
    normalizers, row_counts = [], []
    for design in map(build_design, (corpus, grouped)):
        normalizer = select_null(design, "odds").best.null.normalizer
        normalizers.append(normalizer[np.unique(design.profiles, return_index=True)[1]])
        row_counts.append(len(design))
    assert row_counts[1] > row_counts[0]
    np.testing.assert_allclose(*normalizers, rtol=1e-6)


def test_occasional_second_output_keeps_the_softmax():
    corpus = simulate_null("softmax", 20_000, 9000)
    answers = corpus.outputs.to_count_matrix().toarray()
    answers[::50, 0] = 1
    design = build_design(build_corpus(corpus.inputs.to_count_matrix().toarray(), answers))
    assert design.outcome_kind == "multilabel"
    expected = fit_probabilities(build_design(corpus), "odds", 1)
    assert np.abs(fit_probabilities(design, "auto", 1) - expected).mean() < 0.005


@pytest.mark.parametrize("scale", ["odds", "independent", "additive", "average"])
def test_generating_scale_is_plausible_and_a_distant_one_is_not(scale):
    selection = select_null(build_design(simulate_null(scale, 30_000, 9000)), "auto")
    scales = {null.scale for null in selection.plausible_nulls}
    assert scale in scales
    assert (Scale.AVERAGE in scales) == (scale == "average")


@pytest.mark.parametrize(("kind", "expected"), [("odds", 1), ("some_copied", (0.7 + 0.3 * 4) / 1.3)])
def test_dispersion_equals_the_variance_inflation_of_copies(kind, expected):
    selection = select_null(build_design(simulate_null(kind, 10_000, 9000)), "odds")
    assert selection.dispersion == pytest.approx(expected, rel=0.05)


def test_warm_start_on_a_subsample_converges_to_the_same_fit(monkeypatch):
    design = build_design(simulate_null("rare_outcome", 30_000, 9000))
    expected = fit_probabilities(design, "odds")
    monkeypatch.setattr(nulls, "WARM_START_ROWS", 1000)
    assert design.trials @ np.abs(fit_probabilities(design, "odds") - expected) < 0.1 * design.event_counts[0]


def test_covariate_spline_reproduces_a_curve_and_a_missing_level():
    ages = np.append(np.linspace(20, 90, 999), np.nan)
    target = np.nan_to_num(np.sin(ages / 15), nan=5)
    basis = build_covariate_matrix(pd.DataFrame({"age": ages}), np.full(1000, 10)).toarray()
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, target)[0], target, atol=0.01)


def test_few_groups_become_a_covariate():
    corpus = simulate_null("odds", 300, 9000)
    design = build_design(replace(corpus, groups=pd.Categorical(list("abc") * 100), unit="group"))
    assert (design.unit, design.units, design.covariates.shape[1]) == ("record", None, 3)
    assert "3 groups are too few" in design.notes[0]
