"""Predictions from an R model's trees or coefficients, against R's own `predict`."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from r_bridge.models import Stored
from r_bridge.structure import read_structure
from tests.r_bridge.problems import r_explainer, r_model, table

FOREST = "ranger(y ~ ., data, 10)"


def shuffled(column):
    return column.sample(frac=1, random_state=sum(column.name.encode())).array


@pytest.mark.parametrize(
    ("task", "kind", "code"),
    [
        ("regression", "mixed", "lm(y ~ . - 1, data)"),
        ("regression", "mixed", "lm(y ~ size * share * lift + area / rooms + area:grade, data)"),
        ("regression", "mixed", "rpart(y ~ size + share + lift, data, cp = 0)"),
        ("regression", "mixed", "lm(cbind(y, size) ~ ., data, contrasts = list(area = contr.sum))"),
        ("binary", "mixed", "glm(y ~ size + area, binomial('probit'), data)"),
        ("regression", "mixed", "glm(rooms ~ size + grade, poisson, data)"),
        ("regression", "mixed", "randomForest(y ~ ., data, ntree = 10)"),
        ("multi-class", "mixed", "randomForest(y ~ ., data, ntree = 1)"),
        ("regression", "missing", FOREST),
        ("multi-class", "missing", FOREST),
        ("multi-class", "missing", "ranger(y ~ ., data, 10, probability = TRUE)"),
        ("binary", "mixed", "ranger(y ~ ., data, 10, respect.unordered.factors = 'order')"),
    ],
)
def test_mixed_rows_get_rs_predictions_without_r(monkeypatch, task, kind, code):
    model, (X, _) = r_model(code, task, kind), table(task, kind)
    rows = X.apply(shuffled)
    rows = rows.assign(area=rows.area.cat.reorder_categories(rows.area.cat.categories[::-1]))
    expected = model.predict(rows).reshape(len(rows), -1)
    ex = pickle.loads(pickle.dumps(xk.Explainer(model, rows)))
    monkeypatch.delattr(Stored, "score")
    found = ex.predictions
    np.testing.assert_allclose(found, expected[:, -found.shape[1] :], rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(
    "code",
    [
        "rpart(y ~ log(share) + area, data)",
        "lm(y ~ log(share) + area, data)",
        "lm(y ~ size, data, offset = share)",
        "glm(rooms ~ size, poisson('sqrt'), data)",
        "ranger(y ~ ., data, 10, respect.unordered.factors = 'partition')",
        "randomForest(y ~ ., data, ntree = 10, corr.bias = TRUE)",
    ],
)
def test_other_models_are_left_to_r(code):
    ex = r_explainer(code, "regression", "mixed")
    assert ex.adapter.predict.structure is None
    np.testing.assert_array_equal(ex.predictions[:, 0], ex.model.predict(ex.X))


@pytest.mark.parametrize("field", ["threshold", "missing_left", "leaves"])
def test_a_misread_forest_is_not_used(field):
    found = r_model(FOREST, "regression", "missing").engine.structure()
    assert read_structure(found) is not None
    wrong = found[field] == 0 if field == "missing_left" else found[field] - 1e-9
    assert read_structure(found | {field: wrong}) is None


@pytest.mark.parametrize("task", ["regression", "multi-class"])
def test_rpart_asks_r_only_for_rows_that_need_a_surrogate_split(monkeypatch, task):
    ex = r_explainer("rpart(y ~ ., data, minsplit = 3, cp = 0)", task, "missing")
    rows = ex.X.sample(2000, replace=True, random_state=0).apply(shuffled)
    expected, asked, score = ex.model.predict(rows), [], Stored.score

    def counted(self, table, scale):
        asked.append(len(table["columns"][0]["values"]))
        return score(self, table, scale)

    monkeypatch.setattr(Stored, "score", counted)
    np.testing.assert_array_equal(ex.predict(rows), expected)
    assert 0 < sum(asked) < len(rows) / 2


def test_rows_that_the_reading_does_not_cover_get_rs_answer():
    ex = r_explainer("randomForest(y ~ ., data, ntree = 10)", "regression", "mixed")
    with pytest.raises(r_bridge.RError, match="'area' holds 'moon'"):
        ex.predict(ex.X[:2].assign(area="moon"))
    with pytest.raises(ValueError, match="That row lacks 'size'"):
        ex.predict(ex.X[:2].assign(size=[1, np.nan]))


def test_r_still_warns_where_collinear_columns_leave_a_prediction_open():
    X = pd.DataFrame({"u": [0.0, 1, 2, 4], "twin": [0.0, 2, 4, 8]})
    with warnings.catch_warnings(action="error"):
        ex = xk.Explainer(r_bridge.fit("lm(y ~ ., data)", data=X.assign(y=X.u)), X)
    with pytest.warns(r_bridge.RWarning, match="rank-deficient"):
        xk.break_down(ex, X[:1])


def test_r_predicts_a_wide_model_matrix_in_parts():
    data = pd.DataFrame({"k": np.arange(900) % 300, "u": np.arange(900.0)})
    data = data.assign(y=data.k * 2 + data.u)
    model = r_bridge.fit("lm(y ~ factor(k) + u, data)", data=data)
    rows = data.sample(30_000, replace=True, random_state=0)  # 2^23 cells take 27,870
    np.testing.assert_allclose(model.predict(rows), rows.y, atol=1e-7)
