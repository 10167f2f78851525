"""The report on Adult, beside the same sections from dalex, shap and lime."""

import warnings
from functools import partial

import dalex
import numpy as np
import pandas as pd
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn.ensemble import RandomForestClassifier

import xaikit as xk
from benchmarks.harness import Line, timed
from benchmarks.problems import adult, pipeline


def ours(model, X, y, rows):
    made = xk.report(xk.Explainer(model, X, y), rows, r=False, random_state=0)
    assert list(made.skipped) == ["r"], made
    return made


def theirs(model, X, y, rows):
    """The numbers alone, with no page.

    Where the peers cannot match the report, they do less: they have no H statistic, fidelity test
    or counterfactual; their accumulated profiles use a tenth of the rows; and shap explains the
    one-hot columns against its 100 background rows.
    """
    explainer = dalex.Explainer(model, X, y, verbose=False)
    quiet = {"verbose": False, "random_state": 0}
    auc = explainer.model_performance().result.auc.item()
    explainer.model_parts(N=min(len(X), 2000), B=10, random_state=0)
    for kind in ("partial", "accumulated"):
        explainer.model_profile(kind, N=1000, **quiet)
    explainer.model_profile(variable_type="categorical", N=1000, **quiet)

    encode, forest = model[:-1].transform, model[-1]
    shap.TreeExplainer(forest, encode(X[:100])).shap_values(encode(rows), check_additivity=False)
    profiles = explainer.predict_profile(rows, verbose=False).result
    sample = dalex.Explainer(model, X[:2000], y[:2000], verbose=False)
    labels = [j for j, dtype in enumerate(X.dtypes) if dtype.kind == "O"]
    coded = X.apply(lambda c: pd.factorize(c)[0] if c.dtype.kind == "O" else c).astype(float)
    levels = {name: X[name].unique() for name in X.columns[labels]}

    def predict(codes):
        table = pd.DataFrame(codes, columns=X.columns)
        decoded = {name: known[table[name].astype(int)] for name, known in levels.items()}
        return model.predict_proba(table.assign(**decoded))

    lime = LimeTabularExplainer(coded.to_numpy(), categorical_features=labels, random_state=0)
    for label in rows.index:
        explainer.predict_profile(X[:50], verbose=False)  # as many as a row's neighbours
        sample.predict_parts(rows.loc[[label]], type="break_down")
        for _ in range(2):
            lime.explain_instance(coded.loc[label].to_numpy(), predict)
    return auc, profiles


def assert_same_answers(made, auc, profiles):
    assert abs(made.results["performance"].measures["auc"] - auc) < 1e-4
    own = made.results["profiles"].to_frame().query("feature == 'occupation'")
    other = profiles[profiles._vname_ == "occupation"].set_index(["_ids_", "occupation"])._yhat_
    other = other[~other.index.duplicated()].loc[list(zip(own.row, own.value, strict=True))]
    np.testing.assert_allclose(own.prediction, other, atol=1e-9)


def run(quick):
    X, y = adult(5000 if quick else None)
    forest = RandomForestClassifier(10 if quick else 100, random_state=0)
    model, rows = pipeline(forest).fit(X, y), X[:3]
    job = f"report, {forest.n_estimators}-tree forest on Adult, 3 rows"

    ours(model, X[:3000], y[:3000], rows[:1])  # compiles
    seconds, made = timed(lambda: ours(model, X, y, rows))
    with warnings.catch_warnings(action="ignore"):
        peers, answers = timed(lambda: theirs(model, X, y, rows), patience=0.01)
    assert_same_answers(made, *answers)
    yield Line(job, seconds, peers, "dalex, shap and lime", target=2)
    yield Line(f"{job}: size", len(made.html.encode()) / 1e6, 5, "limit", target=1, unit="MB")

    tenth = len(X) // 10
    fewer, _ = timed(lambda: ours(model, X[:tenth], y[:tenth], rows))
    yield Line("report, ten times the data", seconds, 10 * fewer, "10 × a tenth", target=1)
    small = pipeline(RandomForestClassifier(10, random_state=0)).fit(X[:tenth], y[:tenth])
    one, ten = (timed(partial(ours, small, X, y, X[:n]))[0] for n in (1, 10))
    yield Line("report, ten times the chosen rows", ten, 10 * one, "10 × a tenth", target=1)
