"""Each line of the manual's table, run as written. R has its own model and data frame."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from tests.r_bridge.problems import run_r

PAGE = (Path(__file__).parents[2] / "docs" / "r-differences.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("| In R |")[2].partition("\n\n")[0].splitlines()[2:]
LINES = [(*re.findall("`(.+?)`", line), None)[:3] for line in TABLE]

SETUP = """function(paths) {
  set.seed(5)
  n <- 110
  X <- data.frame(u = rexp(n), w = rnorm(n), k = sample(4L, n, TRUE))
  X$f <- gl(3, 1, n, c("z", "a", "m"))
  y <- with(X, u * w * 2 + k * (f == "a") + u^2 / 3 + rnorm(n, sd = 0.2))
  model <- lm(y ~ u * w + k * f + I(u^2), X)
  row <- X[2, ]
  explainer <- DALEX::explain(model, X, y, verbose = FALSE)
  predictor <- iml::Predictor$new(model, X, y = y)
  saveRDS(explainer, paths[1])
  saveRDS(mget(c("X", "model", "row", "explainer", "predictor")), paths[2])
}"""
NUMBERS = """function(path, source) {
  public <- function(name) mget(getNamespaceExports(name), asNamespace(name), inherits = TRUE)
  scope <- c(readRDS(path), public("DALEX"), public("iml"))
  set.seed(1)
  found <- without_attaching(eval(parse(text = source), scope))
  is <- function(class) inherits(found, class)
  as.double(
    if (is("shap")) found$contribution[found$B == 0]
    else if (is("break_down")) found$contribution[-c(1, nrow(found))]
    else if (is("kernelshap")) found$S
    else if (is("ceteris_paribus_oscillations")) found$oscillations
    else if (is("ceteris_paribus_explainer")) found$`_yhat_`
    else if (is("htest")) found$statistic
    else if (is("model_profile")) found$agr_profiles$`_yhat_`
    else if (is("model_parts")) with(found, dropout_loss[!permutation & !startsWith(variable, "_")])
    else unlist(as.list(found$results)[c("phi", ".value", "importance", ".interaction", "beta")])
  )
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    paths = [str(tmp_path_factory.mktemp("lab") / name) for name in ("explainer.rds", "all.rds")]
    run_r(SETUP, paths=np.array(paths))
    ex = r_bridge.read_rds(paths[0]).explainer()
    names = {"xk": xk, "dalex": r_bridge.dalex, "iml": r_bridge.iml}
    return paths[1], names | {"ex": ex, "X": ex.X, "row": ex.X.iloc[[1]]}


def numbers(result):
    if isinstance(result, xk.Result):
        frame = result.to_frame()
        known = ["contribution", "prediction", "effect", "importance", "h", "weight"]
        result = frame[frame.columns.intersection(known).item()]
    return np.sort(np.ravel(result))


def test_the_whole_table_is_read():
    assert len(LINES) == 19


@pytest.mark.parametrize(("in_r", "ours", "bridged"), LINES, ids=[line[0] for line in LINES])
def test_the_calls_in_a_line_give_the_same_numbers(lab, in_r, ours, bridged):
    path, names = lab
    expected = np.sort(run_r(NUMBERS, path=path, source=in_r))
    assert np.abs(expected).max() > 0.01
    if bridged:
        theirs = eval(bridged, names)
        np.testing.assert_allclose(numbers(theirs), expected, rtol=0, atol=1e-9)
        names = names | {"draws": theirs.provenance.arguments.get("draws")}
    tolerance = 1e-3 if "LocalModel" in in_r else 1e-9
    np.testing.assert_allclose(numbers(eval(ours, names)), expected, rtol=0, atol=tolerance)


def test_iml_explains_a_glms_log_odds_and_dalex_its_probability():
    fitted = "glm(am ~ wt + hp, binomial, datasets::mtcars)"
    code = f"""function() {{
      m <- {fitted}
      X <- datasets::mtcars[c("wt", "hp")]
      cbind(iml::Predictor$new(m, X)$predict(X)[[1]], DALEX::explain(m, X, verbose = FALSE)$y_hat)
    }}"""
    model, X = r_bridge.fit(fitted), r_bridge.dataset("mtcars")
    ours = {s: xk.Explainer(model, X, scale=s).predict(X) for s in ("link", "response")}
    np.testing.assert_allclose(pd.DataFrame(ours), run_r(code), rtol=0, atol=1e-12)
