"""What the plots show, above all when several results share one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import binomtest

import xaikit as xk
from tests.overall.problems import explainer, uniform


def line(slope, n=40, **options):
    X = uniform(n)
    return xk.Explainer(lambda d: slope * d.u, X, X.u + X.v, label=f"×{slope}", **options)


def classifier(label, power=1):
    X = uniform(60)
    return xk.Explainer(lambda d: d.u**power, X, (X.u > X.v).astype(int), label=label)


def legend_of(where):
    made = where.legends[0] if hasattr(where, "legends") else where.get_legend()
    return [entry.get_text() for entry in made.get_texts()]


def test_models_share_a_panel_with_a_curve_each():
    first, second = (xk.partial_dependence(line(s), grid={"u": [0, 1]}) for s in (1, 3))
    figure = first.plot(second)
    assert_allclose([curve.get_ydata() for curve in figure.axes[0].lines], [[0, 1], [0, 3]])
    assert legend_of(figure) == ["×1", "×3", "rows of the data"]


def test_an_axis_names_every_quantity_on_it():
    ex = line(1)
    figure = xk.partial_dependence(ex, features="u").plot(xk.accumulated_effects(ex, features="u"))
    assert "mean" in figure.axes[0].get_ylabel()
    assert "effect on" in figure.axes[0].get_ylabel().replace("\n", " ")


@pytest.mark.parametrize(
    ("n", "observed"), [(40, ["observed"]), (50, ["×1, observed", "×3, observed"])]
)
def test_observations_are_drawn_once_unless_the_rows_differ(n, observed):
    first, second = (xk.observed_effects(ex, features="u") for ex in (line(1), line(3, n)))
    assert [name for name in legend_of(first.plot(second)) if "observed" in name] == observed


def test_the_commonest_of_many_levels_is_shown():
    X = pd.DataFrame({"kind": [f"k{i}" for i in range(21)] + ["k10"] * 30})
    ex = xk.Explainer(lambda d: d.kind.str[1:].astype(float), X)
    shown = [tick.get_text() for tick in xk.partial_dependence(ex).plot().axes[0].get_yticklabels()]
    assert {"k0", "k10", "k20"} <= set(shown)
    assert len(shown) < 21


@pytest.mark.parametrize("kind", ["contour", "heatmap"])
def test_pairs_of_two_models_share_one_colour_scale(kind):
    first, second = (xk.partial_dependence(line(s), features=("u", "v"), grid=3) for s in (1, 3))
    left, right = (ax.collections[0] for ax in first.plot(second, kind=kind).axes[:2])
    assert left.get_clim() == right.get_clim()
    assert left.get_clim()[1] == pytest.approx(second.effect.max())


@pytest.mark.parametrize("method", [xk.permutation_importance, xk.interaction_strength])
def test_a_title_states_only_what_holds_for_every_result(method):
    first, same, other = (method(ex) for ex in (line(1), line(2), line(3, 50)))
    assert "all 40 rows" in first.plot(same).get_title()
    assert "rows" not in first.plot(other).get_title()


def test_bars_are_the_importances_in_order():
    found = xk.permutation_importance(explainer(), random_state=0)
    ax, frame = found.plot(), found.to_frame()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == frame.feature.tolist()
    assert_allclose([bar.get_width() for bar in ax.patches], frame.importance)


def test_every_curve_of_two_classifiers():
    first, second = xk.performance(classifier("a")), xk.performance(classifier("b", 2))
    roc, *_, confusion = first.plot(second, kind="all", fpr=(0, 0.5)).axes
    assert_allclose(roc.lines[1].get_xydata(), second.thresholds()[["fpr", "tpr"]])
    assert f"AUC {first.measures['auc']:.3f}" in legend_of(roc)[0]
    written = [int(text.get_text().split()[0]) for text in confusion.texts]
    assert written == second.confusion_matrix().to_numpy().ravel().tolist()
    with pytest.raises(ValueError, match="different beta"):
        first.plot(xk.performance(classifier("b"), beta=2), kind="f_beta")


def test_residual_histograms_share_their_bins():
    ax = xk.performance(line(1)).plot(xk.performance(line(3, 400)), kind="histogram")
    first, second = (stairs.get_data() for stairs in ax.patches)
    assert_allclose(first.edges, second.edges)
    assert_allclose([first.values.sum(), second.values.sum()], 1)


def test_rows_are_named_by_their_dates():
    X = pd.DataFrame({"p": [0.1, 0.9]}, pd.date_range("2020-01-01", periods=2))
    ax = xk.most_confused(xk.Explainer(lambda d: d.p, X, np.array([1, 0]))).plot()
    assert {text.get_text() for text in ax.texts} == {"row 2020-01-01", "row 2020-01-02"}


def test_the_strongest_features_are_those_that_vary_where_the_data_lies():
    X = uniform(200)
    X.loc[0, "u"] = 30.0  # the steepest curve, but only out where one row is
    ex = xk.Explainer(lambda d: 100 + 3.0 * (d.u > 20) + 2 * d.v + d.w, X)
    figure = xk.partial_dependence(ex).plot(max_features=2)
    assert [ax.get_title() for ax in figure.axes] == ["v", "w"]


def test_a_share_of_few_rows_gets_wilsons_interval():
    X = pd.DataFrame({"kind": ["a"] * 10 + ["b"] * 5})
    ex = xk.Explainer(lambda d: np.full(len(d), 0.2), X, [1] + [0] * 14)
    stems = xk.observed_effects(ex).plot().axes[0].collections[1].get_segments()
    expected = [binomtest(k, n).proportion_ci(method="wilson") for k, n in [(1, 10), (0, 5)]]
    assert_allclose([stem[:, 0] for stem in stems], expected, atol=1e-12)


def test_ice_curves_and_their_mean_are_named():
    figure = xk.partial_dependence(line(1), features="u").plot(individual=3)
    assert legend_of(figure) == ["one row (ICE)", "mean", "rows of the data"]


def test_of_many_classes_the_strongest_or_commonest_are_drawn_and_the_title_says_so():
    X = uniform(120)
    ex = xk.Explainer(
        lambda d: softmax(np.outer(d.u, np.r_[[0] * 11, 3]), 1), X, np.arange(120) % 12
    )
    figure = xk.partial_dependence(ex, features="u").plot()
    assert legend_of(figure)[7:] == ["11", "rows of the data"]
    assert "8 of 12 outputs" in figure.get_suptitle().replace("\n", " ")
    assert len(legend_of(xk.performance(ex).plot(max_outputs=3))) == 3
    (tree,) = xk.surrogate_tree(ex).plot(max_outputs=1).axes
    assert "probability of 11" in tree.get_title()
