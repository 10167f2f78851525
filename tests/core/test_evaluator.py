"""The one place that calls the model: batches, counts, faults of the model, progress, workers."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVR

import xaikit as xk
from tests.support import Counted, mixed_data, mixed_model

X = mixed_data()


def predict_one(run, i):
    return run.predict(run.ex.data.values[[i]])[0, 0]


@pytest.mark.parametrize("size", [1, 7])
def test_batches_are_bounded_and_counted(size):
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X, batch_size=size)
    run, before = xk.Evaluator(ex), model.rows
    scores = run.predict_built(len(X), lambda batch: ex.data.values[batch].copy())
    np.testing.assert_allclose(scores[:, 0], mixed_model(X))
    np.testing.assert_array_equal(run.predict(ex.data.values), scores)
    assert model.largest == size
    assert run.model_rows == model.rows - before == 2 * len(X)


def test_the_default_batch_shrinks_as_the_table_widens():
    ex = xk.Explainer(lambda a: a[:, 0], np.zeros((2, 5000)))
    assert 0 < ex.batch_size * 5000 * 8 <= 32 * 2**20


def test_it_shrinks_too_for_a_model_whose_one_call_would_take_long():
    data = np.random.default_rng(0).normal(size=(1000, 2))
    ex = xk.Explainer(SVR(epsilon=0).fit(data, data[:, 0] > 0), data)
    assert ex.batch_size * len(ex.model.support_) < 5e7


def test_the_data_is_predicted_once_and_not_counted():
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    run, before = xk.Evaluator(ex), model.rows
    for _ in range(2):
        np.testing.assert_allclose(run.predict_unaltered(ex.data)[:, 0], mixed_model(X))
    assert (model.rows - before, run.model_rows) == (len(X), 0)


def test_new_levels_stay_with_the_call():
    ex = xk.Explainer(lambda d: d["area"].str.len(), X)
    run = xk.Evaluator(ex)
    table = run.encode(X[:1].assign(area="far south"))
    assert run.predict(table.values).tolist() == [[9]]
    assert ex.schema.columns[3].levels.tolist() == ["east", "north", "west"]


@pytest.mark.parametrize("data", [X[["size", "share"]], X[["size", "rooms"]], np.ones((9, 2))])
def test_a_model_that_overwrites_its_input_harms_nothing(data):
    def overwrite(table):
        scores = np.asarray(table, float).sum(axis=1)
        table[:] = 0
        return scores

    ex = xk.Explainer(overwrite, data)
    np.testing.assert_allclose(ex.predictions[:, 0], np.asarray(data).sum(axis=1))
    np.testing.assert_array_equal(ex.X, data)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda n: np.full(n, np.nan), r"NaN for 9 of 9 rows, first for \(a=-1.0\)"),
        (lambda n: np.full(n, np.inf), "infinity for 9 of 9 rows"),
        (lambda n: np.zeros(n - 1), r"shape \(8,\) for 9 rows.*one value per row"),
        (lambda n: 0.0, r"shape \(\) for 9 rows"),
        (lambda n: np.zeros((n, 2, 2)), r"shape \(9, 2, 2\)"),
        (lambda n: np.zeros((n, 2)), "2 columns, where it first returned 1"),
        (lambda n: ["yes"] * n, "must return numbers.*probabilities instead of labels"),
        (lambda n: None, "must return numbers, but returned None"),
    ],
)
def test_a_fault_of_the_model_is_named(returned, message):
    ex = xk.Explainer(lambda d: d.a if d.a[0] > 0 else returned(len(d)), pd.DataFrame({"a": [1.0]}))
    with pytest.raises(ValueError, match=message):
        ex.predict({"a": [-1.0] * 9})


def test_nan_from_a_missing_value_points_to_the_column():
    with pytest.raises(ValueError, match="lacks 'size': impute"):
        xk.Explainer(mixed_model, X).predict(X.assign(size=np.nan))


def test_the_models_own_exception_comes_back_as_itself():
    with pytest.raises(ZeroDivisionError):
        xk.Explainer(lambda d: 1 / 0, X)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_workers_keep_the_order_and_the_count(n_jobs):
    run = xk.Evaluator(xk.Explainer(mixed_model, X))
    with joblib.parallel_config("threading"):
        answers = list(run.map(predict_one, range(20), n_jobs=n_jobs))
    np.testing.assert_allclose(answers, mixed_model(X)[:20])
    assert run.model_rows == 20


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_progress_goes_to_standard_error_when_asked_for(progress, shown, capsys):
    run = xk.Evaluator(xk.Explainer(mixed_model, X, progress=progress))
    list(run.map(predict_one, range(3), model_rows=3))
    captured = capsys.readouterr()
    assert (" rows" in captured.err, captured.out) == (shown, "")
