# Importance and performance from iml and DALEX. Positions come back counted from zero, and a
# class's `y` is its position among the outputs.

# iml leaves the feature in place and moves the other columns, so a column of row numbers that
# moves with them shows its shuffles.
iml_importance <- function(model, data, y, loss, repeats, seed, compare = "ratio") {
  frame <- as_frame(data, model$layout, logicals = FALSE)
  moved <- losses <- list()
  predictor <- iml_predictor(
    model, cbind(frame, id = seq_len(nrow(frame))), if (loss == "ce") as.character(y) else y,
    log = function(newdata) moved[[length(moved) + 1]] <<- newdata$id
  )
  by_auc <- loss == "one_minus_auc"
  measure <- if (by_auc) DALEX::loss_one_minus_auc else getExportedValue("Metrics", loss)
  noted <- function(actual, predicted) losses[[length(losses) + 1]] <<- measure(actual, predicted)
  set.seed(seed)
  found <- iml::FeatureImp$new(predictor, noted, compare, repeats, names(frame))
  lines <- found$results[match(names(frame), found$results$feature), ]
  shuffles <- tail(unlist(moved), nrow(frame) * repeats * ncol(frame))
  list(
    full = found$original.error,
    medians = lines$permutation.error,
    quantiles = rbind(lines$importance.05, lines$importance, lines$importance.95),
    losses = matrix(tail(unlist(losses), repeats * ncol(frame)), repeats),
    compare = found$compare,
    moved = array(shuffles - 1L, c(nrow(frame), repeats, ncol(frame)))
  )
}

# DALEX's loss is that of the model's task.
dalex_importance <- function(model, data, y, B, N, seed) {
  if (model$task == "multiclass") y <- factor(y, seq_len(max(y)))
  explainer <- dalex_explainer(model, data, y, logicals = FALSE)
  set.seed(seed)
  found <- DALEX::model_parts(explainer, B = B, N = N)
  if (B > 1) found <- found[found$permutation > 0, ]
  losses <- tapply(found$dropout_loss, found[c("variable", "permutation")], identity)

  # The same seed gives the same draws again: rows, a shuffle of y, and one for each feature.
  set.seed(seed)
  n <- nrow(data)
  size <- min(N, n)
  draws <- replicate(B, {
    rows <- if (size < n) sample.int(n, size) else seq_len(n)
    sample.int(size)
    cbind(rows, replicate(ncol(data), rows[sample.int(size)])) - 1L
  })
  list(losses = losses[c("_full_model_", names(explainer$data)), , drop = FALSE], draws = draws)
}

dalex_measures <- function(model, data, y, task) {
  model$task <- task
  DALEX::model_performance(dalex_explainer(model, data, y))$measures
}
