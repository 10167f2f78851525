"""The faults that the manual lists, in R's packages alone. Each right value has a closed form."""

import warnings

import numpy as np
import pytest

import r_bridge
from tests.r_bridge.problems import run_r

HELPERS = """
  predictor <- function(X, f) {
    iml::Predictor$new(data = X, predict.function = function(model, newdata) f(newdata))
  }
  explainer <- function(X, f, y = NULL, type = "regression") {
    DALEX::explain(list(), X, y, predict_function = function(m, d) f(d), type = type,
      verbose = FALSE, precalculate = FALSE)
  }
  ale <- function(X, f, name, ...) iml::FeatureEffect$new(predictor(X, f), name, ...)$results
  u <- c(0, 1, 2, 10)
  set.seed(1)
"""


def r(code):
    with warnings.catch_warnings(action="ignore", category=r_bridge.RWarning):
        return run_r(f"function() {{ {HELPERS}; {code} }}")


def test_iml_shapley_gives_an_ignored_feature_a_share_if_columns_are_reordered():
    code = """p <- predictor(data.frame(a = u, b = u + 100), function(d) d$a)
      phi <- function(x) with(iml::Shapley$new(p, x, 20)$results, phi[feature == "b"])
      c(phi(data.frame(a = 1, b = 101)), phi(data.frame(b = 101, a = 1)))"""
    in_order, reordered = r(code)
    assert in_order == 0
    assert abs(reordered) > 1


def test_iml_shapley_varies_about_twice_as_much_as_it_says():
    code = """p <- predictor(data.frame(a = rnorm(500), b = 0), function(d) d$a)
      x <- data.frame(a = 0, b = 0)
      runs <- replicate(100, unlist(iml::Shapley$new(p, x, 5)$results[1, 2:3]))
      var(runs[1, ]) / mean(runs[2, ] / 5)"""
    # With a pool of m = 5, the ratio is (2m − 1) / (m − 1).
    assert r(code) == pytest.approx(9 / 4, rel=0.35)


def test_iml_withholds_a_column_whose_name_has_a_space():
    setup = """X <- data.frame(`a b` = u, c = u, check.names = FALSE)
      p <- predictor(X, function(d) d$c + if (is.null(d[["a b"]])) 0 else d[["a b"]]);"""
    found = r(setup + "iml::Shapley$new(p, X[4, ], 10)$results$phi")
    assert found[0] == 0 < found[1]
    with pytest.raises(r_bridge.RError):
        r(setup + "iml::FeatureEffect$new(p, 'a b', 'pdp')$results")


def test_iml_stops_at_logical_and_character_columns():
    assert (
        len(r("ale(data.frame(a = u, s = factor(c('x', 'y'))), function(d) d$a, 's')$.value")) == 2
    )
    with pytest.raises(r_bridge.RError, match=r"feature\.class"):
        r("predictor(data.frame(a = u, b = u > 1), function(d) d$a); 0")
    with pytest.raises(r_bridge.RError):
        r("ale(data.frame(a = u, s = c('x', 'y')), function(d) d$a, 's')$.value")


def test_iml_ale_is_centred_wrongly_where_the_feature_is_missing():
    code = "ale(data.frame(a = {}, b = 0), function(d) ifelse(is.na(d$a), 0, d$a^2), 'a')$.value"
    assert r(code.format("u"))[0] == -13.875
    assert abs(r(code.format("c(u, NA)"))[0] + 13.875) > 1


def test_iml_ale_moves_a_jump_past_an_empty_bin():
    code = """X <- data.frame(a = u, b = 0)
      found <- ale(X, function(d) d$a^2, "a", grid.points = c(0, 2, 3, 10))
      c(found$a, diff(found$.value))"""
    assert r(code).tolist() == [0, 2, 3, 4, 10**2 - 3**2]


def test_iml_ale_is_centred_wrongly_if_a_level_is_unused():
    code = """f <- ordered(c("x", "y", "y", "y"), {})
      ale(data.frame(f, u), function(d) 4 * (d$f == "y"), "f")$.value"""
    assert r(code.format("c('x', 'y')")).tolist() == [-3, 1]
    assert r(code.format("c('unused', 'x', 'y')")).tolist() == [-1, 3]


def test_dalex_shap_is_not_symmetric():
    code = """e <- explainer(data.frame(a = 0, b = 0), function(d) d$a * d$b)
      found <- DALEX::predict_parts(e, data.frame(a = 1, b = 1), type = "shap")
      found$contribution[found$B == 0]"""
    shares = r(code)
    assert shares.sum() == pytest.approx(1)
    assert abs(shares[0] - 0.5) > 0.019


def test_dalex_interactions_of_several_classes_start_from_single_predictions():
    code = """X <- data.frame(a = u / 20, b = rev(u) / 40)
      e <- explainer(X, function(d) cbind(x = d$a, y = d$b, z = 1 - d$a - d$b), type = "multiclass")
      found <- DALEX::predict_parts(e, X[2, ], type = "break_down_interactions")
      found$contribution[found$variable == "intercept"]"""
    np.testing.assert_allclose(r(code), np.array([0, 1, 2]) / 20)


def test_dalex_cross_entropy_matches_classes_by_position():
    code = """p <- cbind(a = c(0.9, 0.1), b = c(0.1, 0.9))
      loss <- function(levels) DALEX::loss_cross_entropy(factor(c("a", "b"), levels), p)
      c(loss(c("a", "b")), loss(c("b", "a")))"""
    np.testing.assert_allclose(r(code), -2 * np.log([0.9, 0.1]))


def test_dalex_loses_neighbours_from_its_histogram_or_stops():
    code = """X <- data.frame(a = 1:200 / 1, b = 1:200 / 1)
      e <- explainer(X, function(d) 0 * d$a, rnorm(200) + {})
      sum(DALEX::predict_diagnostics(e, X[1, ])$histogram_neighbors$Freq, na.rm = TRUE)"""
    assert abs(r(code.format("0"))) > 0.9
    assert r(code.format("10 * (X$a <= 50)")) == 0
    with pytest.raises(r_bridge.RError, match="'breaks' are not unique"):
        r(code.format("1000"))


def test_dalex_always_centres_accumulated_profiles_and_has_none_with_missing_values():
    code = """e <- explainer(data.frame(a = {}, b = 0), function(d) 50 + ifelse(is.na(d$a), 0, d$a))
      DALEX::model_profile(e, "a", type = "accumulated", center = FALSE)$agr_profiles$`_yhat_`"""
    assert r(code.format("u")).mean() == pytest.approx(50 + 13 / 4)
    assert np.isnan(r(code.format("c(u, NA)"))).all()


def test_dalex_kernel_shap_labels_a_level_by_its_code():
    code = """X <- data.frame(a = u, f = factor(c("x", "y")))
      e <- explainer(X, function(d) d$a * (d$f == "y"))
      as.character(DALEX::predict_parts(e, X[2, ], type = "kernel_shap")$variable)"""
    assert "f = 2" in r(code)
