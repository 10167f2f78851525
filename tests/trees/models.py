"""Small tree models of every library and kind, with the data that they were fitted on."""

import functools
import inspect
import warnings
from dataclasses import dataclass
from typing import Any

import catboost as cb
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble as sk
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import xaikit as xk

N = 240
CATEGORICAL_FORESTS = (
    "categorical_features" in inspect.signature(sk.RandomForestRegressor).parameters
)


def table(kind):
    """Five columns. `holes` adds missing values, and `labels` makes two columns categories."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=N),
            "b": rng.normal(size=N).round(1) * (rng.random(N) < 0.7),
            "c": rng.integers(0, 40, N),
            "d": rng.integers(0, 4, N),
            "e": rng.random(N),
        }
    )
    signal = X.a * (X.d % 2) + 2 * (X.c % 3 == 0) * X.e + np.abs(X.b) + (X.b == 0) + X.d / 2
    if "holes" in kind:
        X.loc[::6, "a"] = np.nan
        signal[::6] += 2
    if "labels" in kind:
        # Neither in sorted order nor all ASCII.
        names = [f"{'zéa'[k % 3]}{k}-{k * k}" for k in range(40)]
        X["c"] = pd.Categorical.from_codes(X.c, names)
        X["d"] = pd.Categorical.from_codes(X.d, [7, 3, 50, 11])
    if "labels" in kind and "holes" in kind:
        X.loc[1::7, "c"] = np.nan
    return (X.to_numpy(float) if "array" in kind else X), signal.to_numpy()


TARGETS = {
    "real": lambda s: s + 10,
    "positive": lambda s: np.exp(s / 3),
    "share": lambda s: 1 / (1 + np.exp(2 - s)),
    "binary": lambda s: (s > np.median(s)).astype(int),
    "classes": lambda s: np.digitize(s, np.quantile(s, [0.3, 0.7])),
    "reals": lambda s: np.c_[s, np.sin(s)],
    "labels": lambda s: np.c_[s > 2, np.sin(s) > 0.5].astype(int),
    "mixed": lambda s: np.c_[s > 2, np.digitize(s, [1.5, 3])],
}


@dataclass(frozen=True)
class Case:
    #: An estimator, or a function of X and y that returns a fitted model.
    model: Any
    target: str = "real"
    kind: str = ""
    #: Whether the prediction is a link applied to the sum of trees.
    linked: bool = False


def forest(cls, **options):
    return cls(n_estimators=4, random_state=0, **options)


def boosting(cls, **options):
    return cls(n_estimators=6, random_state=0, **options)


def histogram(cls, **options):
    return cls(max_iter=6, min_samples_leaf=4, learning_rate=0.3, random_state=0, **options)


def xg(cls=xgb.XGBRegressor, **options):
    return cls(
        **{"n_estimators": 6, "max_depth": 4, "n_jobs": 1, "enable_categorical": True} | options
    )


LIGHT = {
    "verbose": -1,
    "n_jobs": 1,
    "min_child_samples": 4,
    "min_data_per_group": 4,
    "cat_smooth": 1,
}


def light(cls=lgb.LGBMRegressor, **options):
    return cls(**{"n_estimators": 6, "num_leaves": 12, "learning_rate": 0.3, **LIGHT} | options)


CAT = {"iterations": 6, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
ONE_HOT = {"cat_features": ["c", "d"], "one_hot_max_size": 50}


def cat(cls=cb.CatBoostRegressor, **options):
    return cls(**CAT | options)


def stopped(model, **options):
    """Fitted with a validation set that soon stops improving."""
    noise = np.random.default_rng(1).normal(size=60)
    return lambda X, y: model.fit(
        X, y, eval_set=[(X[:60], (y[:60] + y.mean()) / 2 + noise)], **options
    )


def bare_xgboost(**options):
    return lambda X, y: xgb.train(
        {"max_depth": 4, "nthread": 1, **options}, xgb.DMatrix(X, y, enable_categorical=True), 5
    )


def bare_lightgbm(categorical="auto", **options):
    return lambda X, y: lgb.train(
        LIGHT | options, lgb.Dataset(X, y, categorical_feature=categorical), 5
    )


GB, GBC = sk.GradientBoostingRegressor, sk.GradientBoostingClassifier
HGB, HGBC = sk.HistGradientBoostingRegressor, sk.HistGradientBoostingClassifier
XGC, LGC, CBC = xgb.XGBClassifier, lgb.LGBMClassifier, cb.CatBoostClassifier
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1, "n_estimators": 5}

CASES = {
    "tree": Case(DecisionTreeRegressor(random_state=0), kind="holes"),
    "tree-classes": Case(DecisionTreeClassifier(random_state=0), "classes", "array"),
    "tree-one-leaf": Case(DecisionTreeRegressor(min_samples_split=N + 1)),
    "extra-tree": Case(ExtraTreeRegressor(random_state=0), "reals"),
    "forest": Case(forest(sk.RandomForestRegressor), kind="holes"),
    "forest-binary": Case(forest(sk.RandomForestClassifier, class_weight={0: 1, 1: 3}), "binary"),
    "forest-classes": Case(forest(sk.RandomForestClassifier), "classes"),
    "forest-targets": Case(forest(sk.RandomForestClassifier), "mixed"),
    "extra-trees": Case(forest(sk.ExtraTreesRegressor), kind="holes array"),
    "gb": Case(boosting(GB, loss="huber")),
    "gb-zero": Case(boosting(GB, init="zero", max_leaf_nodes=7)),
    "gb-stopped": Case(GB(n_iter_no_change=1, tol=0.05, random_state=0)),
    "gb-binary": Case(boosting(GBC), "binary", linked=True),
    "gb-exponential": Case(boosting(GBC, loss="exponential"), "binary", linked=True),
    "gb-classes": Case(boosting(GBC), "classes", linked=True),
    "hgb": Case(histogram(HGB), kind="holes"),
    "hgb-labels": Case(histogram(HGB), kind="holes labels"),
    "hgb-codes": Case(histogram(HGB, categorical_features=[2, 3]), kind="array"),
    "hgb-poisson": Case(histogram(HGB, loss="poisson"), "positive", linked=True),
    "hgb-binary": Case(histogram(HGBC), "binary", "labels", linked=True),
    "hgb-classes": Case(histogram(HGBC), "classes", linked=True),
    "xgb": Case(xg(), kind="holes"),
    "xgb-labels": Case(xg(), kind="holes labels"),
    "xgb-one-hot": Case(xg(max_cat_to_onehot=50), kind="labels"),
    "xgb-pruned": Case(xg(tree_method="exact", gamma=3, enable_categorical=False), kind="array"),
    "xgb-marker": Case(xg(missing=0.0), kind="holes array"),
    "xgb-dropout": Case(xg(booster="dart", rate_drop=0.5, one_drop=1)),
    "xgb-stopped": Case(stopped(xg(n_estimators=40, early_stopping_rounds=3), verbose=False)),
    "xgb-forest": Case(xg(n_estimators=2, num_parallel_tree=3, subsample=0.7)),
    "xgb-targets": Case(xg(), "reals"),
    "xgb-vectors": Case(xg(multi_strategy="multi_output_tree"), "reals"),
    "xgb-quantiles": Case(xg(objective="reg:quantileerror", quantile_alpha=[0.2, 0.8])),
    "xgb-binary": Case(xg(XGC), "binary", linked=True),
    "xgb-hinge": Case(xg(objective="binary:hinge"), "binary", linked=True),
    "xgb-classes": Case(xg(XGC), "classes", "labels", linked=True),
    "xgb-multilabel": Case(xg(XGC), "labels", linked=True),
    "xgb-share": Case(xg(objective="reg:logistic"), "share", linked=True),
    "xgb-poisson": Case(xg(objective="count:poisson"), "positive", linked=True),
    "xgb-gamma": Case(xg(objective="reg:gamma"), "positive", linked=True),
    "xgb-tweedie": Case(xg(objective="reg:tweedie"), "positive", linked=True),
    "xgb-cox": Case(xg(objective="survival:cox"), "positive", linked=True),
    "xgb-bare": Case(bare_xgboost(), kind="labels"),
    "xgb-bare-binary": Case(bare_xgboost(objective="binary:logistic"), "binary", linked=True),
    "lgb": Case(light(), kind="holes"),
    "lgb-labels": Case(light(), kind="holes labels"),
    "lgb-zero": Case(light(zero_as_missing=True), kind="holes"),
    "lgb-forest": Case(light(**BAGGED)),
    "lgb-forest-binary": Case(light(LGC, **BAGGED), "binary", linked=True),
    "lgb-dropout": Case(light(boosting_type="dart", drop_rate=0.5)),
    "lgb-one-leaf": Case(light(min_child_samples=N)),
    "lgb-stopped": Case(stopped(light(n_estimators=40, early_stopping_rounds=3))),
    "lgb-sqrt": Case(light(reg_sqrt=True), linked=True),
    "lgb-poisson": Case(light(objective="poisson"), "positive", linked=True),
    "lgb-entropy": Case(light(objective="cross_entropy"), "share", linked=True),
    "lgb-lambda": Case(light(objective="cross_entropy_lambda"), "share", linked=True),
    "lgb-sigmoid": Case(light(LGC, sigmoid=2), "binary", linked=True),
    "lgb-classes": Case(light(LGC), "classes", "labels", linked=True),
    "lgb-one-vs-all": Case(light(LGC, objective="multiclassova"), "classes", linked=True),
    "lgb-bare": Case(bare_lightgbm([2, 3]), kind="holes array"),
    "lgb-bare-binary": Case(bare_lightgbm(objective="binary"), "binary", linked=True),
    "cat": Case(cat(), kind="holes"),
    "cat-nan-last": Case(cat(nan_mode="Max"), kind="holes array"),
    "cat-labels": Case(cat(**ONE_HOT), kind="labels"),
    "cat-codes": Case(cat(**ONE_HOT)),
    "cat-depthwise": Case(cat(grow_policy="Depthwise", **ONE_HOT), kind="labels"),
    "cat-lossguide": Case(cat(CBC, grow_policy="Lossguide"), "classes", linked=True),
    "cat-stopped": Case(stopped(cat(iterations=40, learning_rate=0.5, early_stopping_rounds=2))),
    "cat-targets": Case(cat(loss_function="MultiRMSE"), "reals"),
    "cat-variance": Case(cat(loss_function="RMSEWithUncertainty"), linked=True),
    "cat-quantiles": Case(
        cat(loss_function="MultiQuantile:alpha=0.1,0.9", grow_policy="Depthwise")
    ),
    "cat-sum": Case(lambda X, y: cb.sum_models([cat(depth=d).fit(X, y) for d in (2, 5)], [1, 2])),
    "cat-poisson": Case(cat(loss_function="Poisson"), "positive", linked=True),
    "cat-binary": Case(cat(CBC), "binary", linked=True),
    "cat-classes": Case(cat(CBC), "classes", linked=True),
    "cat-one-vs-all": Case(cat(CBC, loss_function="MultiClassOneVsAll"), "classes", linked=True),
    "cat-bare": Case(cb.CatBoost(CAT | {"loss_function": "Logloss"}), "binary", linked=True),
}
if CATEGORICAL_FORESTS:
    BY_DTYPE = {"categorical_features": "from_dtype"}
    CASES |= {
        "tree-labels": Case(DecisionTreeRegressor(**BY_DTYPE), kind="holes labels"),
        "forest-labels": Case(forest(sk.RandomForestRegressor, **BY_DTYPE), kind="holes labels"),
        "extra-labels": Case(forest(sk.ExtraTreesClassifier, **BY_DTYPE), "classes", "labels"),
    }

each_model = pytest.mark.parametrize("name", CASES)


@functools.cache
def fitted(name):
    """The model, and its data."""
    case = CASES[name]
    X, signal = table(case.kind)
    y = TARGETS[case.target](signal)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not hasattr(case.model, "fit"):
            return case.model(X, y), X
        case.model.fit(X, y)
    return case.model, X


def explainer(name, additive=False, **options):
    """With `additive`, on the scale where the model is a sum of trees."""
    scale = "link" if additive and CASES[name].linked else "response"
    return xk.Explainer(*fitted(name), scale=scale, **options)


def close(ours, theirs, ex):
    """Equal to the model's own precision."""
    size = max(1, np.abs(ex.probes).max())
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=max(30 * ex.precision, 1e-11) * size)
