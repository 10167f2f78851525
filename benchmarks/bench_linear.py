"""The linear closed form beside shap's LinearExplainer, and the gain from transforming once.

Every time runs from the fitted model to the result, so ours includes making the Explainer.
"""

from collections.abc import Iterator

import numpy as np
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

import xaikit as xk
from benchmarks.harness import Line, peak_megabytes, timed
from benchmarks.problems import adult, pipeline


def run(quick: bool) -> Iterator[Line]:
    rng = np.random.default_rng(0)
    sizes = [(1, 100, 10), (1_000, 1_000, 30), (100_000, 1_000, 100), (100, 20_000, 345)]
    for n_rows, n_background, n_features in sizes[: 2 if quick else None]:
        table = rng.normal(size=(max(n_rows, n_background), n_features))
        model = Ridge().fit(table[:1000], rng.normal(size=len(table[:1000])))
        yield _closed_form(f"ridge, {n_features} features", model, table, n_rows, n_background)

    X, y = adult(5_000 if quick else None)
    logistic = pipeline(LogisticRegression(max_iter=1000)).fit(X[:5000], y[:5000])
    for n_rows, n_background in [(1, 100), (100, len(X)), (len(X), len(X))]:
        yield _closed_form("logistic Pipeline on Adult", logistic, X, n_rows, n_background)

    forest = RandomForestClassifier(10 if quick else 100, max_depth=12, random_state=0)
    models = {"logistic": logistic, "forest": pipeline(forest).fit(X[:5000], y[:5000])}
    for name, model in models.items():
        for n_rows in (1_000, 20_000) if quick else (1_000, 20_000, 500_000):
            yield _transforming_once(name, model, X[:1000], n_rows)

    if not quick:
        table = rng.normal(size=(20_000, 345))
        ex = xk.Explainer(Ridge().fit(table[:1000], table[:1000, 0]), table)
        peak = peak_megabytes(lambda: xk.shapley(ex, table[:100], method="linear"))
        job = "Linear Shapley, memory with 20,000 background rows × 345"
        yield Line(job, peak, 1024, "limit", 1, "MB")


def _closed_form(name, model, table, n_rows, n_background) -> Line:
    rows, background = table[:n_rows], table[:n_background]

    def ours():
        ex = xk.Explainer(model, background, scale="link")
        return xk.shapley(ex, rows, method="linear").contributions.to_numpy()

    def theirs():
        if not hasattr(model, "steps"):
            return _shap(model, rows, background)
        # shap takes no Pipeline: transform first, and add up each column's one-hot values after.
        steps = model[0]
        values = _shap(model[-1], steps.transform(rows), steps.transform(background))
        (_, _, numbers), (_, encoder, labels) = steps.transformers_
        widths = [1] * len(numbers) + [len(levels) for levels in encoder.categories_]
        by_column = np.add.reduceat(values, np.cumsum([0, *widths[:-1]]), axis=1)
        return by_column[:, [[*numbers, *labels].index(column) for column in table]]

    ours(), theirs()
    (our_time, ours_), (their_time, theirs_) = timed(ours), timed(theirs)
    np.testing.assert_allclose(ours_, theirs_, atol=1e-9)
    job = f"Linear Shapley, {name}, {n_rows:,} rows against {n_background:,}"
    return Line(job, our_time, their_time, "shap")


def _shap(model, rows, background):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    return shap.LinearExplainer(model, masker).shap_values(rows)


def _transforming_once(name, model, X, n_rows) -> Line:
    """Rows whose cells are drawn from the data, as most methods make them."""
    values = xk.Explainer(model, X).data.values
    at = np.random.default_rng(0).integers(0, len(X), (n_rows, X.shape[1]))
    altered = np.take_along_axis(values, at, axis=0)

    def predict(how):
        return xk.Evaluator(xk.Explainer(how, X)).predict(altered)[:, -1]

    predict(model)
    our_time, ours = timed(lambda: predict(model))
    their_time, theirs = timed(lambda: predict(model.predict_proba))
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    job = f"Transforming once, {name} Pipeline on Adult, {n_rows:,} altered rows"
    return Line(job, our_time, their_time, "the Pipeline as a function")
