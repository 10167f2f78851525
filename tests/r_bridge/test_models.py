"""R models in Python. Each reference is R's own `predict`, on a data frame that never left R."""

import datetime as dt
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from r_bridge import installation
from tests.contract.method import all_methods
from tests.r_bridge.problems import r_explainer, r_model, run_r, table
from tests.support import marginal_shapley

DATA = """
set.seed(1)
n <- 90
d <- data.frame(
  u = rnorm(n),
  k = sample(9L, n, TRUE),
  f = factor(sample(c("w", "a", "m"), n, TRUE), c("w", "a", "m")),
  o = ordered(sample(c("low", "mid", "high"), n, TRUE), c("low", "mid", "high")),
  b = runif(n) < 0.5
)
z <- with(d, u + (f == "a") * b + as.integer(o) + rnorm(n, sd = 0.8))
number <- cbind(d, y = z)
two <- cbind(d, y = factor(ifelse(z > 2, "yes", "no"), c("yes", "no")))
three <- cbind(d, y = factor(cut(z, 3, c("c", "a", "b")), c("c", "a", "b")))
gaps <- transform(three, u = replace(u, 1:9, NA), f = replace(f, 5:15, NA))
"""
FOREST = "ranger(y ~ ., data, num.trees = 10)"


def saved(folder, model, predictions="0", data="d"):
    """Paths of a model and its table as R saves them, and R's predictions."""
    code = f"""function(paths) evalq({{
      {DATA}
      m <- {{ {model} }}
      saveRDS(m, paths[1]); saveRDS({data}, paths[2])
      unname(unclass(as.matrix({predictions})))
    }}, list2env(list(paths = paths), parent = globalenv()))"""
    paths = [folder / 'it\'s a "model" é.rds', folder / "table.rds"]
    expected = run_r(code, paths=np.array(list(map(str, paths))))
    return paths[0], r_bridge.read_rds_table(paths[1]), np.squeeze(expected)


RANGER = "ranger::ranger(y ~ ., {}, num.trees = 9, {})"
SHARES = "t(apply(predict(m, d, predict.all = TRUE)$predictions, 1, tabulate, 3)) / 9"


@pytest.mark.parametrize(
    ("model", "predictions", "classes"),
    [
        ("lm(y ~ poly(u, 2) * f + log(k) + o + b, number)", "predict(m, d)", None),
        ("lm(cbind(y, k) ~ u + f, number)", "predict(m, d)", None),
        ("glm(y ~ ., binomial, two)", "predict(m, d, type = 'response')", ("yes", "no")),
        ("glm(b ~ u + f, binomial, d)", "predict(m, d, type = 'response')", (False, True)),
        ("glm(k ~ f, poisson, d, offset = u)", "predict(m, d, type = 'response')", None),
        ("rpart::rpart(y ~ ., number)", "predict(m, d)", None),
        ("rpart::rpart(y ~ ., three)", "predict(m, d)", ("c", "a", "b")),
        ("randomForest::randomForest(y ~ ., number, ntree = 9)", "predict(m, d)", None),
        (
            "randomForest::randomForest(d, three$y, ntree = 9)",
            "predict(m, d, type = 'prob')",
            ("c", "a", "b"),
        ),
        (RANGER.format("number", ""), "predict(m, d)$predictions", None),
        (
            RANGER.format("two", "probability = TRUE, respect.unordered.factors = 'order'"),
            "predict(m, d)$predictions[, c('yes', 'no')]",
            ("yes", "no"),
        ),
        (RANGER.format("three", ""), SHARES, ("c", "a", "b")),
        (
            RANGER.format("cbind(d, y = +(d$k == d$k[1]))", "probability = TRUE"),
            "predict(m, d)$predictions[, 2:1]",  # ranger met a 1 first
            (0, 1),
        ),
    ],
)
def test_saved_models_predict_as_in_r_however_the_table_is_typed(
    tmp_path, model, predictions, classes
):
    path, X, expected = saved(tmp_path, model, predictions)
    found = r_bridge.read_rds(path)
    assert found.classes == classes
    assert found.task == ("classification" if classes else "regression")
    as_text = X.astype({"f": str, "k": float, "b": int}).iloc[:, ::-1]
    reordered = X.assign(f=X.f.cat.reorder_categories(["m", "a", "w"]))
    for rows in (X, as_text, reordered):
        np.testing.assert_allclose(found.predict(rows), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(found.predict(as_text.iloc[[4]])[0], expected[4], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "predictions"),
    [
        ("rpart::rpart(y ~ ., gaps)", "predict(m, gaps)"),
        (RANGER.format("gaps", "probability = TRUE"), "predict(m, gaps)$predictions"),
    ],
)
def test_missing_values_reach_the_model_as_na(tmp_path, model, predictions):
    path, X, expected = saved(tmp_path, model, predictions, "gaps")
    np.testing.assert_array_equal(r_bridge.read_rds(path).predict(X), expected)


