"""Other libraries through their adapters: the same numbers as alone, and on any data."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xaikit as xk
from benchmarks.problems import pipeline
from tests.support import Counted, marginal_shapley, marginal_worth, mixed_data, mixed_model

# Gaps, text, instants a second apart and tiny numbers each defeat one of the libraries.
DATA = mixed_data(8)[["size", "area", "rooms"]].assign(
    size=lambda d: d["size"].mask(d.index % 4 == 1),
    when=pd.date_range("2024-01-01", periods=8, freq="s"),
    tiny=np.arange(8) * 1e-9,
)


def awkward(d):
    assert d.dtypes.equals(DATA.dtypes)
    first = d["size"].fillna(2) * d.rooms + (d.area == "west") * d.when.dt.second
    return np.column_stack([first, 1e9 * d.tiny * d.rooms])


EX = xk.Explainer(awkward, DATA)
TRUTH = marginal_shapley(awkward, DATA[3:4], DATA)


def needs(name):
    package = name.partition(".")[0]
    pytest.importorskip(package)
    return name


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("shap.kernel", 1e-9),
        ("shap.permutation", 1e-9),  # an order and its reverse are exact for pairs
        ("shap.exact", 1e-9),
        ("shap.sampling", 0.4),
        ("shapiq.kernel", 1e-4),
        ("shapiq.leverage", 1e-4),
        ("shapiq.svarm", 1e-4),
        ("shapiq.permutation", 0.2),
        ("dalex.shap", 0.3),
    ],
)
def test_shapley_values_on_awkward_data_within_the_budget(name, tolerance):
    study = xk.compare(EX, DATA[3:4], methods=needs(name), budgets=1500, seeds=1)
    run = study.runs().iloc[0]
    assert (run.failure, run.quantity) == ("", "marginal Shapley values")
    assert 0 < run.model_rows <= 1500
    np.testing.assert_allclose(study.to_frame().contribution, TRUTH.T.ravel(), atol=tolerance)


@pytest.mark.parametrize("name", ["shap", "shap.kernel", "shap.sampling", "shapiq", "dalex"])
def test_a_large_background_is_sampled_to_fit_the_budget(name):
    X, model = mixed_data(500), Counted(mixed_model)
    ex = xk.Explainer(model, X)
    before = model.rows + len(ex.predictions)
    study = xk.compare(ex, X[:1], methods=needs(name), budgets=600, seeds=1, exact=False)
    counted = study.runs().model_rows.item()
    assert 300 < counted <= 600
    assert counted <= model.rows - before <= counted + 51 + len(ex.watched)  # all unaltered
    assert study.runs().quantity.item() == "marginal Shapley values"


def test_a_library_that_ignores_weights_is_not_scored():
    ex = xk.Explainer(awkward, DATA, sample_weight=np.arange(1, 9))
    errors = xk.compare(ex, DATA[:1], methods="shap.kernel", budgets=900, seeds=1).errors()
    assert errors.rmse.isna().all()
    assert errors.quantity.str.contains("from a base of").all()


def test_dalex_breaks_down_in_the_order_of_signed_effects():
    X = mixed_data(20)
    needs("dalex")
    ex = xk.Explainer(mixed_model, X)
    row = X[:1].assign(area="west", lift=True)  # or those two would tie
    worth = marginal_worth(mixed_model, row, X)
    order = sorted(X.columns, key=lambda name: -worth([name]))
    found = xk.run_dalex(ex, row, method="break_down").contributions[order]
    np.testing.assert_allclose(
        found.iloc[0], np.diff([worth(order[:k]) for k in range(7)]), atol=1e-12
    )


def test_lime_on_numbers_is_the_packages_own_answer():
    from lime.lime_tabular import LimeTabularExplainer

    data = np.random.default_rng(0).normal(size=(60, 4))

    def model(a):
        return a[:, 0] * a[:, 1] + 2 * a[:, 2]

    ours = xk.run_lime(xk.Explainer(model, data), data[:1], budget=300, random_state=5)
    seed = int(np.random.default_rng(np.random.SeedSequence(5, spawn_key=(0, 0))).integers(2**31))
    explainer = LimeTabularExplainer(data, mode="regression", random_state=seed)
    theirs = explainer.explain_instance(data[0], model, num_samples=300)
    np.testing.assert_allclose(ours.weights.iloc[0], [w for _, w in sorted(theirs.local_exp[1])])
    assert ours.local_prediction.item() == pytest.approx(theirs.local_pred.item())


def test_lime_on_awkward_data_recovers_a_model_of_its_own_terms():
    def steps(d):
        awkward(d)
        return (
            3.0 * d["size"].isna()
            + 2 * (d.area == DATA.area.iloc[3])
            - (d.when.dt.second // 2 == 1)
        )

    assert DATA["size"].isna().iloc[3]
    found = xk.run_lime(xk.Explainer(steps, DATA), DATA[3:4], random_state=0)
    np.testing.assert_allclose(found.weights.iloc[0], [3, 2, 0, -1, 0], atol=0.02)
    assert found.to_frame().condition[0] == "size is missing"


def test_shaps_trees_through_a_pipeline():
    X = mixed_data(30)
    y, numbers = mixed_model(X) > 1, X[["size", "share"]].astype("float32")
    forest = pipeline(RandomForestClassifier(4, random_state=0))
    methods = ["shap.tree", "shap.tree_path"]
    study = xk.compare(xk.Explainer(forest.fit(numbers, y), numbers), numbers[:2], methods=methods)
    assert study.errors().rmse[0] < 1e-6
    assert study.errors().quantity[1] == "path-dependent Shapley values"

    ex = xk.Explainer(forest.fit(X, y), X)
    found = xk.run_shap(ex, X[:2], method="tree")
    assert found.provenance.quantity.endswith("of transformed columns, summed")
    np.testing.assert_allclose(
        found.contributions.sum(axis=1) + found.base, ex.predict(X[:2]), atol=1e-6
    )

    booster = GradientBoostingClassifier(n_estimators=3).fit(numbers, y)
    with pytest.raises(ValueError, match="scale='link'"):
        xk.run_shap(xk.Explainer(booster, numbers), numbers[:1], method="tree")
    margin = xk.Explainer(booster, numbers, scale="link", output=False)
    assert xk.compare(margin, numbers[:2], methods="shap.tree").errors().rmse.item() < 1e-6


def test_a_missing_library_fails_its_runs_only(monkeypatch):
    monkeypatch.setitem(sys.modules, "shapiq", None)
    study = xk.compare(EX, DATA[:1], methods=["shapiq", "exact"], budgets=500, seeds=1)
    assert study.runs().status.tolist() == ["failed", "done"]
    assert "pip install shapiq" in repr(study)
