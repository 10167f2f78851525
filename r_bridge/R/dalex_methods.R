# DALEX's methods with its own defaults, for dalex.py; the others are in shapley.R and
# importance.R. Positions come back counted from zero.

dalex_own_profiles <- function(model, data, rows, features) {
  rows <- as_frame(rows, model$layout, FALSE)
  names <- column_names(features)
  profile <- DALEX::predict_profile(dalex_explainer(model, data, logicals = FALSE), rows, names)
  grids <- lapply(names, function(name) unique(as_codes(profile[profile$`_vname_` == name, name])))
  list(grids = grids, curves = dalex_curves(profile, rownames(rows), grids, features))
}

# DALEX takes numbers and categories in separate calls. One seed gives both the same rows.
dalex_own_effects <- function(model, data, features, type, N, seed) {
  explainer <- dalex_explainer(model, data, logicals = FALSE)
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
