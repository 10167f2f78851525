import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import xaikit as xk
from tests.overall.problems import explainer, uniform
from tests.support import Counted, mixed_model


def shuffles(n, n_features, repeats=3):
    rng = np.random.default_rng(0)
    donors = rng.random((repeats, n_features, n)).argsort(axis=2)
    return xk.Shuffles(np.tile(np.arange(n), (repeats, 1)), donors)


def shuffled(X, columns, donors):
    return X.assign(**{name: X[name].iloc[donors].set_axis(X.index) for name in columns})


def importances(result, column="importance"):
    return result.to_frame().set_index("feature")[column]


@pytest.mark.parametrize("compare", ["difference", "ratio"])
def test_groups_weights_and_both_comparisons_equal_brute_force(compare):
    weights = np.arange(60) % 3 + 1.0
    ex = explainer(sample_weight=weights)
    X, y = ex.X, ex.y.iloc[:, 0]
    groups = {"flat": ["size", "rooms", "lift"], "place": ["area", "grade"], "share": ["share"]}
    draws = shuffles(60, 3)
    found = xk.permutation_importance(ex, groups=groups, draws=draws, compare=compare)

    def loss(table):
        return metrics.root_mean_squared_error(y, mixed_model(table), sample_weight=weights)

    for i, name in enumerate(found.features):
        losses = np.array([loss(shuffled(X, groups[name], d)) for d in draws.donors[:, i]])
        each = losses / loss(X) if compare == "ratio" else losses - loss(X)
        assert importances(found)[name] == pytest.approx(each.mean())
        assert importances(found, "stderr")[name] == pytest.approx(each.std(ddof=1) / np.sqrt(3))


@pytest.mark.parametrize("classes", [["no", "yes"], ["a", "b", "c"]])
def test_losses_and_scorers_equal_scikit_learns(classes):
    X = uniform(90).round(1)  # with ties
    y = np.array(classes)[pd.qcut(X.u + uniform(90, seed=1).u, len(classes), labels=False)]
    model, weights, draws = LogisticRegression().fit(X, y), X.w + 0.5, shuffles(90, 3, 1)
    ex = xk.Explainer(model, X, y, sample_weight=weights)
    scorers = {"log_loss": "neg_log_loss", "error_rate": "accuracy", "f1_macro": "f1_macro"}
    if len(classes) == 2:
        scorers |= {"one_minus_auc": "roc_auc", "roc_auc": "roc_auc"}
    scorers = {name: metrics.get_scorer(scorer) for name, scorer in scorers.items()}
    own = metrics.make_scorer(
        metrics.recall_score, labels=classes[:1], average="macro", pos_label=None
    )
    losses = {name: name for name in scorers} | {"own": own}
    frame = xk.permutation_importance(ex, loss=losses, draws=draws).to_frame()
    altered = shuffled(X, ["u"], draws.donors[0, 0])
    for name, scorer in (scorers | {"own": own}).items():
        before, after = (scorer(model, table, y, sample_weight=weights) for table in (X, altered))
        line = frame[(frame.feature == "u") & (frame.loss == name)]
        assert line.importance.item() == pytest.approx(before - after), name


def test_several_losses_share_the_predictions():
    one, several = Counted(mixed_model), Counted(mixed_model)
    xk.permutation_importance(explainer(model=one), random_state=0)
    xk.permutation_importance(explainer(model=several), loss=["mae", "r2", "mse"], random_state=0)
    assert one.rows == several.rows


