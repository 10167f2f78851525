import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import xaikit as xk
from tests.overall.problems import uniform


def associations(X):
    return xk.feature_associations(xk.Explainer(lambda d: np.zeros(len(d)), X))


def test_each_kind_of_pair_has_its_textbook_measure():
    n, X = 300, uniform(300)
    X = X.assign(
        v=(X.v - X.u).round(1),
        a=pd.cut(X.u + X.w, 3, labels=list("abc")),
        b=pd.cut(X.w, 4, labels=list("abcd")),
    )
    matrix = associations(X).matrix
    assert matrix.u["v"] == pytest.approx(-stats.spearmanr(X.u, X.v).statistic)
    f = stats.f_oneway(*(ranks for _, ranks in X.u.rank().groupby(X.a, observed=True))).statistic
    assert matrix.u["a"] == pytest.approx(np.sqrt((f - 1) / (f + (n - 3) / 2)))  # Kelley's ε
    phi2 = stats.chi2_contingency(pd.crosstab(X.a, X.b)).statistic / n - 6 / (n - 1)
    assert matrix.a["b"] == pytest.approx(np.sqrt(phi2 / (2 - 4 / (n - 1))))  # Bergsma's V


def test_identifiers_constants_and_empty_columns_match_nothing():
    X = uniform(50, "u").assign(name=[f"n{i}" for i in range(50)], one=1, gone=np.nan, same="a")
    assert (associations(X).to_frame().association == 0).all()


def test_suggested_groups_are_what_importance_takes():
    X = uniform(200).assign(twin=lambda d: np.exp(d.u), side=lambda d: d.u > 0.5)
    groups = associations(X).groups()
    assert groups == {"u + twin + side": ["u", "twin", "side"]}
    found = xk.permutation_importance(xk.Explainer(lambda d: d.u, X, X.u), groups=groups)
    assert found.to_frame().feature[0] == "u + twin + side"


def test_each_pair_is_ranked_over_the_rows_that_have_both():
    X = uniform(200).assign(twin=lambda d: d.u**3, v=lambda d: (d.u + d.v).round(1))
    X = X.assign(twin=X.twin.mask(X.u.between(0.1, 0.7)), v=X.v.mask(X.w > 0.6))
    assert_allclose(associations(X).matrix, X.corr("spearman").abs(), atol=1e-12)


def test_weights_count_as_repeated_rows_between_numbers():
    X, times = uniform(60), np.arange(60) % 4
    X = X.assign(v=(X.u + X.v).mask(X.w > 0.8))
    found = xk.feature_associations(xk.Explainer(lambda d: d.u, X, sample_weight=times))
    assert_allclose(found.matrix, X.loc[X.index.repeat(times)].corr("spearman").abs(), atol=1e-12)
