"""Data and models that several benchmarks use."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaikit as xk


def pipeline(estimator):
    """The usual way to put an estimator on mixed data: impute, scale and one-hot encode."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (labels, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, estimator)


def adult(n_rows=None):
    """Census records with missing labels spelt out, which every peer can take; y is 0 or 1."""
    X, y = xk.datasets.adult()
    return X.fillna("unknown")[:n_rows], (y != y.iloc[0]).astype(int)[:n_rows]


def german_credit():
    X, y = xk.datasets.german_credit()
    return X, (y == "bad").astype(int)