@pytest.mark.parametrize("max_rows", [None, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_twice_the_variance_of_a_linear_term(max_rows, weighted):
    X = uniform(120)
    weights = X.u + 0.2 if weighted else None
    ex = xk.Explainer(lambda d: 3 * d.u, X, 3 * X.u, sample_weight=weights)
    truth = 2 * np.cov(3 * X.u, aweights=weights, ddof=0)
    options = {"loss": "mse", "features": "u", "max_rows": max_rows}
    lines = pd.concat(
        xk.permutation_importance(ex, **options, random_state=s).to_frame() for s in range(100)
    )
    assert ((lines.lower <= truth) & (truth <= lines.upper)).mean() >= 0.88
    assert lines.stderr.mean() == pytest.approx(lines.importance.std(), rel=0.25)


def test_an_unused_feature_has_exactly_none():
    X = uniform(50)
    found = xk.permutation_importance(xk.Explainer(lambda d: d.u, X, X.v), random_state=0)
    assert importances(found)[["v", "w"]].tolist() == [0, 0]


def test_uniform_draws_ignore_how_common_a_value_is():
    X = pd.DataFrame({"n": [0] * 99 + [3], "kind": ["a"] * 99 + ["b"]})

    def model(d):
        assert d.n.dtype == X.n.dtype
        return d.n + (d.kind == "b") * 1.0

    ex = xk.Explainer(model, X, model(X), task="regression")
    found = xk.permutation_importance(ex, loss="mae", method="uniform", repeats=50, random_state=0)
    assert_allclose(importances(found)[["n", "kind"]], [1.5, 0.5], atol=0.05)


def test_the_median_or_mode_needs_no_repeats():
    X = pd.DataFrame({"n": [0.0, 1.0, 8.0], "kind": ["a", "b", "b"]})
    ex = xk.Explainer(lambda d: d.n + 6.0 * (d.kind == "a"), X, [6.0, 1.0, 8.5])
    found = xk.permutation_importance(ex, loss="mae", method="typical")
    assert_allclose(importances(found)[["n", "kind"]], [8 / 3, 2])
    assert (importances(found, "stderr") == 0).all()


def test_a_sample_keeps_a_rare_class():
    X = uniform(1000)
    ex = xk.Explainer(lambda d: d.u, X, X.u > X.u.quantile(0.985))
    found = xk.permutation_importance(ex, max_rows=70, repeats=30, random_state=0)
    assert importances(found)["u"] == pytest.approx(0.5, abs=0.15)


def test_tasks_of_any_size_give_the_same_numbers(monkeypatch):
    ex, options = explainer(), {"max_rows": 30, "random_state": 0, "groups": [["size", "area"]]}
    whole = xk.permutation_importance(ex, **options).to_frame()
    for name in ("permutation.CHUNK_CELLS", "permutation.SWAP_CELLS", "alterations.CHUNK_CELLS"):
        monkeypatch.setattr(f"xaikit.overall.{name}", 70)
    pd.testing.assert_frame_equal(xk.permutation_importance(ex, **options).to_frame(), whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "rsme"}, "Did you mean"),
        ({"loss": "log_loss"}, "for classifiers"),
        ({"loss": metrics.r2_score}, "rises as the model gets better"),
        ({"loss": lambda y: 0}, "must take"),
        ({"loss": "r2", "compare": "ratio"}, "above zero"),
        ({"draws": shuffles(60, 2)}, "repeats × features × rows"),
        ({"repeats": 0}, "repeats"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        xk.permutation_importance(explainer(), **options)


@pytest.mark.parametrize(
    "method",
    [
        xk.permutation_importance,
        xk.drop_column_importance,
        xk.observed_effects,
        xk.performance,
        xk.most_confused,
    ],
)
def test_a_method_that_needs_y_says_so(method):
    with pytest.raises(ValueError, match=f"{method.__name__} needs the observed targets"):
        method(xk.Explainer(lambda d: d.u, uniform(5)))


def test_the_series_keeps_the_features_order():
    X = pd.DataFrame({"u": [-1.0, 1.0], "w": [-1.0, 1.0]})
    ex = xk.Explainer(lambda d: d.u + 3 * d.w, X, 4 * X.u, task="regression")
    found = xk.permutation_importance(ex, loss=["mae", "mse"], method="typical")
    assert list(found.importance("mse").items()) == [("u", 1), ("w", 9)]
    with pytest.raises(ValueError, match="one loss"):
        found.importance()
