"""The kernel sweep, the stability indices and submodular pick, against their definitions."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk
from tests.support import mixed_data, mixed_model

X = mixed_data(200)
EX = xk.Explainer(mixed_model, X)


def test_each_width_of_a_sweep_is_lime_at_that_width_from_one_set_of_predictions():
    sweep = xk.lime_sweep(EX, X[:2], widths=[3, 0.7], budget=400, random_state=0)
    assert sweep.provenance.model_rows == 401
    for width, lines in sweep.to_frame().groupby("width"):
        alone = xk.lime(EX, X[:2], width=width, budget=400, random_state=0)
        assert_frame_equal(lines[alone.to_frame().columns].reset_index(drop=True), alone.to_frame())
        np.testing.assert_allclose(lines.r2, alone.r2[lines.row])


def test_a_sweep_finds_the_width_at_which_a_sign_changes():
    """For u ~ N(0, s²) the slope of u³ − u is 3s² − 1, and s² = w²/(1 + w²): zero at w² = ½."""
    data = pd.DataFrame({"u": [-1.001, 1.001], "v": [-1.001, 1.001]})
    ex = xk.Explainer(lambda d: d.u**3 - d.u + d.v, data)
    options = {"widths": [0.3, 0.6, 0.85, 2], "discretizer": None, "budget": 20_000}
    sweep = xk.lime_sweep(ex, {"u": 0.0, "v": 0.0}, random_state=0, **options)
    changes = sweep.sign_changes()[["feature", "narrower", "wider", "beyond_noise"]]
    assert changes.to_numpy().tolist() == [["u", 0.6, 0.85, True]]
    assert "beyond noise: u" in repr(sweep)
    (mark,) = [line for line in sweep.plot().axes[0].lines if line.get_marker() == "X"]
    assert mark.get_xdata()[0] == pytest.approx(0.5**0.5, abs=0.03)


def test_the_signs_of_unused_features_seldom_change_beyond_noise():
    data = np.random.default_rng(0).normal(size=(300, 11))
    ex = xk.Explainer(lambda a: np.sin(3 * a[:, 0]), data)
    changes = xk.lime_sweep(ex, data[:12], random_state=0).sign_changes()
    assert len(changes) > 20
    assert changes.beyond_noise.sum() <= 2


def test_vsi_and_csi_follow_their_definitions():
    found = xk.lime_stability(EX, X[:3], repeats=12, n_features=3, budget=60, random_state=0)
    # Honest intervals nearly always overlap, which would leave the CSI untested.
    narrow = tuple(
        replace(run, coefficient_stderr=run.coefficient_stderr / 3) for run in found.surrogates
    )
    found = replace(found, surrogates=narrow)
    for row, lines in found.runs().groupby("row"):
        chosen = lines.groupby("repeat").feature.agg(set)
        vsi = np.mean([len(a & b) / 3 for a, b in combinations(chosen, 2)])
        overlaps = []
        for _, part in lines.groupby("feature"):
            ends = np.array(part.weight)[:, None] + np.outer(part.stderr, [-1.959964, 1.959964])
            if pairs := [a[0] <= b[1] and b[0] <= a[1] for a, b in combinations(ends, 2)]:
                overlaps.append(np.mean(pairs))
        assert found.vsi[row] == pytest.approx(100 * vsi)
        assert found.csi[row] == pytest.approx(100 * np.mean(overlaps))
    assert found.vsi.max() < 100
    assert found.csi.min() < 100


def test_vsi_is_at_chance_among_equal_features_and_full_among_distinct_ones():
    data = pd.DataFrame(np.tile([[True], [False]], 8))

    def vsi(slopes):
        ex = xk.Explainer(lambda d: d.to_numpy(float) @ slopes, data)
        return xk.lime_stability(ex, data[:1], repeats=30, n_features=2, random_state=0).vsi.item()

    assert vsi(np.ones(8)) == pytest.approx(100 * 2 / 8, abs=8)
    assert vsi(2.0 ** np.arange(8)) == 100


def test_bad_measurements_name_their_cause():
    with pytest.raises(ValueError, match="two or more"):
        xk.lime_sweep(EX, X[:1], widths=[1, 1])
    with pytest.raises(ValueError, match="widths"):
        xk.lime_sweep(EX, X[:1], width=1)
    with pytest.raises(TypeError, match="budgit"):
        xk.lime_sweep(EX, X[:1], budgit=100)
    with pytest.raises(ValueError, match="nothing varies"):
        xk.lime_stability(EX, X[:1], neighborhood="nearest")


@pytest.mark.parametrize("by", ["condition", "feature"])
def test_the_pick_is_the_papers_greedy_choice(by):
    surrogates = xk.lime(EX, X[:14], n_features=2, budget=300, random_state=0)
    W = surrogates.to_frame().pivot_table("weight", "row", by, fill_value=0).abs()
    importance = np.sqrt(W.sum())

    def coverage(rows):
        return importance[(W.loc[list(rows)] > 0).any()].sum() / importance.sum()

    chosen = []
    for _ in range(3):
        rest = W.index.difference(chosen)
        chosen.append(max(rest, key=lambda row: round(coverage([*chosen, row]), 12)))
    pick = xk.submodular_pick(surrogates, n=3, terms=by)
    assert pick.to_frame().row.tolist() == chosen
    np.testing.assert_allclose(pick.to_frame().coverage, [coverage(chosen[:n]) for n in (1, 2, 3)])
    np.testing.assert_allclose(pick.importance().set_index(by).importance[W.columns], importance)
    assert_frame_equal(pick.rows, X.loc[chosen])
    assert pick.explanations().row.tolist() == np.repeat(chosen, 2).tolist()


def test_rows_in_one_bin_share_a_term_however_its_edge_is_printed():
    data = pd.DataFrame({"x": [0.1, 0.123451, 0.123452, *np.linspace(0.2, 1, 6)]})
    found = xk.lime(xk.Explainer(lambda d: d.x, data), data[2:4].assign(x=[0.12348, 0.2]))
    assert found.to_frame().condition.nunique() == 2
    pick = xk.submodular_pick(found, n=1)
    assert pick.to_frame().coverage.item() == 1
    assert pick.importance().uses.tolist() == [2]


def test_importance_by_class_splits_the_rows_by_their_prediction():
    def model(d):
        return np.eye(3)[np.where(d.lift, 2, d["size"] > 0)] * 0.7 + 0.1

    ex = xk.Explainer(model, X, classes=["a", "b", "c"])
    surrogates = xk.lime(ex, X[:20], n_features=2, budget=300, random_state=0)
    predicted = pd.Series(np.array(list("abc"))[model(X).argmax(axis=1)], X.index)
    frame = surrogates.to_frame().assign(predicted=lambda f: f.row.map(predicted))
    keys = ["output", "predicted", "feature"]
    expected = frame.assign(weight=frame.weight.abs()).groupby(keys).weight.sum() ** 0.5
    pick = xk.submodular_pick(surrogates, terms="feature")
    found = pick.importance(by_class=True).set_index(keys).importance.sort_index()
    pd.testing.assert_series_equal(found, expected, check_names=False)
    legend = pick.plot(kind="by_class").get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {f"predicted {c}" for c in "abc"}


def test_a_pick_takes_several_results_and_refuses_what_cannot_be_pooled():
    def lime(rows, ex=EX):
        return xk.lime(ex, rows, n_features=2, budget=200, random_state=0)

    whole = xk.submodular_pick(lime(X[:6]), n=99)
    parts = xk.submodular_pick([lime(X[:2]), lime(X[2:6])], n=99)
    assert_frame_equal(parts.to_frame(), whole.to_frame())
    assert_frame_equal(parts.rows, whole.rows)
    assert whole.to_frame().coverage.iloc[5] == pytest.approx(1)
    with pytest.raises(ValueError, match="more than one result"):
        xk.submodular_pick([lime(X[:2]), lime(X[1:3])])
    with pytest.raises(ValueError, match="different models"):
        xk.submodular_pick([lime(X[:2]), lime(X[2:3], xk.Explainer(lambda d: d.share, X))])
    with pytest.raises(ValueError, match="classifier"):
        whole.importance(by_class=True)
    with pytest.raises(TypeError, match="result of"):
        xk.submodular_pick(EX)


@pytest.mark.parametrize("surrogate", ["ridge", "lasso", "tree"])
def test_a_constant_model_can_be_measured_and_drawn(surrogate):
    ex = xk.Explainer(lambda d: np.ones(len(d)), X)
    options = {"surrogate": surrogate, "budget": 50, "random_state": 0}
    found = xk.lime(ex, X[:2], **options)
    assert not found.weights.any(axis=None)
    pick = xk.submodular_pick(found)
    assert not pick.to_frame().coverage.any()
    sweep = xk.lime_sweep(ex, X[:1], widths=[1, 2], **options)
    for result in (found, pick, sweep, xk.lime_stability(ex, X[:1], repeats=2, **options)):
        assert result.title in repr(result)
        assert result.plot().figure.axes