def test_a_model_that_cannot_predict_missing_values_says_which():
    with pytest.raises(ValueError, match="That row lacks"):
        r_explainer("lm(y ~ ., data)", "regression", "missing").predictions  # noqa: B018


def test_fit_gives_the_least_squares_solution_and_closed_form_shapley_values():
    X, y = table("regression", "numeric")
    ex = r_explainer("lm(y ~ ., data)", "regression", "numeric")
    beta = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0][1:]
    found = xk.shapley(ex, X[:2])
    np.testing.assert_allclose(found.contributions, (X[:2] - X.mean()) * beta, atol=1e-12)
    assert found.subject.model == "lm"


def test_the_link_scale_is_a_glms_own_and_a_forest_has_none():
    X, _ = table("binary", "mixed")
    code = "glm(y ~ size + area, binomial, data)"
    chance = r_explainer(code, "binary", "mixed").predict(X)
    margin = r_explainer(code, "binary", "mixed", scale="link").predict(X)
    np.testing.assert_allclose(margin, np.log(chance / (1 - chance)), atol=1e-9)
    with pytest.raises(ValueError, match="ranger has none"):
        r_explainer(FOREST, "regression", "mixed", scale="link")


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (1.0, 2.5), ("no", "yes")])
@pytest.mark.parametrize(
    "code", ["rpart(factor(y) ~ u, data)", "glm(factor(y) ~ u, binomial, data)"]
)
def test_classes_keep_the_type_that_they_have_in_python(labels, code):
    u = np.arange(60.0)
    y = np.array(labels)[((u > 30) ^ (u % 9 == 0)).astype(int)]
    data = pd.DataFrame({"u": u, "y": y})
    ex = xk.Explainer(r_bridge.fit(code, data=data), data, y)
    assert (ex.classes, ex.features) == (labels, ("u",))
    assert np.abs(ex.residuals("")).mean() < 0.35


def test_the_seed_fixes_the_fit_and_a_fresh_one_is_recorded():
    X, y = table("regression", "mixed")
    first = r_bridge.fit(FOREST, data=X.assign(y=y))
    again, other = (r_bridge.fit(FOREST, data=X.assign(y=y), seed=first.seed + i) for i in (0, 1))
    np.testing.assert_array_equal(first.predict(X), again.predict(X))
    assert (first.predict(X) != other.predict(X)).any()


def test_names_levels_and_times_are_values_to_r():
    days = [dt.date(2020, 1, day) for day in range(1, 9)]
    odd = "`); stop('x')#"
    X = pd.DataFrame({odd: ["'); quit() #", "大"] * 4, 7: [0, 1, 1, 2, 3, 5, 8, 13], "day": days})
    y = (X[odd] == "大") + 2.0 * X[7] + np.arange(8)
    model = r_bridge.fit("lm(y ~ ., data)", data=X.assign(y=y))
    np.testing.assert_allclose(xk.Explainer(model, X).predict(X), y, atol=1e-8)
    np.testing.assert_allclose(model.predict(X.assign(day=pd.to_datetime(days))), y, atol=1e-8)


def test_a_number_that_r_made_a_factor_of_is_matched_to_its_level():
    data = pd.DataFrame({"k": [1e5, 2.0, 1e5, 2.0], "y": [1, 5, 1, 5]})
    model = r_bridge.fit("data$k <- factor(data$k); lm(y ~ k, data)", data=data)
    np.testing.assert_allclose(model.predict(data), data.y)


