"""A study's runs: what is run, what is counted, what is scored, and what happens on failure."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import xaikit as xk
from benchmarks.problems import pipeline
from tests.support import Counted, marginal_shapley, mixed_data, mixed_model
from xaikit.study import exact

X = mixed_data(12)
ROWS = X.iloc[[2, 5, 7]]
EX = xk.Explainer(mixed_model, X)
TRUTH = np.array([marginal_shapley(mixed_model, ROWS[i : i + 1], X) for i in range(3)])


def by_method(study, column):
    return study.errors().set_index("method")[column]


def test_methods_run_only_over_the_settings_that_they_take():
    methods = {"both": "strumbelj", "neither": "break_down", "seed": "random"}
    methods["fixed"] = partial(xk.shapley, method="strumbelj", budget=60)
    runs = xk.compare(EX, ROWS, methods=methods, budgets=[200, 100], seeds=[7, 9]).runs()
    assert runs.method.value_counts().to_dict() == {"both": 12, "seed": 6, "fixed": 6, "neither": 3}
    assert runs[runs.method == "both"].budget.unique().tolist() == [100, 200]
    assert runs[runs.method == "neither"][["budget", "seed"]].isna().all(axis=None)
    assert runs[runs.method == "seed"].random_state.nunique() == 6


def test_a_run_is_the_plain_call_with_its_recorded_seed():
    study = xk.compare(EX, ROWS, methods="strumbelj", budgets=[100, 200], seeds=2)
    run = study.runs().iloc[4]
    alone = xk.shapley(
        EX, X.loc[[run.row]], method="strumbelj", budget=run.budget, random_state=run.random_state
    )
    found = study.contributions("strumbelj", budget=run.budget, seed=run.seed)
    assert_frame_equal(found.loc[[run.row]], alone.contributions)
    assert run.model_rows == alone.provenance.model_rows


def test_errors_are_against_the_definition():
    study = xk.compare(EX, ROWS, methods=["strumbelj", "exact"], budgets=120, seeds=4)
    frame = study.to_frame().query("method == 'strumbelj'")
    np.testing.assert_allclose(frame.exact, np.tile(TRUTH.ravel(), 4), atol=1e-12)
    gaps = frame.contribution.to_numpy().reshape(4, 3, 6) - TRUTH
    line = study.errors().iloc[0]
    assert line.rmse == pytest.approx(np.sqrt((gaps**2).mean()))
    assert line.variance == pytest.approx(gaps.var(axis=0, ddof=1).mean())
    assert by_method(study, "rmse")["exact"] == 0


def test_bias_variance_and_coverage_of_an_estimator_with_a_known_law():
    def noisy(ex, row, random_state, shift, claimed):
        truth = TRUTH[ROWS.index.get_loc(row.index[0])]
        noise = np.random.default_rng(random_state).normal(scale=0.5, size=6)
        return truth + shift + noise, np.full(6, claimed)

    methods = {
        name: xk.Method(partial(noisy, shift=shift, claimed=claimed), quantity="shapley")
        for name, shift, claimed in [("honest", 0, 0.5), ("biased", 0.4, 0.5), ("bold", 0, 0.25)]
    }
    errors = xk.compare(EX, ROWS, methods=methods, seeds=100).errors().set_index("method")
    np.testing.assert_allclose(errors.variance, 0.25, rtol=0.1)
    np.testing.assert_allclose(errors.bias, [0, 0.4, 0], atol=0.04)
    # Φ(1.96) − Φ(−1.96), Φ(1.16) − Φ(−2.76) and Φ(0.98) − Φ(−0.98)
    np.testing.assert_allclose(errors.coverage, [0.95, 0.874, 0.673], atol=0.03)
    # A χ² with 1,800 degrees of freedom has a root whose relative error is 1 / √3600.
    assert errors.rmse_stderr["honest"] == pytest.approx(0.5 / 60, rel=0.25)


def test_other_quantities_are_marked_and_never_scored():
    data = X[["size", "share", "rooms"]]
    ex = xk.Explainer(RandomForestRegressor(3, random_state=0).fit(data, mixed_model(X)), data)
    methods = {name: name for name in ("tree", "tree_path", "lime", "break_down")}
    methods["bare"] = lambda ex, row: xk.shapley(ex, row).contributions
    methods["elsewhere"] = partial(xk.shapley, background=data[:3])
    methods["sampled"] = partial(xk.shapley, background=5)
    study = xk.compare(ex, data[:2], methods=methods, budgets=100, seeds=2)
    assert by_method(study, "rmse").dropna().index.tolist() == ["tree", "sampled"]
    assert study.to_frame().dropna(subset="exact").method.unique().tolist() == ["tree", "sampled"]
    assert study.paired().to_frame()[["method", "other"]].to_numpy().tolist() == [
        ["tree", "sampled"]
    ]
    assert by_method(study, "variance")["lime"] > 0
    assert "Not scored: tree_path (path-dependent Shapley values)" in repr(study)
    assert "Not scored: bare (a quantity to declare with xk.Method)" in repr(study)

    truth = xk.shapley(ex, data[:2], value_function="tree_path")
    study = xk.compare(ex, data[:2], methods=["tree", "tree_path"], exact=truth)
    assert by_method(study, "rmse").dropna().to_dict() == {"tree_path": 0}


@pytest.mark.parametrize(
    "ask",
    [
        lambda ex, rows: ex.predict(rows),
        lambda ex, rows: ex.model.predict(rows),
        lambda ex, rows: (run := xk.Evaluator(ex)).predict(run.encode(rows).values),
    ],
)
def test_rows_are_counted_however_a_method_asks(ask):
    model = pipeline(KNeighborsRegressor(2)).fit(X, mixed_model(X))

    def own(ex, row):
        ex.predict(row), ex.predict(ex.X)  # unaltered, so free
        assert type(ex.model) is type(model)
        ask(ex, X[:7])
        return np.zeros(6)

    runs = xk.compare(xk.Explainer(model, X), ROWS, methods=own, exact=False).runs()
    assert runs.failure.tolist() == [""] * 3
    assert runs.model_rows.tolist() == [7] * 3
    assert "predict" not in vars(model)


def test_the_count_is_what_the_model_saw():
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    before = model.rows
    study = xk.compare(ex, ROWS, methods=["kernel", "lime"], budgets=900, seeds=1, exact=False)
    unaltered = len(X) + len(study.runs()) + len(ex.watched)
    assert 0 <= model.rows - before - study.runs().model_rows.sum() <= unaltered
    assert (study.runs().model_rows <= 900).all()


def test_every_method_sees_the_same_background():
    seen = []

    def own(ex, row):
        seen.append(ex.X)
        return xk.shapley(ex, row, method="exact")

    study = xk.compare(EX, ROWS, methods=own, background=5)
    assert len(seen[0]) == 5
    assert_frame_equal(seen[0], seen[2])
    truth = marginal_shapley(mixed_model, ROWS[:1], seen[0])
    np.testing.assert_allclose(study.to_frame().exact[:6], truth, atol=1e-12)
    weights = [1, 2, 5]
    study = xk.compare(EX, ROWS[:1], methods=own, background=xk.Background(X[:3], weights))
    truth = marginal_shapley(mixed_model, ROWS[:1], X[:3], weights)
    np.testing.assert_allclose(study.to_frame().exact, truth, atol=1e-12)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda ex, row: 1 / 0, r"ZeroDivisionError.*in <lambda>, line \d+"),
        (lambda ex, row: np.zeros(5), "6 features"),
        (lambda ex, row: np.full(6, np.nan), "NaN"),
        (lambda ex, row: "big", "must be an xaikit result"),
        (lambda ex, row: {"size": 1.0}, "lacks the columns 'share'"),
        (xk.ceteris_paribus, "no number for each feature"),
        (partial(xk.shapley, groups=[["size", "share"]]), "Groups and interactions"),
    ],
)
def test_a_failing_method_is_recorded_and_the_rest_finish(answer, message):
    methods = {"bad": answer, "good": "exact"}
    study = xk.compare(EX, ROWS[:2], methods=methods, budgets=500, seeds=1, metrics="pgi")
    assert study.runs().status.tolist() == ["failed"] * 2 + ["done"] * 2
    assert study.failures().failure.str.contains(message).all()
    assert by_method(study, "failed").to_dict() == {"bad": 2, "good": 0}
    assert "Failed: 2 runs of bad" in repr(study)
    assert study.disagreement().names == ("good",)


def test_a_method_cannot_alter_the_next_ones_row():
    def vandal(ex, row):
        row["size"] = 99.0
        return np.zeros(6)

    assert by_method(xk.compare(EX, ROWS, methods=[vandal, "exact"]), "rmse")["exact"] == 0


def test_several_models_align_by_feature_name():
    data, y = X[["size", "share", "rooms"]], mixed_model(X)
    turned = data[["rooms", "size", "share"]]
    models = {
        "straight": xk.Explainer(LinearRegression().fit(data, y), data),
        "turned": xk.Explainer(LinearRegression().fit(turned, y), turned),
    }
    study = xk.compare(models, data[:3], methods=["exact", "strumbelj"], budgets=60, seeds=2)
    expected = (data[:3] - data.mean()) * models["straight"].model.coef_
    for name in models:
        np.testing.assert_allclose(study.contributions("exact", model=name), expected)
    assert study.errors().model.tolist() == ["straight"] * 2 + ["turned"] * 2
    assert study.disagreement().matrix("signed_rank").loc["exact, straight", "exact, turned"] == 1
    assert len(study.plot().axes) == 2
    assert xk.verify(study, models).passed


def test_tables_of_attributions_align_by_name():
    def backwards(ex, row):
        return pd.Series(TRUTH[ROWS.index.get_loc(row.index[0])], X.columns)[::-1]

    given = pd.DataFrame(TRUTH, ROWS.index, X.columns).iloc[::-1, ::-1]
    study = xk.compare(EX, ROWS, methods=xk.Method(backwards, quantity="shapley"), exact=given)
    assert study.errors().rmse.item() == 0
    with pytest.raises(ValueError, match="are for the rows"):
        xk.compare(EX, X[:3], exact=given)
    with pytest.raises(ValueError, match="same labels, but other values"):
        xk.compare(EX, ROWS, exact=xk.shapley(EX, ROWS.assign(size=0.0)))


def test_exact_values_that_cost_too_much_are_left_out_with_a_reason(monkeypatch):
    monkeypatch.setattr(exact, "IN_ALL", 10)
    monkeypatch.setattr(exact, "PER_ROW", 10)
    call = partial(xk.compare, EX, ROWS, methods=["strumbelj", "lime"], budgets=100, seeds=2)
    study = call()
    assert "smaller background=" in repr(study)
    assert len(study.plot().axes) == 6
    for view in (partial(study.plot, "error"), study.paired):
        with pytest.raises(ValueError, match="too many model rows"):
            view()
    assert call(exact=True).no_errors() is None


def test_a_studys_metrics_are_the_standalone_ones():
    study = xk.compare(EX, ROWS, methods="exact", seeds=[4], metrics="all")
    scores, values = study.faithfulness().set_index("metric").score, xk.shapley(EX, ROWS)
    for measure in (xk.deletion, xk.insertion, xk.pgi, xk.pgu, xk.infidelity):
        alone = measure(EX, values, random_state=4).scores.mean()
        assert scores[measure.__name__] == pytest.approx(alone)
    alone = xk.max_sensitivity(EX, ROWS, method="exact", random_state=4).scores.mean()
    assert scores["max_sensitivity"] == pytest.approx(alone)
    assert study.runs().model_rows.sum() == values.provenance.model_rows


def test_every_view_draws():
    methods = {"$a": "strumbelj", "_b": "permutation", "c": "exact", "d": "lime"}
    study = xk.compare(EX, ROWS, methods=methods, budgets=[300, 600], seeds=2, metrics="pgu")
    for kind in ("error", "time", "bias", "variance", "coverage", "faithfulness"):
        study.plot(kind).figure.canvas.draw()
    drawn = study.plot().lines[0].get_xydata()
    np.testing.assert_allclose(drawn, study.errors()[["model_rows", "rmse"]][:2])
    study.paired("pgu").plot().figure.canvas.draw()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["kernal"]}, "Did you mean 'kernel'"),
        ({"methods": ["iml"]}, "r_bridge.iml.shapley"),
        ({"methods": []}, "empty"),
        ({"methods": [lambda ex, row: 0, lambda ex, row: 1]}, "Several methods are called"),
        ({"budgets": [100, 100]}, "different numbers"),
        ({"budgets": "many"}, "whole number"),
        ({"seeds": 0}, "seeds"),
        ({"metrics": ["pig"]}, "Unknown metric"),
        ({"exact": "yes"}, "exact must be"),
        ({"seeds": 10**5}, "limit is 1,000,000 runs"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(options, message):
    with pytest.raises(ValueError, match=message):
        xk.compare(EX, ROWS, **options)


def test_models_that_cannot_be_compared_are_refused():
    with pytest.raises(ValueError, match="own label"):
        xk.compare([EX, EX], ROWS)
    with pytest.raises(ValueError, match="same features"):
        xk.compare([EX, xk.Explainer(lambda d: d["size"], X[["size"]])], ROWS)
