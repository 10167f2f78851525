"""Data and brute-force references for the whole-model tests. The references use pandas alone."""

import numpy as np
import pandas as pd

import xaikit as xk
from tests.support import mixed_data, mixed_model


def explainer(n=60, model=mixed_model, **options):
    X = mixed_data(n)
    y = mixed_model(X) + np.random.default_rng(1).normal(0, 0.3, n)
    return xk.Explainer(model, X, y, **options)


def uniform(n, names="uvw", seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, len(names))), columns=list(names))


def with_values(X, **values):
    """`X` with these columns set, and its categories kept."""
    labelled = {name: X[name].dtype for name in values if X[name].dtype == "category"}
    return X.assign(**values).astype(labelled)


def profiles(predict, X, feature, values):
    """Rows × values, one prediction at a time."""
    return np.column_stack([predict(with_values(X, **{feature: value})) for value in values])


def coverage(estimates, errors, truth):
    """The share of 95% intervals that hold the truth."""
    return np.mean(np.abs(np.array(estimates) - truth) <= 1.96 * np.array(errors))