@pytest.mark.parametrize(
    "predict",
    [
        "predict(model, newdata, type = 'prob')",
        "function(m, d) predict(m, d, type = 'prob')",
        "p <- predict(model, newdata, type = 'prob'); drop(p)",
    ],
)
def test_any_model_works_with_a_line_of_r_and_keeps_its_class_order(tmp_path, predict):
    expected = "predict(m, d, type = 'prob')"
    path, X, expected = saved(tmp_path, "partykit::ctree(y ~ ., three[-5])", expected, "three")
    model = r_bridge.read_rds(path, predict=predict, data=X, packages="partykit")
    ex = xk.Explainer(model, X, X.y)
    assert (ex.classes, ex.features) == (("c", "a", "b"), tuple("ukfob"))
    np.testing.assert_allclose(ex.predict(X), expected)
    np.testing.assert_allclose(ex.predict(X[:1]), expected[:1])


def test_models_outlive_the_worker_with_their_helpers_and_packages():
    X, y = table("regression", "numeric")
    code = """library(splines); half <- function(x) x / 2; df <- 3
      lm(y ~ ns(size, df) + half(share), data)"""
    spline = r_bridge.fit(code, data=X.assign(y=y))
    code = "list(fit = glmnet::glmnet(as.matrix(data[1:3]), data$y, lambda = 0.1))"
    line = "predict(model$fit, as.matrix(newdata))"
    lasso = r_bridge.fit(code, data=X.assign(y=y), predict=line, target="y")
    assert spline.features == ("size", "share")
    before = [model.predict(X) for model in (spline, lasso)]
    r_bridge.shutdown()
    for model, expected in zip((spline, lasso), before, strict=True):
        copy = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(copy.predict(X.iloc[:, ::-1]), expected)


def test_many_models_from_several_threads():
    data = pd.DataFrame({"u": [0.0, 1.0, 2.0]})
    models = [r_bridge.fit("lm(y ~ u, data)", data=data.assign(y=data.u * i)) for i in range(10)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: model.predict({"u": 2.0})[0], models * 2))
    np.testing.assert_allclose(found, 2 * np.tile(np.arange(10), 2), atol=1e-12)


def test_workers_in_other_processes_give_the_values_of_enumeration():
    code = "rpart(y ~ size + log(share) + rooms, data, minsplit = 5)"  # which only R predicts
    X, _ = table("regression", "numeric")
    ex = r_explainer(code, "regression", "numeric", batch_size=100)
    with joblib.parallel_config("loky", idle_worker_timeout=1):
        found = xk.shapley(ex, X[:2], n_jobs=2).contributions
    expected = marginal_shapley(r_model(code, "regression", "numeric").predict, X[1:2], X)
    np.testing.assert_allclose(found.iloc[1], expected, atol=1e-12)


@pytest.mark.parametrize("method", all_methods(), ids=lambda method: method.name)
def test_every_method_gives_the_same_for_an_r_model_as_for_its_twin_in_python(method):
    X, y = table("regression", "mixed")

    def twin(d):
        size, share, lift = (np.asarray(d[name], float) for name in ("size", "share", "lift"))
        return size * share + 2 * lift * (np.asarray(d["area"]) == "west")

    line = "with(newdata, size * share + 2 * lift * (area == 'west'))"
    options = {"random_state": 0} if method.seeded else {}
    ours, theirs = (
        method.call(xk.Explainer(model, X, y, label="m"), X[:1], **options).to_frame()
        for model in (twin, r_bridge.fit("list()", data=X, predict=line))
    )
    pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.parametrize(
    ("model", "predictions", "outputs"),
    [
        ("DALEX::explain(lm(y ~ ., number), number, z, verbose = FALSE)", "m$y_hat", None),
        (
            "DALEX::explain(glm(y ~ ., binomial, two), d, +(two$y == 'no'), verbose = FALSE)",
            "m$y_hat",
            (1,),
        ),
        (
            f"DALEX::explain({RANGER.format('two', 'probability = TRUE')}, d, two$y, "
            "predict_function_target_column = 'yes', precalculate = FALSE, verbose = FALSE)",
            "predict(m$model, d)$predictions[, 'yes']",
            ("yes",),
        ),
        (
            "DALEX::explain(rpart::rpart(y ~ ., three), d, three$y, verbose = FALSE)",
            "m$y_hat",
            ("c", "a", "b"),
        ),
        ("d$b <- NULL; m <- iml::Predictor$new(lm(z ~ ., d), d, y = z)", "m$predict(d)", None),
        (
            "d$b <- NULL; m <- rpart::rpart(y ~ ., three[-5]); "
            "iml::Predictor$new(m, three[-5], class = 'a', y = 'y')",
            "m$predict(d)",
            ("a",),
        ),
    ],
)
def test_saved_explainers_bring_their_data_and_predict_function(
    tmp_path, model, predictions, outputs
):
    path, X, expected = saved(tmp_path, model, predictions)
    ex = r_bridge.read_rds(path).explainer()
    pd.testing.assert_frame_equal(ex.X, X)
    np.testing.assert_allclose(ex.predict(X), expected, atol=1e-12)
    assert ex.outputs == (outputs or ("prediction",))
    assert np.abs(ex.residuals("")).mean() < (0.4 if outputs else 1)


