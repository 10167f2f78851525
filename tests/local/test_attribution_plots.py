"""What the plots of an attribution draw, read back from the axes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import xaikit as xk
from tests.support import mixed_data, mixed_model

X = mixed_data(200)
ONE_ROW = ["waterfall", "force", "bar"]
ALL_ROWS = ["beeswarm", "importance", "decision", "dependence"]


@pytest.fixture(scope="module")
def result():
    return xk.shapley(xk.Explainer(mixed_model, X[:10]), X)


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def texts(ax):
    return [text.get_text() for text in ax.figure.findobj(lambda a: hasattr(a, "get_text"))]


def test_a_waterfall_runs_from_base_to_prediction_and_folds_the_rest(result):
    ax = result.plot(row=103, max_features=3)
    values = result.contributions.loc[103].sort_values(key=abs, ascending=False)
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, [*values[:3], values[3:].sum()])
    assert ax.patches[0].get_x() == pytest.approx(result.base[103])
    assert ax.patches[-1].get_x() + widths[-1] == pytest.approx(result.prediction[103])
    assert [name.split(" = ")[0] for name in names(ax)[1:-1]] == [*values.index[:3], "3 others"]
    assert f"area = {X.area[103]}" in names(result.plot(row=103))


def test_an_estimate_that_does_not_add_up_shows_its_gap_and_intervals():
    found = xk.shapley(
        xk.Explainer(mixed_model, X), X[:1], method="strumbelj", budget=300, random_state=0
    )
    assert "sampling error" in names(found.plot())
    whiskers = found.plot(kind="bar").collections[0].get_segments()
    lengths = sorted(np.ptp(segment[:, 0]) for segment in whiskers)
    np.testing.assert_allclose(lengths, 2 * 1.96 * np.sort(found.stderr.iloc[0]), rtol=1e-4)


@pytest.mark.parametrize("base", [None, 7.0])
def test_decision_paths_end_at_the_predictions_wherever_they_start(result, base):
    paths = np.array(result.plot(kind="decision", base=base).collections[0].get_segments())
    np.testing.assert_allclose(paths[:, 0, 0], base or result.base)
    np.testing.assert_allclose(paths[:, -1, 0], result.prediction, atol=1e-12)


def test_importance_is_stacked_by_class():
    ex = xk.Explainer(lambda d: np.outer(d["size"], [1, -2, 3]), X[["size"]])
    bars = xk.shapley(ex, X[["size"]]).plot(kind="importance").patches
    unit = (X["size"] - X["size"].mean()).abs().mean()
    drawn = [(bar.get_x(), bar.get_width()) for bar in bars]
    np.testing.assert_allclose(drawn, unit * np.array([(0, 1), (1, 2), (3, 3)]))


def test_of_many_outputs_the_largest_get_a_colour_each():
    ex = xk.Explainer(lambda d: np.outer(d["size"], np.arange(1, 31)), X[["size"]])
    found = xk.shapley(ex, X[["size"]][:1])
    unit = abs(X["size"].iloc[0] - X["size"].mean())
    for kind, rest in (("bar", []), ("importance", [sum(range(1, 23))])):
        ax = found.plot(kind=kind)
        widths = [abs(bar.get_width()) / unit for bar in ax.patches]
        np.testing.assert_allclose(widths, [*range(23, 31), *rest])
        assert "largest 8 of 30" in texts(ax)


def test_dependence_is_coloured_by_the_feature_that_interacts():
    ex = xk.Explainer(lambda d: d["size"] * (d.area == "west") + 9 * d.share + d.rooms, X[:20])
    shown = texts(xk.shapley(ex, X).plot(feature="size"))
    assert {"area", "east", "north", "west"} <= set(shown)


@pytest.mark.parametrize("kind", ["waterfall", "force", "decision"])
def test_log_odds_can_be_labelled_as_probabilities(kind):
    numbers = X[["size", "share"]]
    model = LogisticRegression().fit(numbers, X["size"] > 0)
    found = xk.shapley(xk.Explainer(model, numbers, scale="link"), numbers[:1])
    ax = found.plot(kind=kind, probabilities=True)
    labelled = [float(label.get_text()) for label in ax.get_xticklabels()]
    np.testing.assert_allclose(labelled, 1 / (1 + np.exp(-ax.get_xticks())), atol=1e-6)
    with pytest.raises(ValueError, match="scale='link'"):
        xk.shapley(xk.Explainer(model, numbers), numbers[:1]).plot(kind=kind, probabilities=True)


@pytest.mark.parametrize("kind", ONE_ROW + ALL_ROWS)
def test_odd_text_is_drawn_as_text_on_the_callers_axes(kind):
    data = pd.DataFrame({r"$\bad{$": [0.0, 1, 2], "_" + "long name " * 30: ["$a^$", None, "<b>"]})
    ex = xk.Explainer(lambda d: d.iloc[:, 0] * d.iloc[:, 1].notna(), data, label=r"$\model$")
    ax = Figure(layout="constrained").subplots()
    assert xk.shapley(ex, data).plot(kind=kind, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert any(r"\$\bad{\$" in text for text in texts(ax))


def test_an_option_of_another_kind_is_refused(result):
    with pytest.raises(ValueError, match="base= goes with kind='decision'"):
        result.plot(kind="beeswarm", base=0)


def test_to_shap_keeps_numbers_and_labels(result):
    explanation = result.to_shap()
    np.testing.assert_allclose(
        explanation.values.sum(axis=1) + explanation.base_values, mixed_model(X), atol=1e-12
    )
    assert explanation.feature_names == list(X)
    assert explanation.display_data[:, 3].tolist() == X.area.tolist()
