"""When the trees are read, what happens when they cannot be, and how large jobs are divided."""

import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn import ensemble as sk
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import xaikit as xk
from tests.trees import kernels
from tests.trees import models as m
from tests.trees.enumeration import as_black_box, assert_exact
from tests.trees.models import close, explainer, fitted
from xaikit.local import routes, tree_route
from xaikit.trees import background_walk, pieces, shapley
from xaikit.trees.readers import catboost, xgboost


class Clipped(sk.RandomForestRegressor):
    def predict(self, X):
        return super().predict(X).clip(1, 3)


UNREADABLE = {
    "target statistics": lambda: m.cat(cat_features=["c", "d"]),
    "PCA": lambda: make_pipeline(PCA(3), m.xg()),
    "starts from a Ridge": lambda: m.boosting(m.GB, init=Ridge()),
    "its own predict": lambda: Clipped(3),
    "not a tree, forest or booster": lambda: sk.AdaBoostRegressor(n_estimators=3),
}


@pytest.mark.parametrize("reason", UNREADABLE)
def test_what_cannot_be_read_is_refused_by_name_and_enumerated_under_auto(reason):
    X, y = m.table("")
    ex = xk.Explainer(UNREADABLE[reason]().fit(X, y), X[:15])
    for explain in (xk.shapley, xk.shapley_interactions):
        for options in ({"method": "tree"}, {"value_function": "tree_path"}):
            with pytest.raises(ValueError, match=reason):
                explain(ex, X[:2], **options)
    ours = xk.shapley(ex, X[:2])
    assert ours.provenance.method == "exact"
    close(ours.phi, xk.shapley(as_black_box(ex), X[:2]).phi, ex)
    assert xk.ceteris_paribus(ex, X[:2], grid=3).provenance.route == "general"


def test_a_catboost_model_with_too_many_leaves_is_not_read(monkeypatch):
    monkeypatch.setattr(catboost, "MAX_LEAVES", 50)
    ex = explainer("cat")
    with pytest.raises(ValueError, match="96 leaves, over the limit of 50"):
        xk.shapley(ex, ex.X[:1], method="tree")


def test_a_misread_model_is_caught_at_its_thresholds(monkeypatch):
    """Reading XGBoost's x < t as x ≤ t shows only on rows that lie on a threshold."""
    X, y = m.table("array")
    model = m.xg(tree_method="exact", enable_categorical=False).fit(X, y)
    assemble = xgboost.assemble

    def misread(threshold, **fields):
        return assemble(threshold=np.nextafter(threshold, np.inf), **fields)

    monkeypatch.setattr(xgboost, "assemble", misread)
    with pytest.raises(ValueError, match="miss its own predictions"):
        xk.shapley(xk.Explainer(model, X), X[:1], method="tree")


def test_a_model_that_was_refitted_is_not_explained_by_its_old_trees():
    X, y = m.table("")
    ex = xk.Explainer(m.xg().fit(X, y), X[:20])
    xk.shapley(ex, X[:2])
    ex.model.fit(X, -y)
    with pytest.raises(ValueError, match="fitted again"):
        xk.shapley(ex, X[:2])


def test_rows_that_the_model_refuses_are_refused():
    X = fitted("gb")[1]
    rows = X.assign(a=X.a.where(X.index != 101))
    with pytest.raises(ValueError, match="NaN"):
        xk.shapley(explainer("gb"), rows)


def test_a_long_job_on_a_boosted_probability_names_the_faster_scale(monkeypatch):
    monkeypatch.setattr(routes, "LONG_JOB", 2000)
    ex, X = explainer("xgb-binary"), fitted("xgb-binary")[1]
    with pytest.warns(UserWarning, match="scale='link'"):
        xk.shapley(ex, X[:60], background=X[:2])
    with warnings.catch_warnings(action="error"):
        estimate = xk.shapley(ex, X[:1], budget=1000, random_state=0)
    assert estimate.stderr.to_numpy().any()


@pytest.mark.parametrize("name", ["forest-classes", "xgb-classes", "cat-classes"])
def test_one_named_class(name):
    X = fitted(name)[1]
    assert_exact(explainer(name, additive=True, output=2), X[:9], X[20:30])


@pytest.mark.parametrize("make", [m.xg, m.light, m.DecisionTreeRegressor])
def test_sparse_data(make):
    X, y = m.table("array")
    X = scipy.sparse.csr_matrix(X)
    assert_exact(xk.Explainer(make().fit(X, y), X), X[:9], X[20:30])


@pytest.mark.parametrize("name", ["forest-classes", "xgb-classes"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_batches_pieces_and_threads_change_nothing(name, n_jobs, monkeypatch):
    for bound, value in {"_ROWS": 16, "_BACKGROUND_ROWS": 7}.items():
        monkeypatch.setattr(tree_route, bound, value)
    for module in (pieces, shapley):
        monkeypatch.setattr(module, "PIECE_COST", 2e3)
        monkeypatch.setattr(module, "THREAD_COST", 1e2)
    ex, X = explainer(name, additive=True), fitted(name)[1]
    assert_exact(ex, X[:35], X[40:60], np.arange(20.0), n_jobs=n_jobs)
    assert_exact(ex, X[:35], n_jobs=n_jobs)
    alone, shared = (xk.ceteris_paribus(ex, X, grid=5, n_jobs=n) for n in (1, n_jobs))
    close(alone.curves, shared.curves, ex)


@pytest.mark.parametrize("name", ["forest-classes", "lgb-labels"])
def test_the_walk_takes_a_long_background_in_blocks(name, monkeypatch):
    monkeypatch.setattr(background_walk, "BLOCK", 150)
    X = fitted(name)[1]
    with kernels.only("walk"):
        assert_exact(explainer(name), X[:2], X, np.arange(len(X)))


@pytest.mark.parametrize("kernel", ["tables", "matching"])
@pytest.mark.parametrize("cost", [1, 3e4])
def test_a_large_tree_goes_in_pieces_that_begin_at_any_split(kernel, cost, monkeypatch):
    monkeypatch.setattr(shapley, "piece_cost", lambda *_: cost * 1e-9)
    X = fitted("forest-classes")[1]
    with kernels.only(kernel):
        assert_exact(explainer("forest-classes"), X[:9], X[40:60], np.arange(20.0))


def test_a_sampled_background_has_honest_errors():
    ex, rows = explainer("xgb"), fitted("xgb")[1][:4]
    exact = xk.shapley(ex, rows).phi
    runs = [xk.shapley(ex, rows, background=48, random_state=seed) for seed in range(60)]
    assert runs[0].provenance.method == "tree"
    errors = np.array([run.phi - exact for run in runs])
    stated = np.array([run.phi_stderr for run in runs])
    assert (np.abs(errors) <= 1.96 * stated).mean() > 0.93
    assert np.sqrt(np.mean(stated**2, axis=0) / np.mean(errors**2, axis=0)).mean() < 1.5


def test_memory_does_not_grow_with_rows_times_background_or_with_depth():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 16))
    tree = m.ExtraTreeRegressor(random_state=0).fit(X[:200], rng.normal(size=200) ** 3)
    assert tree.get_depth() > 16
    ex = xk.Explainer(tree, X)
    xk.shapley(ex, X[:100])
    tracemalloc.start()
    xk.shapley(ex, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2  # under a byte for each pair
