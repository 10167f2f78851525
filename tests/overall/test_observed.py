import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from tests.overall.problems import explainer, uniform
from tests.support import mixed_model


@pytest.mark.parametrize("feature", ["size", "area", "rooms", ("area", "lift")])
@pytest.mark.parametrize("n", [201, 5001])
def test_means_counts_and_errors_equal_a_groupby(feature, n):
    ex = explainer(n)
    table = ex.X.assign(y=ex.y.iloc[:, 0].to_numpy(), p=mixed_model(ex.X))
    by = pd.qcut(table["size"], 10) if feature == "size" else list(np.atleast_1d(feature))
    groups = table.assign(gap=table.y - table.p).groupby(by, observed=True)
    found = xk.observed_effects(ex, features=feature).to_frame()
    assert found["count"].tolist() == groups.size().tolist()
    assert_allclose(found[["effect", "observed", "residual"]], groups[["p", "y", "gap"]].mean())
    errors = found[["stderr", "observed_stderr", "residual_stderr"]]
    assert_allclose(errors, groups[["p", "y", "gap"]].sem())


def test_missing_values_have_a_bin_and_weights_count():
    X = pd.DataFrame({"u": [1.0, 2.0, 5.0, np.nan, np.nan]})
    y, weights = [1.0, 5.0, 2.5, 7.0, 9.0], [3, 1, 1, 1, 3]
    ex = xk.Explainer(lambda d: d.u.fillna(0), X, y, sample_weight=weights)
    found = xk.observed_effects(ex, grid={"u": [0, 3, 4, 6]}).to_frame()
    assert found.observed.tolist() == [2.0, 2.5, 8.5]
    assert found.high.tolist()[:2] == [2.0, 5.0]
    assert pd.isna(found.value[2])


def test_a_class_is_observed_as_its_share():
    X = uniform(4).assign(kind=list("aabb"))
    ex = xk.Explainer(lambda d: d.u, X, ["no", "yes", "yes", "yes"])
    assert xk.observed_effects(ex, features="kind").to_frame().observed.tolist() == [0.5, 1.0]
