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

# DALEX's mean over random orders. The lines of each round list the features in their order.
dalex_shap <- function(model, background, row, n_orders, seed) {
  explainer <- dalex_explainer(model, background, logicals = FALSE)
  set.seed(seed)
  found <- DALEX::predict_parts(explainer, as_frame(row, model$layout, FALSE), type = "shap", B = n_orders)
  position <- match(as.character(found$variable_name), column_names(seq_len(ncol(row))))
  mean <- found$B == 0
  list(
    values = found$contribution[mean][order(position[mean])],
    orders = matrix(position[!mean] - 1L, nrow = n_orders, byrow = TRUE)
  )
}

# For each column, the step at which DALEX takes it, and that step's contribution.
dalex_break_down <- function(model, background, row, type) {
  explainer <- dalex_explainer(model, background, logicals = FALSE)
  found <- DALEX::predict_parts(explainer, as_frame(row, model$layout, FALSE), type = type)
  inner <- seq_len(nrow(found))[-c(1, nrow(found))]
  members <- strsplit(as.character(found$variable_name[inner]), ":", fixed = TRUE)
  step <- rep(seq_along(members), lengths(members))[match(column_names(seq_len(ncol(row))), unlist(members))]
  list(base = found$contribution[1], steps = step - 1L, contributions = found$contribution[inner])
}
