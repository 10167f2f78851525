# iml's LocalModel: a lasso on the data's rows, each weighted by one minus its Gower distance.

iml_local_model <- function(model, data, row, k) {
  without_attaching(converged_local_model(iml_predictor(model, data), model$layout, row, k))
}

converged_local_model <- function(predictor, layout, row, k) {
  found <- iml::LocalModel$new(predictor, NULL, k = k)
  # iml has no argument for glmnet's convergence, whose default leaves errors of about 1e-4. Its
  # methods look functions up in this one object's environment first.
  found$.__enclos_env__$glmnet <- function(x, y, w, ...) {
    strict <- list(thresh = 1e-26, maxit = 1e7)
    if ("control" %in% names(formals(glmnet::glmnet))) strict <- list(control = strict)
    do.call(glmnet::glmnet, c(list(x, y, weights = w, ...), strict))
  }
  # It warns when no penalty keeps exactly k terms, and gower warns of a constant indicator.
  suppressWarnings(found$explain(as_frame(row, layout, logicals = FALSE)))
  list(
    weights = as.double(found$model$beta[, found$best.fit.index]),
    prediction = found$predict()$prediction
  )
}
