# Shapley values from iml and kernelshap. Positions come back counted from zero.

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
