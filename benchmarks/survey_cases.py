"""Every public method at its defaults, and tables of shapes that none was tuned on."""

import lightgbm
import numpy as np
import pandas as pd

import xaikit as xk

#: Rows, numeric columns, categorical columns, their levels, classes, and the share missing.
SHAPES = {
    "tiny": (60, 2, 1, 3, 2, 0),
    "wide": (1_000, 990, 10, 4, 2, 0),
    "long": (1_000_000, 8, 2, 6, 2, 0),
    "many categories": (20_000, 4, 4, 2_000, 2, 0),
    "many classes": (3_000, 8, 2, 5, 30, 0),
    "many missing": (20_000, 15, 5, 5, 2, 0.6),
}


def table(n_rows, n_numbers, n_labels, n_levels, n_classes, missing):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numbers))
    codes = rng.integers(0, n_levels, (n_labels, n_rows))
    score = numbers[:, 0] + numbers[:, 0] * numbers[:, 1] + codes[0] % 3 + rng.normal(size=n_rows)
    X = pd.DataFrame(numbers).add_prefix("number ")
    for j, own in enumerate(codes):
        X[f"label {j}"] = pd.Categorical.from_codes(own, [f"level {k}" for k in range(n_levels)])
    if missing:
        X = X.mask(rng.random(X.shape) < missing)
    return X, pd.Series(pd.qcut(score, n_classes, labels=False), name="class")


def fitted(X, y):
    trees = max(3, 100 // y.nunique())
    model = lightgbm.LGBMClassifier(n_estimators=trees, min_child_samples=5, n_jobs=1, verbose=-1)
    return model.fit(X[:20_000], y[:20_000])


def _other_class(ex, rows):
    if len(ex.outputs) == 1:
        return ex.classes[int(ex.predict(rows)[0] < 0.5)]
    return ex.classes[np.argsort(ex.predict(rows)[0])[-2]]


def _whole(function, **options):
    return lambda ex, rows: function(ex, **options)


SEEDED = {"random_state": 0}
METHODS = {
    "shapley": lambda ex, rows: xk.shapley(ex, rows, **SEEDED),
    "shapley, strumbelj": lambda ex, rows: xk.shapley(ex, rows, method="strumbelj", **SEEDED),
    "shapley, kernel": lambda ex, rows: xk.shapley(ex, rows, method="kernel", **SEEDED),
    "shapley_interactions": lambda ex, rows: xk.shapley_interactions(ex, rows, **SEEDED),
    "break_down": lambda ex, rows: xk.break_down(ex, rows, background=100, **SEEDED),
    "ceteris_paribus": xk.ceteris_paribus,
    "neighbors": xk.neighbors,
    "local_fidelity": lambda ex, rows: xk.local_fidelity(ex, rows, k=20),
    "lime": lambda ex, rows: xk.lime(ex, rows, **SEEDED),
    "counterfactual": lambda ex, rows: xk.counterfactual(
        ex, rows, target=_other_class(ex, rows), **SEEDED
    ),
    "partial_dependence": _whole(xk.partial_dependence, **SEEDED),
    "accumulated_effects": _whole(xk.accumulated_effects, **SEEDED),
    "observed_effects": _whole(xk.observed_effects, **SEEDED),
    "permutation_importance": _whole(xk.permutation_importance, **SEEDED),
    "interaction_strength": _whole(xk.interaction_strength, **SEEDED),
    "feature_associations": _whole(xk.feature_associations, **SEEDED),
    "surrogate_tree": _whole(xk.surrogate_tree, **SEEDED),
    "performance": _whole(xk.performance),
    "most_confused": _whole(xk.most_confused),
}
