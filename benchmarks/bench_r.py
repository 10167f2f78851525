"""R models from Python: transport, the methods beside iml and DALEX in R, and cross-validation."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import r_bridge
import xaikit as xk
from benchmarks.harness import Line, against, wall_time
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
CHEAP = ("lm(y ~ ., data)", "rpart(y ~ ., data, xval = 0)", "lm(y ~ . + log(age), data)")
GRID = np.arange(20.0, 80, 3)
#: xaikit's call, and by package the lines of R that give the same numbers.
METHODS = {
    "Break-down": (
        lambda ex, row: np.sort(xk.break_down(ex, row).phi.ravel()),
        {"DALEX": "sort(head(DALEX::predict_parts(dalex, rows[1, ])$contribution[-1], -1))"},
    ),
    "Partial dependence": (
        lambda ex, row: xk.partial_dependence(ex, grid={"age": GRID}, max_rows=None).effect,
        {
            "iml": "iml::FeatureEffect$new(iml, 'age', 'pdp', grid.points = grid)$results$.value",
            "DALEX": """DALEX::model_profile(dalex, 'age', N = NULL,
              variable_splits = list(age = grid))$agr_profiles$`_yhat_`""",
        },
    ),
}
# A line of R, on a data frame and explainers that are ready, and by R's own clock.
IN_R = """function(stored, table, line, grid = NULL) {
  spec <- loaded_model(stored)
  model <- spec$model
  rows <- as_inputs(table, spec$inputs)
  if (length(grid)) {
    dalex <- DALEX::explain(model, rows, verbose = FALSE)
    iml <- iml::Predictor$new(model, rows, batch.size = 1e6)
  }
  start <- Sys.time()
  found <- eval(str2lang(line))
  list(seconds = as.double(Sys.time() - start, units = "secs"), found = unname(found))
}"""


def in_r(model, rows, line, **more):
    arguments = {"stored": model.engine.for_r, "table": table_parts(rows), "line": line, **more}
    own = call("run_function", code=IN_R, arguments=arguments)
    return own["seconds"][0], own["found"]


def fitted(code, X, y):
    data = X.assign(y=y).astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return r_bridge.fit(code, data=data[:5000], seed=1)


def transport(name, n_rows, repeats):
    (X, y), (code, line) = adult(), FORESTS[name]
    model, rows = fitted(code, X, y), X.sample(n_rows, replace=True, random_state=0)
    ex = xk.Explainer(model, X)
    jobs = {
        "through R (under 10% on top)": (lambda: model.predict(rows)[:, 1], round(1 / 1.1, 3)),
        "by an explainer, from its trees": (lambda: ex.predict(rows), 2),
    }
    ours, theirs = {how: [] for how in jobs}, []
    for _ in range(repeats):  # in turns, so that a busy moment slows all
        seconds, expected = in_r(model, rows, line)
        theirs.append(seconds)
        for how, (job, _) in jobs.items():
            seconds, found = wall_time(job)
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14)
            ours[how].append(seconds)
    for how, (_, target) in jobs.items():
        job = f"{name} of 100 trees, {n_rows:,} rows of Adult {how}"
        yield Line(job, min(ours[how]), min(theirs), "predict in R", target)


def beside_r(code):
    X, y = adult()
    X = X[:2000].drop(columns=["education_num", "native_country", "workclass"])  # full rank
    model = fitted(code, X, y[:2000])
    for name, (method, lines) in METHODS.items():
        runs = [wall_time(lambda f=method: f(xk.Explainer(model, X), X[:1])) for _ in range(3)]
        peers = {}
        for package, line in lines.items():
            (first, found), (second, _) = (in_r(model, X, line, grid=GRID) for _ in range(2))
            np.testing.assert_allclose(runs[0][1].ravel(), found, atol=1e-9)
            peers[f"{package} in R"] = min(first, second)
        ours = min(seconds for seconds, _ in runs)
        yield against(f"{name} of {code}, 2,000 rows of Adult", ours, peers, 1)


def cross_validation(name, model, X, y, **options):
    r_bridge.shutdown()  # starting R, loading its packages and reading the model count
    seconds, agreement = wall_time(
        lambda: r_bridge.cross_validate(
            xk.Explainer(model, X, y), X.iloc[[7]], random_state=0, **options
        )
    )
    assert agreement.passed, agreement
    assert set(agreement.to_frame().status) == {"pass"}, agreement
    return Line(f"cross_validate on {len(X):,} rows of Adult, {name}", seconds, 60, "a minute", 1)


def run(quick):
    r_bridge.shutdown()
    code = "function() options(ranger.num.threads = 1)"
    yield Line("Start R", wall_time(lambda: call("run_function", code=code, arguments={}))[0])
    for name in FORESTS:
        yield from transport(name, 20_000 if quick else 100_000, 2 if quick else 3)
    for code in CHEAP:
        yield from beside_r(code)
    X, y = xk.datasets.adult()
    boosted = pipeline(HistGradientBoostingClassifier(random_state=0)).fit(X, y)
    yield cross_validation("boosting Pipeline", boosted, X, y)
    if not quick:
        yield cross_validation("boosting Pipeline, defaults=True", boosted, X, y, defaults=True)
        code = "ranger(y ~ ., data, probability = TRUE, verbose = FALSE)"
        forest = r_bridge.fit(code, data=X.assign(y=y), seed=1)
        yield cross_validation("ranger of 500 trees", forest, X, y)
