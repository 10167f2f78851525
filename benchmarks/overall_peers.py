"""Effects and importance from the peers, on the same rows, grids and bins as ours."""

import dalex
import effector
import numpy as np
import pandas as pd
from sklearn import inspection
from woodelf.pdp import woodelf_fast_pdp


def response(model):
    """The explained output as a function of a table."""
    if hasattr(model, "predict_proba"):
        return lambda table: model.predict_proba(table)[:, 1]
    return model.predict


def labels_of(X):
    return list(X.select_dtypes(exclude="number"))


def sklearn_dependence(model, X, grids):
    def mean(name):
        found = inspection.partial_dependence(
            model,
            X,
            [name],
            custom_values={name: grids[name]},
            categorical_features=labels_of(X) or None,
            kind="both",
            method="brute",
        )
        return found["average"].ravel()

    return np.concatenate([mean(name) for name in grids])


def dalex_dependence(model, X, grids):
    """The profiles alone: ``model_profile`` computes these and then takes longer to average."""
    found = _dalex(model, X).predict_profile(
        X, variable_splits=grids, variable_splits_with_obs=False, verbose=False
    )
    curves = found.result.groupby("_vname_")._yhat_
    return np.concatenate(
        [curves.get_group(name).to_numpy().reshape(len(X), -1).mean(axis=0) for name in grids]
    )


def effector_dependence(model, X, grids):
    data, predict, schema, code = _for_effector(model, X)
    found = effector.PDP(data, predict, nof_instances="all", schema=schema)
    return np.concatenate(
        [found.eval(name, code(name, grid), centering=False) for name, grid in grids.items()]
    )


def woodelf_dependence(model, X, grids, high_depth):
    """Means only: Woodelf has no ICE curves."""
    size = max(map(len, grids.values()))
    points = pd.DataFrame({name: np.resize(grid, size) for name, grid in grids.items()})
    found = woodelf_fast_pdp(
        model, points, X, centered=False, use_woodelfhd=high_depth, verbose=False
    )
    flat = np.full(size, model.predict(X).mean()) if len(found) < len(grids) else None
    return np.concatenate([found.get(name, flat)[: len(grid)] for name, grid in grids.items()])


def sklearn_importance(model, X, y, repeats):
    scoring = "roc_auc" if hasattr(model, "predict_proba") else "neg_root_mean_squared_error"
    return inspection.permutation_importance(
        model, X, y, scoring=scoring, n_repeats=repeats, random_state=0
    ).importances_mean


def dalex_importance(model, X, y, repeats):
    found = _dalex(model, X, y).model_parts(N=None, B=repeats, type="difference")
    return found.result.set_index("variable").dropout_loss[list(X)].to_numpy()


def effector_accumulated(model, X, edges):
    """Effects at the edges of equally wide bins, from zero at the first."""
    data, predict, schema, _ = _for_effector(model, X)
    found = effector.ALE(data, predict, nof_instances="all", schema=schema)
    for name, own in edges.items():
        bins = effector.axis_partitioning.Fixed(len(own) - 1, min_points_per_bin=0)
        found.fit(name, centering=False, binning_method=bins)
    return np.concatenate([found.eval(name, own, centering=False) for name, own in edges.items()])


def _dalex(model, X, y=None):
    predict = response(model)
    return dalex.Explainer(
        model, X, y, predict_function=lambda _, d: predict(d), precalculate=False, verbose=False
    )


def _for_effector(model, X):
    """effector takes numbers only, so labels travel as codes."""
    levels = {name: pd.Index(X[name].unique()) for name in labels_of(X)}
    predict = response(model)

    def code(name, values):
        return np.asarray(levels[name].get_indexer(values) if name in levels else values, float)

    def from_codes(codes):
        table = pd.DataFrame(codes, columns=X.columns, copy=False)
        return predict(table.assign(**{n: levels[n][table[n].astype(int)] for n in levels}))

    kinds = ["nominal" if name in levels else "continuous" for name in X]
    schema = {"feature_names": list(X), "feature_types": kinds}
    return np.column_stack([code(name, X[name]) for name in X]), from_codes, schema, code
