# Gower distances and DALEX's local diagnostics. Positions come back counted from zero.

# By default gower_dist drops a column whose range is under 1e-8; here only a constant one drops,
# which it reports in a warning.
gower_to <- function(row, data) suppressWarnings(gower::gower_dist(row, data, eps = 1e-300))

# `near` has xaikit's neighbours of each row, whose distances are wanted beside those of DALEX's.
dalex_diagnostics <- function(model, data, y, rows, near) {
  explainer <- dalex_explainer(model, data, y)
  residuals <- explainer$residual_function(
    explainer$model, explainer$data, y, explainer$predict_function
  )
  explainer$residual_function <- function(...) residuals # or each row has the data predicted again
  lapply(seq_len(nrow(rows)), function(i) {
    row <- as_frame(rows[i, , drop = FALSE], model$layout)
    distances <- gower_to(row, explainer$data)
    # The test warns of ties, which affect only its p-value.
    diagnose <- function(...) {
      suppressWarnings(DALEX::predict_diagnostics(
        explainer, row, ..., neighbors = ncol(near), distance = function(...) distances
      ))
    }
    # The histogram fails on some residuals. The profile form finds the neighbours without it.
    found <- tryCatch(diagnose(), error = function(condition) {
      found <- diagnose(variables = "x1", variable_splits = as.list(row[1]))
      c(found, problem = conditionMessage(condition))
    })
    list(
      positions = found$neighbors_id - 1L,
      distances = rbind(distances[near[i, ] + 1], distances[found$neighbors_id]),
      residuals = as.double(residuals[near[i, ] + 1]),
      statistic = as.double(found$test$statistic),
      problem = found$problem
    )
  })
}
