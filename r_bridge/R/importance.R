# Importance and performance from iml and DALEX. Positions come back counted from zero.

# iml's median and 5% and 95% points of the change in the absolute error, and its shuffles.
# It leaves a feature in place and moves the other columns, with y: so y holds the rows' positions.
iml_importance <- function(model, data, y, repeats, seed) {
  moved <- list()
  loss <- function(actual, predicted) {
    moved[[length(moved) + 1]] <<- as.integer(actual)
    Metrics::mae(y[actual], predicted)
  }
  predictor <- iml_predictor(model, data, as.double(seq_len(nrow(data))))
  set.seed(seed)
  found <- iml::FeatureImp$new(predictor, loss, "difference", repeats)$results
  found <- found[match(column_names(seq_len(ncol(data))), found$feature), ]
  list(
    quantiles = rbind(found$importance.05, found$importance, found$importance.95),
    # By feature, then repeat. The first loss is that of the unaltered rows.
    donors = unlist(lapply(moved[-1], order)) - 1L
  )
}

# DALEX's losses, and its draws: a column of positions is shuffled along with each feature.
dalex_importance <- function(model, data, y, by_auc, repeats, size, seed) {
  explainer <- dalex_explainer(model, data, y)
  names <- colnames(explainer$data)
  explainer$data$position <- seq_len(nrow(data))
  seen <- list()
  predict <- explainer$predict_function
  explainer$predict_function <- function(model, newdata) {
    seen[[length(seen) + 1]] <<- newdata$position
    predict(model, newdata)
  }
  set.seed(seed)
  found <- DALEX::model_parts(
    explainer,
    if (by_auc) DALEX::loss_one_minus_auc else DALEX::loss_root_mean_square,
    B = repeats, N = size,
    variable_groups = lapply(setNames(names, names), c, "position")
  )
  means <- found[found$permutation == 0, ]
  list(
    losses = means$dropout_loss[match(c("_full_model_", names), means$variable)],
    # By repeat: the rows, the rows again for DALEX's baseline, and then each feature's donors.
    positions = unlist(seen) - 1L
  )
}

dalex_measures <- function(model, data, y, task) {
  model$task <- task
  DALEX::model_performance(dalex_explainer(model, data, y))$measures
}
