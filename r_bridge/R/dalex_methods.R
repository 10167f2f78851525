# DALEX's methods with its own defaults, for dalex.py; its attributions are in shapley.R.
# Positions come back counted from zero.

dalex_own_explainer <- function(model, data, y = NULL) {
  dalex_explainer(model, data, y, logicals = FALSE)
}

dalex_own_profiles <- function(model, data, rows, features) {
  rows <- as_frame(rows, model$layout, FALSE)
  names <- column_names(features)
  profile <- DALEX::predict_profile(dalex_own_explainer(model, data), rows, names)
  grids <- lapply(names, function(name) unique(as_codes(profile[profile$`_vname_` == name, name])))
  list(grids = grids, curves = dalex_curves(profile, rownames(rows), grids, features))
}

# DALEX takes numbers and categories in separate calls. One seed gives both the same rows.
dalex_own_effects <- function(model, data, features, type, N, seed) {
  explainer <- dalex_own_explainer(model, data)
  names <- column_names(features)
  kinds <- ifelse(vapply(explainer$data[names], is.numeric, NA), "numerical", "categorical")
  found <- lapply(setNames(nm = unique(kinds)), function(kind) {
    set.seed(seed)
    DALEX::model_profile(explainer, names[kinds == kind], N, variable_type = kind, type = type)
  })
  lines <- unname(Map(function(name, kind) {
    all <- found[[kind]]$agr_profiles
    all[all$`_vname_` == name, ]
  }, names, kinds))
  list(
    grids = lapply(lines, function(own) as_codes(own$`_x_`)),
    curves = lapply(lines, function(own) own$`_yhat_`),
    rows = as.integer(rownames(attr(found[[1]]$cp_profiles, "observations"))) - 1L
  )
}

# A class's `y` is its position among the outputs.
dalex_own_parts <- function(model, data, y, B, N, seed) {
  if (model$task == "multiclass") y <- factor(y, seq_len(max(y)))
  explainer <- dalex_own_explainer(model, data, y)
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
  list(
    losses = unname(losses[c("_full_model_", names(explainer$data)), , drop = FALSE]),
    draws = unname(draws)
  )
}
