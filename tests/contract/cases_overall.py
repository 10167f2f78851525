from dataclasses import replace

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit

import xaikit as xk
from tests.contract.method import Method


def whole(name, function, seeded=True, parallel=True, **fixed):
    def call(ex, rows, **options):
        return function(ex, **fixed | options)

    return Method(name, call, seeded=seeded, parallel=parallel, per_row=False)


def on_a_pair(function):
    def call(ex, **options):
        first, second = (xk.Evaluator(ex).schema.names * 2)[:2]
        return function(ex, features=[(first, second), second], **options)

    return call


def straight_line(X, y):
    """Least squares on the first column, for any container and any number of targets."""

    def first(table):
        return np.asarray(table.toarray() if issparse(table) else table)[:, 0].astype(float)

    def design(table):
        return np.vander(first(table) / (np.abs(first(X)).max() or 1), 2)

    coefficients = np.linalg.lstsq(design(X), np.asarray(y, float))[0]
    return lambda table: design(table) @ coefficients


def refitting(function):
    def call(ex, **options):
        xk.Evaluator(ex)
        return function(ex, train=(ex.X, ex.y), fit=straight_line, **options)

    return call


def confused(ex, **options):
    """The suite's model predicts numbers, so read it as the log-odds of a large one."""
    xk.Evaluator(ex)
    y = np.where(ex.y.iloc[:, 0] > ex.y.iloc[:, 0].median(), "prediction", "small")
    X = ex.schema.decode(ex.data.values)
    classifier = xk.Explainer(
        lambda d: expit(np.asarray(ex.predict(d), float) - 2),
        X,
        y,
        classes=["small", "prediction"],
        label=ex.label,
        batch_size=ex.batch_size,
    )
    classifier.fingerprint = ex.fingerprint
    return xk.most_confused(classifier, n=2, **options)


METHODS = [
    whole("partial_dependence", xk.partial_dependence, grid=5, max_rows=12),
    whole("partial_dependence-pair", on_a_pair(xk.partial_dependence), grid=4, center=True),
    whole("accumulated_effects", xk.accumulated_effects, grid=3, max_rows=20),
    whole("accumulated_effects-pair", on_a_pair(xk.accumulated_effects), grid=4),
    whole("accumulated_effects-kernel", xk.accumulated_effects, grid=4, method="kernel"),
    whole("observed_effects", xk.observed_effects, parallel=False, grid=4),
    whole("permutation_importance", xk.permutation_importance, repeats=3, max_rows=30),
    whole("interaction_strength", xk.interaction_strength, max_rows=10),
    whole("drop_column_importance", refitting(xk.drop_column_importance)),
    whole("influential_rows", refitting(xk.influential_rows), candidates=4, max_rows=20),
    whole("feature_associations", xk.feature_associations, parallel=False, max_rows=30),
    whole("surrogate_tree", xk.surrogate_tree, parallel=False, max_depth=2),
    whole("performance", xk.performance, seeded=False, parallel=False),
    replace(whole("most_confused", confused, seeded=False, parallel=False), several_outputs=False),
]
