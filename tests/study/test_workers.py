"""Studies and explanations on real worker processes, some of which die."""

import threading
from functools import partial

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import xaikit as xk
from tests.study.faults import Travelling, arrivals, calls, crashing, traced
from tests.support import mixed_data, mixed_model

X = mixed_data(20)


def study_in(folder, **options):
    methods = {"own": partial(traced, folder), "kernel": "kernel", "bad": lambda ex, row: 1 / 0}
    ex = xk.Explainer(Travelling(folder), X)
    return xk.compare(ex, X[:5], methods=methods, budgets=600, seeds=2, metrics="pgi", **options)


def assert_same(a, b):
    assert_frame_equal(a.to_frame(), b.to_frame(), check_exact=True)
    assert_frame_equal(a.faithfulness(), b.faithfulness(), check_exact=True)
    assert_frame_equal(a.runs().drop(columns="seconds"), b.runs().drop(columns="seconds"))


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return study_in(tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        yield client


@pytest.fixture(params=["loky", "dask"])
def processes(request):
    if request.param == "dask":
        request.getfixturevalue("cluster").wait_for_workers(2)
    with joblib.parallel_config(request.param, n_jobs=2):
        yield


def test_threads_change_nothing(alone, tmp_path):
    with joblib.parallel_config("threading"):
        assert_same(study_in(tmp_path, n_jobs=3), alone)


@pytest.mark.usefixtures("processes")
def test_the_model_goes_to_each_worker_once_and_nothing_changes(alone, tmp_path):
    assert_same(study_in(tmp_path), alone)
    assert 0 < len(arrivals(tmp_path)) == len(set(arrivals(tmp_path))) <= 2


@pytest.mark.usefixtures("processes")
def test_so_it_does_for_an_explanation_of_many_rows(tmp_path):
    explain = partial(xk.shapley, rows=X, method="strumbelj", budget=100, random_state=0)
    shared = explain(xk.Explainer(Travelling(tmp_path), X))
    assert 0 < len(arrivals(tmp_path)) == len(set(arrivals(tmp_path))) <= 2
    alone = explain(xk.Explainer(mixed_model, X), n_jobs=1)
    np.testing.assert_array_equal(shared.contributions, alone.contributions)
    assert shared.provenance.model_rows == alone.provenance.model_rows


@pytest.mark.usefixtures("processes")
def test_the_models_own_error_comes_back_from_a_worker():
    ex = xk.Explainer(lambda d: mixed_model(d) if len(d) < 30 else {}["absent"], X)
    with pytest.raises(KeyError, match="absent"):
        xk.shapley(ex, X[:4], method="strumbelj", budget=200)


@pytest.mark.usefixtures("processes")
def test_a_worker_killed_part_way_loses_nothing(alone, tmp_path):
    (tmp_path / "die").write_text(str(X.index[3]))
    assert_same(study_in(tmp_path, checkpoint=tmp_path / "study"), alone)
    assert not (tmp_path / "die").exists()
    made = len(calls(tmp_path))
    assert_same(study_in(tmp_path, checkpoint=tmp_path / "study", n_jobs=1), alone)
    assert len(calls(tmp_path)) == made


def test_a_run_that_always_kills_its_worker_fails_alone():
    ex = xk.Explainer(mixed_model, X)
    runs = xk.compare(ex, X[:3], methods=crashing, exact=False, n_jobs=2).runs()
    assert runs.status.tolist() == ["done", "failed", "done"]
    assert "worker's process died" in runs.failure[1]


def test_a_model_that_cannot_travel_is_named():
    lock = threading.Lock()
    ex = xk.Explainer(lambda d: mixed_model(d) + lock.locked(), X)
    with pytest.raises(TypeError, match="cannot be sent to another process"):
        xk.compare(ex, X[:2], n_jobs=2)