def test_a_live_rpy2_object(tmp_path):
    """This Python borrows the installation's rpy2, which needs only cffi."""
    r = installation.find()
    show = "import rpy2.rinterface as r, _rinterface_cffi_abi as a; print(a.__file__)"
    abi = Path(
        subprocess.check_output([r.python, "-c", show], env=r.environment, text=True).strip()
    )
    for source in (abi, abi.with_name("rpy2")):
        (tmp_path / source.name).symlink_to(source)
    program = """
import rpy2.rinterface as ri
ri.initr()
import r_bridge
live = ri.evalr("library(splines); m <- lm(mpg ~ ns(wt, 2) + factor(cyl), mtcars)")
ours = r_bridge.from_rpy2(live).predict(r_bridge.dataset("mtcars"))
print(abs(ours - list(ri.evalr("fitted(m)"))).max())
"""
    environment = {**r.environment, "PYTHONPATH": str(tmp_path), "RPY2_CFFI_MODE": "ABI"}
    environment["LD_LIBRARY_PATH"] = str(Path(r.python).parents[1] / "lib")
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=200)
    assert float(output.split()[-1]) < 1e-12
    with pytest.raises(TypeError, match="takes an rpy2 object"):
        r_bridge.from_rpy2(os)


def test_r_warnings_from_fitting_are_python_warnings():
    data = pd.DataFrame({"u": [0, 1, 2, 3], "y": [0, 0, 1, 1]})
    with pytest.warns(r_bridge.RWarning, match="fitted probabilities numerically 0 or 1"):
        r_bridge.fit("glm(y ~ u, binomial, data)", data=data)


def test_the_code_reads_files_from_pythons_folder(tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text("u,y\n0,1\n1,3\n")
    monkeypatch.chdir(tmp_path)
    assert r_bridge.fit("lm(y ~ u, read.csv('d.csv'))").predict({"u": 2}) == pytest.approx(5)


@pytest.mark.parametrize(
    ("code", "predict", "message"),
    [
        ("lm(y ~ ., data", None, "unexpected end of input"),
        ("lm(y ~ absent, data)", None, "'absent' not found"),
        ("lm(data$y ~ data$size)", None, "cannot predict new rows"),
        ("data$share <- log(data$share); lm(y ~ ., data)", None, "changes the values of.*'share'"),
        ("summary(data$y)", None, "not a fitted model"),
        ("loess(y ~ size, data)", None, "'loess'.*predict="),
        ("m <- glm(y ~ size, data = data); class(m) <- c('gam', class(m)); m", None, "predict="),
        ("ranger(y ~ ., data, num.trees = 1, write.forest = FALSE)", None, "without keeping"),
        ("rpart(area ~ size, data)", "predict(model, newdata, type = 'class')", "probabilities"),
        ("lm(y ~ size, data)", "predict(model)", "80 predictions for 50 rows"),
        ("notThere::fit(data)", None, "xaikit r install notThere"),
    ],
)
def test_code_that_gives_no_usable_model_names_the_cause(code, predict, message):
    X, y = table("regression", "mixed")
    with pytest.raises(r_bridge.RError, match=message):
        r_bridge.fit(code, data=X.assign(y=y), predict=predict)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": "new"}, "'f' holds 'new', but the model was fitted on the levels 'w', 'a', 'm'"),
        ({"o": "low"}, "'o' must hold an ordered category"),
        ({"u": "1.5"}, "'u' must hold numbers"),
        ({"b": 2}, "'b' must hold booleans"),
        ({"k": pd.Timestamp("2020-01-01")}, "'k' must hold dates"),
    ],
)
def test_rows_that_r_would_misread_are_refused(tmp_path, change, message):
    path, X, _ = saved(tmp_path, "randomForest::randomForest(y ~ ., number, ntree = 2)")
    with pytest.raises(r_bridge.RError, match=message):
        r_bridge.read_rds(path).predict(X.assign(**change))


