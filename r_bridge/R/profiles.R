# Profiles from DALEX and iml. `grids` holds the codes for the columns at `features`.
# Curves come back as one rows × points matrix for each feature.

as_splits <- function(grids, features, layout, logicals = TRUE) {
  splits <- Map(function(codes, j) as_column(codes, j, layout, logicals), grids, features)
  setNames(splits, column_names(features))
}

# Looks each value up by row and grid point, so the order of R's table does not matter.
as_curves <- function(ids, values, predictions, row_ids, grid) {
  curves <- matrix(NA_real_, length(row_ids), length(grid))
  curves[cbind(match(ids, row_ids), match(as_codes(values), grid))] <- predictions
  curves
}

dalex_curves <- function(profile, row_ids, grids, features) {
  Map(function(grid, name) {
    part <- profile[profile$`_vname_` == name, ]
    as_curves(as.character(part$`_ids_`), part[[name]], part$`_yhat_`, row_ids, grid)
  }, grids, column_names(features))
}

dalex_profiles <- function(model, rows, grids, features) {
  explainer <- dalex_explainer(model, rows)
  profile <- DALEX::predict_profile(
    explainer, explainer$data,
    variable_splits = as_splits(grids, features, model$layout)
  )
  found <- ingredients::calculate_oscillations(profile)
  row_ids <- rownames(explainer$data)
  oscillations <- matrix(NA_real_, nrow(rows), length(features))
  at <- cbind(match(found[[2]], row_ids), match(found[[1]], column_names(features)))
  oscillations[at] <- found$oscillations
  list(curves = dalex_curves(profile, row_ids, grids, features), oscillations = oscillations)
}

iml_ice <- function(model, rows, grids, features) {
  predictor <- iml_predictor(model, rows)
  splits <- as_splits(grids, features, model$layout, logicals = FALSE)
  Map(function(grid, name) {
    ice <- iml::FeatureEffect$new(predictor, name, "ice", grid.points = splits[[name]])$results
    as_curves(ice$.id, ice[[name]], ice$.value, seq_len(nrow(rows)), grid)
  }, grids, column_names(features))
}
