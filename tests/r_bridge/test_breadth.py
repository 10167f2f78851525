"""The whole cross-validation. Each task meets each kind of data, and both meet both languages."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import r_bridge
import xaikit as xk
from benchmarks.problems import pipeline
from r_bridge.checks import CHECKS
from r_bridge.models import Stored
from r_bridge.python_model import model_for_r
from tests.r_bridge.problems import assert_all_pass, python_explainer, r_explainer, run_r

RANGER = "ranger(y ~ ., data, num.trees = 10, probability = TRUE, num.threads = 1)"


@pytest.mark.parametrize(
    ("task", "kind", "code"),
    [
        ("regression", "numeric", "lm(y ~ size * share + rooms, data)"),
        ("regression", "mixed", "randomForest(y ~ ., data, ntree = 10)"),
        ("regression", "missing", None),
        ("binary", "numeric", "glm(y ~ size + share * rooms, binomial, data)"),
        ("binary", "mixed", None),
        ("binary", "missing", RANGER),
        ("multi-class", "numeric", None),
        ("multi-class", "mixed", None),
        ("multi-class", "missing", "rpart(y ~ ., data, minsplit = 5)"),
    ],
)
def test_every_line_passes(task, kind, code):
    ex = r_explainer(code, task, kind) if code else python_explainer(task, kind)
    row = ex.X.loc[[ex.X.isna().sum(axis=1).idxmax()]]
    assert row.isna().any(axis=None) == (kind == "missing")
    agreement = r_bridge.cross_validate(ex, row, random_state=0)
    assert_all_pass(agreement)
    assert len(agreement.lines) == len(ex.outputs) * sum(len(check.lines) for check in CHECKS)


def test_r_predicts_with_its_own_model_without_calling_python(monkeypatch):
    ex = r_explainer("rpart(y ~ ., data, minsplit = 5)", "multi-class", "missing")
    expected, model = ex.predictions[:, 1], model_for_r(xk.Evaluator(ex), 1)
    monkeypatch.delattr(Stored, "score")
    code = "function(model, data) predict(e <- dalex_explainer(model, data), e$data)"
    np.testing.assert_array_equal(run_r(code, model=model, data=ex.data.values), expected)


def test_on_adult_the_table_states_each_subsample():
    X, y = xk.datasets.adult()
    X = X[["age", "workclass", "hours_per_week"]]
    ex = xk.Explainer(pipeline(LogisticRegression()).fit(X[:500], y[:500]), X, y)
    agreement = r_bridge.cross_validate(ex, X.iloc[[7]], random_state=0)
    assert_all_pass(agreement)
    frame = agreement.to_frame()
    # Profiles need no data, and neighbours are sought in all of it.
    whole = frame.method.str.match("ceteris_paribus|oscillations|neighbors|local_fidelity")
    assert frame.note.str.contains(r"\d of 32,561").tolist() == (~whole).tolist()
