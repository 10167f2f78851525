"""Tabular LIME beside the lime package, at 5,000 samples and ten features.

Either side's summary of the data counts only for a first row. The lime package takes only numbers,
so it gets codes for labels, and a function that turns them back for a pipeline. The answers are
asserted equal by giving xaikit the samples that the lime package drew.
"""

from functools import partial

import numpy as np
import pandas as pd
from lime.lime_tabular import LimeTabularExplainer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xaikit as xk
from benchmarks import problems
from benchmarks.harness import Line, timed

MANY = 50


def cases(quick):
    """Name, model, data, and the least speed-up wanted."""

    def linear():
        return LogisticRegression(max_iter=500)

    def forest():
        return RandomForestClassifier(100, min_samples_leaf=3, random_state=0)

    X, y = load_breast_cancer(return_X_y=True)
    yield "logistic, 30 numbers", make_pipeline(StandardScaler(), linear()).fit(X, y), X, 5
    yield "forest, 30 numbers", forest().fit(X, y), X, 1
    for width in (10,) if quick else (10, 100):
        X = np.random.default_rng(0).normal(size=(5000, width))
        yield f"linear, {width} numbers", LinearRegression().fit(X, X @ np.arange(width)), X, 5
    X, y = load_iris(return_X_y=True)
    yield "logistic, 4 numbers, 3 classes", linear().fit(X, y), X, 5
    mixed = {"German": problems.german_credit(), "Adult": problems.adult(8000)}
    for name, (X, y) in list(mixed.items())[: 1 if quick else 2]:
        yield f"{name}, logistic pipeline", problems.pipeline(linear()).fit(X, y), X, 5
        yield f"{name}, forest pipeline", problems.pipeline(forest()).fit(X, y), X, 1


def coded(X):
    """The data as numbers, the positions of its labels, and the way back."""
    if isinstance(X, np.ndarray):
        return X, [], lambda codes: codes
    labels = {name: pd.factorize(X[name]) for name in X.select_dtypes(exclude="number")}
    codes = X.assign(**{name: found[0] for name, found in labels.items()}).to_numpy(float)

    def decode(codes):
        columns = dict(zip(X.columns, codes.T, strict=True))
        for name, (_, levels) in labels.items():
            columns[name] = levels[columns[name].astype(int)]
        return pd.DataFrame(columns)

    return codes, list(map(X.columns.get_loc, labels)), decode


def compare(job, model, X, target):
    ex, (codes, labels, decode) = xk.Explainer(model, X), coded(X)
    classifier = ex.task == "classification"
    mode = "classification" if classifier else "regression"
    make_peer = partial(
        LimeTabularExplainer, codes, mode, categorical_features=labels, random_state=0
    )
    peer = make_peer()
    outputs = [ex.classes.index(output) for output in ex.outputs] if classifier else [1]
    drawn = []

    def predict(samples):
        drawn[:] = [samples]
        return (model.predict_proba if classifier else model.predict)(decode(samples))

    def theirs(i):
        return peer.explain_instance(codes[i], predict, labels=outputs)

    found = theirs(0)
    replayed = xk.lime(ex, X[:1], draws=decode(drawn[0][1:])).coefficients[0]
    # Bins of whole numbers end on whole numbers here, and the lime package draws between them.
    tolerance = 0.02 * np.abs(replayed).max() if labels else 1e-9
    for k, output in enumerate(outputs):
        features, weights = zip(*found.local_exp[output][:5], strict=True)
        np.testing.assert_allclose(replayed[list(features), k], weights, atol=tolerance)

    xk.lime(ex, X[:1])
    slow, _ = timed(lambda: [theirs(i) for i in range(5)])
    singly, _ = timed(lambda: [xk.lime(ex, X[i : i + 1]) for i in range(5)])
    together, _ = timed(lambda: xk.lime(ex, X[:MANY]))
    yield Line(f"{job}: one row in a call", singly / 5, slow / 5, "lime", target)
    first, _ = timed(lambda: xk.lime(xk.Explainer(model, X), X[:1]))
    their_first, _ = timed(
        lambda: make_peer().explain_instance(codes[0], predict, labels=outputs), 0.2
    )
    yield Line(f"{job}: from the model to a first row", first, their_first, "lime", 1)
    yield Line(f"{job}: per row, {MANY} rows in a call", together / MANY, slow / 5, "lime", target)


def run(quick):
    for case in cases(quick):
        yield from compare(*case)
