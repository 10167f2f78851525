# Gower distances and DALEX's local diagnostics. Positions come back counted from zero.

# By default gower_dist drops a column whose range is under 1e-8; here only a constant one drops,
# which it reports in a warning.
gower_to <- function(row, data) suppressWarnings(gower::gower_dist(row, data, eps = 1e-300))

dalex_diagnostics <- function(model, data, y, row, k) {
  explainer <- dalex_explainer(model, data, y)
  row <- as_frame(row, model$layout)
  residuals <- explainer$residual_function(
    explainer$model, explainer$data, y, explainer$predict_function
  )
  # The histogram fails on some residuals. The profile form finds the neighbours without it.
  # The test warns of ties, which affect only its p-value.
  diagnose <- function(...) {
    suppressWarnings(DALEX::predict_diagnostics(explainer, row, ..., neighbors = k, distance = gower_to))
  }
  found <- tryCatch(diagnose(), error = function(condition) {
    c(diagnose(variables = "x1", variable_splits = as.list(row[1])), problem = conditionMessage(condition))
  })
  list(
    positions = found$neighbors_id - 1L,
    distances = gower_to(row, explainer$data),
    residuals = as.double(residuals),
    statistic = as.double(found$test$statistic),
    problem = found$problem
  )
}
