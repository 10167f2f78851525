# iml's LocalModel: a lasso on the data's rows, each weighted by one minus its Gower distance.

iml_local_model <- function(model, data, row, k) {
  # LocalModel attaches glmnet and gower, which would mask functions in the user's own R code.
  attached <- search()
  on.exit(for (name in setdiff(search(), attached)) detach(name, character.only = TRUE))
  predictor <- iml_predictor(model, data)
  found <- suppressPackageStartupMessages(iml::LocalModel$new(predictor, NULL, k = k))

  # iml has no argument for glmnet's convergence, whose default leaves errors of about 1e-4. Its
  # methods look functions up in this one object's environment first.
  found$.__enclos_env__$glmnet <- function(x, y, w, ...) {
    strict <- list(thresh = 1e-26, maxit = 1e7)
    if ("control" %in% names(formals(glmnet::glmnet))) strict <- list(control = strict)
    do.call(glmnet::glmnet, c(list(x, y, weights = w, ...), strict))
  }
  # It warns when no penalty keeps exactly k terms, and gower warns of an indicator that is constant.
  suppressWarnings(found$explain(as_frame(row, model$layout, logicals = FALSE)))
  list(
    weights = as.double(found$model$beta[, found$best.fit.index]),
    prediction = found$predict()$prediction
  )
}
