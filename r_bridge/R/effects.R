# Mean effects from iml and DALEX, in the order of the grids that are given.

# `grids` has the codes for one column or two. The second varies fastest in what comes back.
iml_effect <- function(model, data, features, grids, method) {
  frame <- droplevels(as_frame(data, model$layout, logicals = FALSE))
  names <- column_names(features)
  points <- grids
  if (is.factor(frame[[names[1]]])) {
    # As an ordered factor, so that ALE steps through the levels in the order of the grid.
    frame[[names]] <- factor(as_codes(frame[[names]]), grids[[1]], ordered = method == "ale")
    points <- list(factor(grids[[1]], grids[[1]]))
  }
  predictor <- iml_predictor(model, frame)
  # For ALE, iml chooses the edges itself: they must be the same, or the values are not found.
  found <- if (method == "ale") {
    iml::FeatureEffect$new(predictor, names, method)$results
  } else {
    points <- if (length(names) == 1) points[[1]] else points
    iml::FeatureEffect$new(predictor, names, method, grid.points = points)$results
  }
  means <- found[found$.type != "ice", ]
  place <- 0
  for (k in seq_along(names)) {
    place <- place * length(grids[[k]]) + match(as_codes(means[[names[k]]]), grids[[k]]) - 1
  }
  effect <- means$.value[match(seq_len(max(nrow(means), prod(lengths(grids)))) - 1, place)]
  ice <- found[found$.type == "ice", ]
  ids <- seq_len(nrow(data))
  curves <- if (nrow(ice)) as_curves(ice$.id, ice[[names]], ice$.value, ids, grids[[1]])
  list(effect = effect, ice = curves)
}

# DALEX's three profiles of one column, and the rows that it draws, counted from zero.
dalex_aggregates <- function(model, data, feature, grid, size, seed) {
  explainer <- dalex_explainer(model, data, logicals = FALSE)
  name <- column_names(feature)
  is_category <- is.factor(explainer$data[[name]])
  profile <- function(type, grid) {
    set.seed(seed)
    suppressMessages(DALEX::model_profile(
      explainer, name,
      N = size, type = type,
      variable_splits = as_splits(list(grid), feature, model$layout, logicals = FALSE)
    ))
  }
  drawn <- attr(profile("partial", grid[1])$cp_profiles, "observations")
  # A level that none of those rows has would count as an effect of zero.
  if (is_category) grid <- grid[grid %in% as_codes(drawn[[name]])]
  types <- c("partial", "conditional", "accumulated")
  curves <- lapply(setNames(types, types), function(type) {
    found <- profile(type, grid)$agr_profiles
    x <- if (is_category) as.double(as.character(found$`_x_`)) else found$`_x_`
    found$`_yhat_`[match(grid, x)]
  })
  c(curves, list(grid = grid, rows = as.integer(rownames(drawn)) - 1L))
}
