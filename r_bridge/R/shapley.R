# Attributions from iml, DALEX and kernelshap. Positions come back counted from zero.

# iml's estimate, and the draws behind it. It draws a pool of rows, then for each sample an order
# and a member of the pool; the same seed gives the same sequence again.
iml_shapley <- function(model, background, row, samples, seed) {
  predictor <- iml_predictor(model, background)
  set.seed(seed)
  found <- iml::Shapley$new(predictor, as_frame(row, model$layout, FALSE), samples)$results
  found <- found[match(column_names(seq_len(ncol(row))), found$feature), ]

  set.seed(seed)
  pool <- sample.int(nrow(background), samples, replace = TRUE)
  draws <- t(replicate(samples, c(sample.int(ncol(row)), pool[sample.int(samples, 1)]))) - 1L
  list(
    values = found$phi,
    stderr = sqrt(found$phi.var / samples),
    orders = draws[, -ncol(draws), drop = FALSE],
    rows = draws[, ncol(draws)]
  )
}

# `algorithm` is "permshap" or "kernelshap". Both enumerate when told to be exact.
exact_shapley <- function(model, background, row, algorithm) {
  predict <- predictor_of(model)
  # Both warn of a small or large background, which is the caller's choice.
  found <- suppressWarnings(getExportedValue("kernelshap", algorithm)(
    list(),
    X = as_frame(row, model$layout),
    bg_X = as_frame(background, model$layout),
    pred_fun = function(object, X) predict(X),
    exact = TRUE,
    verbose = FALSE
  ))
  c(found$baseline, as.double(found$S))
}

dalex_parts <- function(model, background, row, ...) {
  explainer <- dalex_explainer(model, background, logicals = FALSE)
  DALEX::predict_parts(explainer, as_frame(row, model$layout, FALSE), ...)
}

feature_positions <- function(names) as.integer(substring(names, 2)) - 1L

# DALEX's mean over random orders. The lines of each round list the features in their order.
dalex_shap <- function(model, background, row, n_orders, seed) {
  set.seed(seed)
  found <- dalex_parts(model, background, row, type = "shap", B = n_orders)
  feature <- feature_positions(found$variable_name)
  by_feature <- function(lines, summary) {
    as.double(tapply(found$contribution[lines], feature[lines], summary))
  }
  list(
    values = by_feature(found$B == 0, identity),
    stderr = by_feature(found$B > 0, stats::sd) / sqrt(n_orders),
    base = attr(found, "intercept"),
    orders = matrix(feature[found$B > 0], n_orders, byrow = TRUE)
  )
}

# For each output: the base, and each step's features and contribution.
dalex_break_down <- function(model, background, row, type) {
  found <- dalex_parts(model, background, row, type = type)
  unname(lapply(split(found, match(found$label, found$label)), function(lines) {
    steps <- lines[-c(1, nrow(lines)), ]
    list(
      base = lines$contribution[1],
      steps = unname(lapply(strsplit(steps$variable_name, ":"), feature_positions)),
      values = as.double(steps$contribution)
    )
  }))
}
