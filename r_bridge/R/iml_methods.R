# iml's methods with its own defaults, for iml.py. Positions come back counted from zero.

iml_own_curves <- function(model, data, features, method) {
  predictor <- iml_predictor(model, data)
  predictor$data$X <- droplevels(predictor$data$X) # ALE is centred wrongly if a level is unused
  found <- lapply(column_names(features), function(name) {
    lines <- iml::FeatureEffect$new(predictor, name, method)$results
    lines <- lines[order(lines[[name]]), ] # for ALE, a factor's levels are in the order of steps
    grid <- unique(as_codes(lines[[name]]))
    if (method != "ice") return(list(grid, lines$.value))
    list(grid, as_curves(lines$.id, lines[[name]], lines$.value, seq_len(nrow(data)), grid))
  })
  list(grids = lapply(found, `[[`, 1), curves = lapply(found, `[[`, 2))
}

iml_own_local_model <- function(model, data, row, k) {
  row <- as_frame(row, model$layout, logicals = FALSE)
  found <- without_attaching(iml::LocalModel$new(iml_predictor(model, data), row, k = k))
  at <- found$best.fit.index
  list(
    weights = as.double(found$model$beta[, at]),
    intercept = as.double(found$model$a0[at]),
    r2 = found$model$dev.ratio[at]
  )
}

# LocalModel attaches glmnet and gower, which would mask functions in the user's own R code.
without_attaching <- function(code) {
  on.exit(for (name in setdiff(c("package:glmnet", "package:Matrix", "package:gower"), before)) {
    if (name %in% search()) detach(name, character.only = TRUE)
  })
  before <- search()
  suppressPackageStartupMessages(code)
}
