"""Tree models for the benchmarks, and each peer's way from a fitted model to its values."""

import contextlib
import io
import warnings

import numpy as np
import pandas as pd

N_TRAIN = 10_000


def data(n_features, n_rows=N_TRAIN, seed=0):
    """Correlated columns, some of them counts, and a noisy target with many interactions."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(n_features)
    X = rng.normal(size=(n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))
    X[:, 3::4] = np.rint(2 * np.abs(X[:, 3::4]))
    weight = fixed.normal(size=n_features) / np.sqrt(np.arange(1, n_features + 1))
    y = np.sin(X) @ weight + (X * np.tanh(X[:, fixed.permutation(n_features)])) @ weight
    X = pd.DataFrame(X.astype(np.float32).astype(float)).add_prefix("x")
    return X, y + 0.3 * rng.normal(size=n_rows)


def xgboost(depth, n_trees):
    from xgboost import XGBRegressor

    return XGBRegressor(n_estimators=n_trees, max_depth=depth, learning_rate=0.1, max_bin=64)


def lightgbm(depth, n_trees):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_estimators=n_trees, max_depth=depth, num_leaves=63, verbose=-1, n_jobs=1)


def catboost(depth, n_trees):
    from catboost import CatBoostRegressor

    options = {"verbose": 0, "allow_writing_files": False, "border_count": 64, "thread_count": 1}
    return CatBoostRegressor(iterations=n_trees, depth=depth, learning_rate=0.1, **options)


def forest(depth, n_trees):
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(n_trees, max_depth=depth, max_features=0.33, random_state=0)


#: By name: the library, the depth (None for fully grown), trees and features.
MODELS = {
    "XGBoost, depth 4, 10 features": (xgboost, 4, 100, 10),
    "XGBoost, depth 6, 30 features": (xgboost, 6, 100, 30),
    "CatBoost, depth 6, 30 features": (catboost, 6, 100, 30),
    "LightGBM, depth 8, 50 features": (lightgbm, 8, 50, 50),
    "XGBoost, depth 10, 200 features": (xgboost, 10, 20, 200),
    "Full forest, 20 features": (forest, None, 4, 20),
}


def fit(name):
    make, depth, n_trees, n_features = MODELS[name]
    return make(depth, n_trees).fit(*data(n_features))


# A peer takes the model, rows, a background or None, the order (1 or 2) and a number of threads.
# It returns rows × features, or rows × features × features, or None for a job that it cannot do.
# It may return a function that makes this array, so that the conversion is not timed.


def own(model, rows, background, order, threads):
    library = type(model).__module__.partition(".")[0]
    if background is not None and library != "catboost":
        return None
    if library == "xgboost":
        from xgboost import DMatrix

        booster = model.get_booster()
        booster.set_param("nthread", threads)
        matrix = DMatrix(rows, nthread=threads)
        values = booster.predict(matrix, pred_contribs=order == 1, pred_interactions=order == 2)
    elif library == "lightgbm" and order == 1:
        values = model.booster_.predict(rows, pred_contrib=True, num_threads=threads)
    elif library == "catboost" and (background is None or order == 1):
        from catboost import Pool

        def pool(table):  # with a background it asks for labels, which it does not use
            return Pool(table, np.arange(len(table)), thread_count=threads)

        values = model.get_feature_importance(
            pool(rows),
            type="ShapValues" if order == 1 else "ShapInteractionValues",
            reference_data=None if background is None else pool(background),
            thread_count=threads,
        )
    else:
        return None
    return values[:, :-1] if order == 1 else values[:, :-1, :-1]


def shap(model, rows, background, order, threads):
    from shap import TreeExplainer, maskers

    if background is None:
        explainer = TreeExplainer(model)
    elif order == 1:
        explainer = TreeExplainer(model, maskers.Independent(background, len(background)))
    else:
        return None
    if order == 2:
        return explainer.shap_interaction_values(rows)
    return explainer.shap_values(rows, check_additivity=False)


def shapiq(model, rows, background, order, threads):
    """Its own kernels: left to choose, it passes large jobs to Woodelf, which is timed apart."""
    from shapiq import TreeExplainer

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        explainer = TreeExplainer(
            model,
            mode="pathdependent" if background is None else "interventional",
            reference_dataset=None if background is None else background.to_numpy(),
            max_order=order,
            index="SV" if order == 1 else "SII",
            backend="shapiq",
        )
        found = explainer.explain_X(rows.to_numpy())
    return lambda: _from_shapiq(found, order)


def _from_shapiq(found, order):
    singles = np.array([values.get_n_order_values(1) for values in found])
    if order == 1:
        return singles
    pairs = np.array([values.get_n_order_values(2) for values in found]) / 2
    diagonal = np.arange(singles.shape[1])
    pairs[:, diagonal, diagonal] = singles - pairs.sum(axis=2)
    return pairs


def woodelf(model, rows, background, order, threads):
    from woodelf import WoodelfExplainer

    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(io.StringIO()):
        explainer = WoodelfExplainer(model, background)
        explain = explainer.shap_values if order == 1 else explainer.shap_interaction_values
        return explain(rows, verbose=False)


#: The peers that explain row after row, so that their time is a line in the number of rows.
ROW_BY_ROW = {"its library": own, "shap": shap, "shapiq": shapiq}
