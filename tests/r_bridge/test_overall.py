"""Effects, importance, Friedman's H and performance against real iml and DALEX."""

from dataclasses import replace

import numpy as np
import pytest

import r_bridge
import xaikit as xk
from r_bridge.checks import effects, importance, interactions
from tests.r_bridge.problems import (
    assert_all_pass,
    function_explainer,
    python_explainer,
    r_explainer,
)
from tests.support import mixed_data, mixed_model

LINES = {
    "partial_dependence": "iml::FeatureEffect",
    "partial_dependence ICE": "iml::FeatureEffect",
    "accumulated_effects binned": "iml::FeatureEffect",
    "partial_dependence sampled": "DALEX::model_profile",
    "accumulated_effects kernel": "DALEX::model_profile",
    "accumulated_effects conditional": "DALEX::model_profile",
    "permutation_importance": "iml::FeatureImp",
    "permutation_importance sampled": "DALEX::model_parts",
    "performance": "DALEX::model_performance",
    "interaction_strength": "iml::Interaction",
    "interaction_strength pairs": "iml::Interaction",
}
METHODS = list(dict.fromkeys(line.split()[0] for line in LINES))


def check(ex, methods=METHODS):
    return r_bridge.cross_validate(ex, ex.X[:2], methods=methods, random_state=0)


def test_every_line_agrees_to_1e_9_with_logical_and_character_columns():
    agreement = check(function_explainer())
    assert_all_pass(agreement)
    frame = agreement.to_frame()
    assert dict(zip(frame.method, frame.reference, strict=True)) == LINES
    assert (frame.tolerance <= 1e-9).all()
    assert (frame.compared >= 4).all()


def test_a_classifier_with_missing_values():
    assert_all_pass(check(python_explainer("binary", "missing")))


@pytest.mark.parametrize(("gap", "loss"), [(0.01, "1 − AUC"), (2e-16, "RMSE")])
def test_classes_are_judged_by_auc_unless_shuffled_scores_part_only_by_rounding(gap, loss):
    X = mixed_data(40)[["share"]].assign(twin=lambda d: d.share)

    def model(d):
        return np.where(d.share > 0.5, 0.7, 0.3) + gap * np.sign(d.share - d.twin)

    agreement = check(xk.Explainer(model, X, np.arange(40) % 2), "permutation_importance")
    assert_all_pass(agreement)
    assert loss in agreement.to_frame().note[1]


def test_each_of_three_classes():
    agreement = check(python_explainer("multi-class", "numeric"), METHODS[2:4])
    assert_all_pass(agreement)
    assert set(agreement.to_frame().output) == {"a", "b", "c"}


def test_an_r_model():
    ex = r_explainer("lm(y ~ size * share + rooms, data)", "regression", "numeric")
    assert_all_pass(check(ex, "partial_dependence"))


def test_rows_that_dalex_samples_for_importance_are_replayed():
    agreement = check(function_explainer(n=importance.N_ROWS + 20), "permutation_importance")
    assert_all_pass(agreement)
    assert "200 of 220 rows" in agreement.to_frame().note[0]


def test_without_y_the_losses_are_skipped():
    frame = check(xk.Explainer(mixed_model, mixed_data()), METHODS[2:4]).to_frame()
    assert set(frame.status) == {"skipped"}
    assert frame.note.str.contains("needs the observed targets").all()


def nudged(result, field):
    """One number off by a millionth, or for losses every repeat of one feature's."""
    if field == "individual":
        return replace(result, individual=result.individual and nudged(result.individual, "curves"))
    numbers = getattr(result, field).copy()
    numbers[0 if field == "altered" else (0,) * numbers.ndim] += 1e-6
    return replace(result, **{field: numbers})


@pytest.mark.parametrize(
    ("module", "function", "field", "failing"),
    [
        (effects, "partial_dependence", "effect", ["", " sampled"]),
        (effects, "partial_dependence", "individual", [" ICE"]),
        (effects, "accumulated_effects", "effect", [" binned", " kernel", " conditional"]),
        (importance, "permutation_importance", "altered", ["", " sampled"]),
        (importance, "performance", "predicted", [""]),
        (interactions, "interaction_strength", "estimates", ["", " pairs"]),
    ],
)
def test_a_planted_error_fails_its_own_lines(monkeypatch, module, function, field, failing):
    right = getattr(xk, function)
    monkeypatch.setattr(module, function, lambda *a, **k: nudged(right(*a, **k), field))
    X = mixed_data(30)[["size", "area"]]
    y = X["size"] + np.random.default_rng(0).normal(size=len(X))
    ex = xk.Explainer(lambda d: np.exp(d["size"]) * (1 + (d.area == "west")), X, y)
    frame = check(ex, function).to_frame()
    assert frame.method[frame.status != "pass"].tolist() == [function + end for end in failing]
    assert frame.max_abs_diff.max() < 2e-6
    assert "skipped" not in set(frame.status)
