"""Every route against enumeration, on generated data, models, Pipelines, groups and backgrounds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, SplineTransformer, StandardScaler

import xaikit as xk
from tests.core.columnwise import pipelines
from tests.trees import kernels
from tests.trees import models as m
from tests.trees.enumeration import assert_exact, assert_profiles

N = 150
#: From a depth to a regressor and a classifier.
LIBRARIES = {
    "forest": lambda d: [
        m.forest(cls, max_depth=2 * d)
        for cls in (sk.RandomForestRegressor, sk.ExtraTreesClassifier)
    ],
    "histogram": lambda d: [m.histogram(cls, max_depth=d) for cls in (m.HGB, m.HGBC)],
    "xgboost": lambda d: [m.xg(max_depth=d), m.xg(m.XGC, max_depth=d)],
    "lightgbm": lambda d: [m.light(num_leaves=2**d), m.light(m.LGC, num_leaves=2**d)],
    "catboost": lambda d: [m.cat(depth=d), m.cat(m.CBC, depth=d)],
}
COLUMNS = {
    "real": lambda rng: rng.normal(size=N) * 10.0 ** rng.integers(-3, 7),
    "ties": lambda rng: rng.normal(size=N).round(1),
    "single": lambda rng: rng.random(N).astype(np.float32),
    "count": lambda rng: rng.poisson(2, N),
    "flag": lambda rng: rng.random(N) < 0.3,
    "holes": lambda rng: np.where(rng.random(N) < 0.3, np.nan, rng.normal(size=N)),
    "constant": lambda rng: np.ones(N),
    "label": lambda rng: pd.Categorical(rng.choice(list("qwertyu"), N), list("qwertyu")),
}


def steps_for(X, encoding):
    labels = list(X.select_dtypes("category"))
    numbers = list(X.select_dtypes("number"))
    filled = SimpleImputer(add_indicator=True)
    coded = {
        "one-hot": (make_pipeline(filled, StandardScaler()), pipelines.hot()),
        "splines": (make_pipeline(SimpleImputer(), SplineTransformer(3, 1)), OrdinalEncoder()),
    }[encoding]
    return make_column_transformer(*zip(coded, (numbers, labels), strict=True))


@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=14)
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), max_size=6),
    depth=st.integers(1, 7),
    n_classes=st.sampled_from([0, 2, 3]),
    encoding=st.sampled_from([None, "one-hot", "splines"]),
    kernel=st.sampled_from(list(kernels.KERNELS)),
    seed=st.integers(0, 2**16),
)
def test_every_route_is_exact(library, kinds, depth, n_classes, encoding, kernel, seed):
    rng = np.random.default_rng(seed)
    if library in ("forest", "catboost") and not encoding:
        kinds = [kind for kind in kinds if kind != "label"]
    X = pd.DataFrame({f"{k}{j}": COLUMNS[k](rng) for j, k in enumerate(["real", *kinds])})
    ranks = np.column_stack([pd.factorize(X[name], sort=True)[0] for name in X]) + 1.0
    y = np.sin(4 * ranks / ranks.max(axis=0).clip(1)).cumprod(axis=1).sum(axis=1)
    y += 0.2 * rng.normal(size=N)
    model = LIBRARIES[library](depth)[bool(n_classes)]
    model = make_pipeline(steps_for(X, encoding), model) if encoding else model
    model.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y)
    ex = xk.Explainer(model, X, scale="link" if n_classes and library != "forest" else "response")

    rows, background = (X.sample(rng.choice([1, 3, 9, 17]), random_state=rng) for _ in range(2))
    weights = rng.random(len(background)) if rng.random() < 0.5 else None
    joined = [name for name in X if rng.random() < 0.3]
    groups = {"joined": joined} if joined else None
    with kernels.only(kernel):
        assert_exact(ex, rows, background, weights, groups=groups)
    assert_exact(ex, rows, groups=groups)
    assert_profiles(xk.Explainer(model, X), rows, grid=9)


FINALS = [lambda: m.forest(sk.RandomForestRegressor, max_depth=7), m.xg, m.light]


@pytest.mark.parametrize(("k", "steps"), list(enumerate(pipelines.STEPS)))
def test_every_kind_of_step_is_explained_in_the_users_columns(k, steps):
    model, X = pipelines.fitted(steps, FINALS[k % len(FINALS)]())
    ex = xk.Explainer(model, X)
    assert xk.shapley(ex, X[:1]).features == tuple(X)
    assert_exact(ex, X[:9], X[30:36])
    assert_exact(ex, X[:3], groups={"where": ["area", "size"]})
    assert_profiles(ex, X[:3], grid=7)
