"""Counterfactuals beside DiCE's random and genetic searches, on Adult and German credit.

Each side seeks one row of the opposite class for the same held-out rows. Validity is the model's
own `predict` on what is returned, and distance is Gower's over the training data's ranges. DiCE
gets one row at a time, so that a search that hangs can be stopped; its own loop is by row too.
"""

import contextlib
import io
import random
import warnings

import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import xaikit as xk
from benchmarks import problems
from benchmarks.harness import Line, Stopped, against, clock, stopped_after, timed

#: Seconds after which a DiCE search counts as having found nothing.
PATIENCE = 8
TRAINING_ROWS = 8000


def cases(quick):
    models = {
        "forest": lambda: RandomForestClassifier(100, min_samples_leaf=3, random_state=0),
        "logistic": lambda: LogisticRegression(max_iter=500),
    }
    for data, (X, y) in {"Adult": problems.adult(), "German": problems.german_credit()}.items():
        n = 4 if quick else 16
        train, labels = X[:-n][:TRAINING_ROWS], y[:-n][:TRAINING_ROWS]
        for name, make in models.items():
            model = problems.pipeline(make()).fit(train, labels)
            yield f"{data}, {name}", model, train, labels, X[-n:]


def dice(method, model, X, y, rows):
    """Seconds for each search that ended by itself, and the answers, labelled by their row."""
    numbers = list(X.select_dtypes("number"))
    data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y")
    explainer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method=method)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002  DiCE draws from the global generators
    seconds, answers = [], []
    for label in rows.index:
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(Stopped, UserConfigValidationException),
            stopped_after(PATIENCE),
        ):
            start = clock()
            found = explainer.generate_counterfactuals(rows.loc[[label]], 1).cf_examples_list[0]
            seconds.append(clock() - start)
            sparse = found.final_cfs_df_sparse
            answer = found.final_cfs_df if sparse is None else sparse
            answers.append(answer[X.columns][:1].set_axis([label]))
    table = pd.concat(answers) if answers else rows[:0]
    return seconds, table.astype(dict.fromkeys(numbers, float))


def judge(model, X, rows, answers):
    """The number of invalid answers; and by row, the valid ones' distances and changed features."""
    rows = rows.loc[answers.index]
    valid = model.predict(answers) != model.predict(rows) if len(rows) else np.zeros(0, bool)
    gaps = pd.DataFrame(
        {
            name: (answers[name] - rows[name]).abs() / np.ptp(X[name])
            if X[name].dtype.kind in "if"
            else (answers[name].astype(str) != rows[name].astype(str)).astype(float)
            for name in X
        }
    )[valid]
    return int((~valid).sum()), gaps.mean(axis=1), (gaps > 1e-6).sum(axis=1)


def compare(job, model, X, y, rows, peers):
    ex = xk.Explainer(model, X, y)
    xk.counterfactual(ex, X[: len(rows)], random_state=0)  # enough rows to compile every kernel
    together, result = timed(lambda: xk.counterfactual(ex, rows, random_state=0))
    singly, _ = timed(
        lambda: [xk.counterfactual(ex, rows.loc[[i]], random_state=0) for i in rows.index]
    )
    invalid, distances, changes = judge(model, X, rows, result.rows)
    assert invalid == 0
    judged = {name: judge(model, X, rows, answers) for name, (_, answers) in peers.items()}
    times = {name: np.mean(seconds) for name, (seconds, _) in peers.items() if seconds}
    n = len(rows)
    yield against(f"{job}: per row, {n} rows in a call", together / n, times, 5)
    yield against(f"{job}: per row, one row in a call", singly / n, times, 5)
    fresh, start = xk.Explainer(model, X, y), clock()
    xk.counterfactual(fresh, rows[:1], random_state=0)
    yield against(f"{job}: an explainer's first row, which reads the model", clock() - start, times)
    wrong = {name: found[0] for name, found in judged.items()}
    worst = max(wrong, key=wrong.__getitem__)
    yield Line(f"{job}: invalid answers (worst peer)", invalid, wrong[worst], worst, 1, "")
    missed = {name: n - len(found[1]) for name, found in judged.items()}
    yield against(f"{job}: rows of {n} without a valid answer", n - len(distances), missed, 1, "")
    for name, (_, theirs, their_changes) in judged.items():
        both = distances.index.intersection(theirs.index)
        further = int((distances[both] > theirs[both] + 1e-12).sum())
        where = f"{len(both)} rows both solved, ours further on {further}"
        ours = distances[both].mean()
        yield Line(f"{job}: mean Gower distance ({where})", ours, theirs[both].mean(), name, 1, "")
        ours, theirs = changes[both].mean(), their_changes[both].mean()
        yield Line(f"{job}: features changed", ours, theirs, name, unit="")


def run(quick):
    for job, model, X, y, rows in cases(quick):
        peers = {f"DiCE {name}": dice(name, model, X, y, rows) for name in ("random", "genetic")}
        yield from compare(job, model, X, y, rows, peers)
