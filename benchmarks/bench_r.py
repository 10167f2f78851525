"""The cost of reaching an R model from Python, and the time that cross-validation takes."""

import time

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import r_bridge
import xaikit as xk
from benchmarks.harness import Line
from benchmarks.problems import adult, pipeline
from r_bridge.session import call
from r_bridge.tables import table_parts

FORESTS = {
    "ranger": (
        "ranger(factor(y) ~ ., data, num.trees = 100, probability = TRUE, seed = 1)",
        "predict(model, rows)$predictions[, '1']",
    ),
    "randomForest": (
        "randomForest(factor(y) ~ ., data, ntree = 100)",
        "predict(model, rows, type = 'prob')[, '1']",
    ),
}
# R's own predict, on a data frame that is ready and by R's own clock.
IN_R = """function(stored, table, line) {
  spec <- loaded_model(stored)
  scope <- list(model = spec$model, rows = as_inputs(table, spec$inputs))
  seconds <- system.time(found <- eval(str2lang(line), scope), gcFirst = FALSE)[["elapsed"]]
  list(seconds = seconds, found = unname(found))
}"""


def wall_time(job):
    """R works in another process, which this one's CPU time would leave out."""
    start = time.perf_counter()
    answer = job()
    return time.perf_counter() - start, answer


def transport(name, n_rows, repeats):
    X, y = adult()
    code, line = FORESTS[name]
    data = X.assign(y=y).astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = r_bridge.fit(code, data=data[:5000], seed=1)
    ex, rows = xk.Explainer(model, X), X.sample(n_rows, replace=True, random_state=0)
    arguments = {"stored": model.engine.for_r, "table": table_parts(rows), "line": line}
    ours, theirs = [], []
    for _ in range(repeats):  # in turns, so that a busy moment slows both
        seconds, found = wall_time(lambda: ex.predict(rows))
        own = call("run_function", code=IN_R, arguments=arguments)
        np.testing.assert_array_equal(found, own["found"])
        ours.append(seconds)
        theirs.append(own["seconds"][0])
    job = f"{name} of 100 trees from Python, {n_rows:,} rows of Adult (under 10% on top)"
    return Line(job, min(ours), min(theirs), "predict in R", round(1 / 1.1, 3))


def cross_validation(name, model, X, y, **options):
    ex = xk.Explainer(model, X, y)
    r_bridge.shutdown()  # starting R and loading its packages count
    seconds, agreement = wall_time(
        lambda: r_bridge.cross_validate(ex, X.iloc[[7]], random_state=0, **options)
    )
    assert agreement.passed, agreement
    assert set(agreement.to_frame().status) == {"pass"}, agreement
    return Line(f"cross_validate on {len(X):,} rows of Adult, {name}", seconds, 60, "a minute", 1)


def run(quick):
    call("run_function", code="function() options(ranger.num.threads = 1)", arguments={})
    for name in FORESTS:
        yield transport(name, 20_000 if quick else 100_000, 2 if quick else 5)
    X, y = xk.datasets.adult()
    boosted = pipeline(HistGradientBoostingClassifier(random_state=0)).fit(X, y)
    yield cross_validation("boosting Pipeline", boosted, X, y)
    if not quick:
        yield cross_validation("boosting Pipeline, defaults=True", boosted, X, y, defaults=True)
        tree = r_bridge.fit("rpart(y ~ ., data, cp = 0.001, xval = 0)", data=X.assign(y=y))
        yield cross_validation("rpart", tree, X, y)