@pytest.mark.parametrize(
    "how",
    ["compress = 'xz'", "compress = 'bzip2'", "compress = FALSE", "ascii = TRUE", "version = 2"],
)
def test_every_form_of_rds_is_read(tmp_path, how):
    path = tmp_path / "model.RDS"
    run_r(
        f"function(to) saveRDS(lm(as.formula('mpg ~ wt', baseenv()), mtcars), to, {how})",
        to=str(path),
    )
    assert r_bridge.read_rds(path).predict({"wt": 0}) == pytest.approx(37.28513)


def test_files_without_a_usable_model_name_the_cause(tmp_path):
    path, _, _ = saved(tmp_path, "lm(y ~ ., number)")
    content, other = path.read_bytes(), tmp_path / "other.rds"
    for damaged in (b"", b"u,y\n1,2\n", pickle.dumps([1]), content[: len(content) // 2]):
        other.write_bytes(damaged)
        with pytest.raises(r_bridge.RError, match=r"other\.rds is damaged, or is not an RDS file"):
            r_bridge.read_rds(other)
    run_r("function(to) save(to, file = to)", to=str(other))
    with pytest.raises(r_bridge.RError, match=r"written by save\(\)"):
        r_bridge.read_rds(other)
    with pytest.raises(r_bridge.RError, match="a table, not a model"):
        r_bridge.read_rds(tmp_path / "table.rds")
    with pytest.raises(r_bridge.RError, match="class 'lm', not a table"):
        r_bridge.read_rds_table(path)
    with pytest.raises(r_bridge.RError, match="predict= needs data="):
        r_bridge.read_rds(path, predict="predict(model, newdata)")
    with pytest.raises(FileNotFoundError):
        r_bridge.read_rds(tmp_path / "absent.rds")
    with pytest.raises(IsADirectoryError):
        r_bridge.read_rds(tmp_path)


def test_methods_that_refit_take_an_r_model_from_fit():
    def refit(X, y):
        return r_bridge.fit("lm(y ~ ., data)", data=X.loc[:, X.nunique() > 1].assign(y=y))

    X, y = table("regression", "mixed")
    X = X[["size", "area"]]
    found = xk.drop_column_importance(xk.Explainer(refit(X, y), X, y), train=(X, y), fit=refit)
    without_area = np.polyval(np.polyfit(X["size"], y, 1), X["size"])
    without_size = y.groupby(X.area, observed=True).transform("mean")
    expected = [np.sqrt(np.mean((y - fitted) ** 2)) for fitted in (without_size, without_area)]
    np.testing.assert_allclose(found.to_frame().set_index("feature").altered[list(X)], expected)


def test_an_r_function_is_a_model_and_its_warnings_name_the_users_line():
    X, _ = table("regression", "numeric")
    model = r_bridge.fit("function(d) { if (nrow(d) == 1) warning('one'); 2 * d$size }", data=X)
    with pytest.warns(r_bridge.RWarning, match="one") as heard:
        assert xk.Explainer(model, X).predict(X[:1]) == 2 * X["size"].iloc[0]
    assert heard[0].filename == __file__


@pytest.mark.parametrize("model", ["lm", "rpart::rpart", "randomForest::randomForest"])
def test_a_target_on_another_scale_than_the_formulas_is_refused(tmp_path, model):
    code = f"{model}(log(y) ~ u + f, data)"
    path, X, _ = saved(tmp_path, f"data <- cbind(d, y = exp(3 * z)); {code}", data="data")
    for found in (r_bridge.read_rds(path), r_bridge.fit(code, data=X)):
        with pytest.raises(ValueError, match=r"predicts log\(y\)"):
            xk.Explainer(found, X, X.y)
        assert abs(xk.Explainer(found, X, np.log(X.y)).residuals("").mean()) < 0.5
