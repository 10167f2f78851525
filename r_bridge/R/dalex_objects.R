# The objects that DALEX's plot() draws, from the parts that dalex_objects.py makes.

dalex_object <- function(parts) {
  object <- read_table(parts$table)
  for (name in names(parts$attributes)) attr(object, name) <- as.vector(parts$attributes[[name]])
  if (!is.null(parts$observations)) attr(object, "observations") <- read_table(parts$observations)
  class(object) <- as.character(unlist(parts$classes))
  # DALEX leaves the drawing to two packages that it loads only when it computes. Reading an
  # object that refers to their namespaces loads them.
  attr(object, "drawn_by") <- lapply(c("DALEX", "ingredients", "iBreakDown"), loadNamespace)
  if (!inherits(object, "aggregated_profiles_explainer")) return(object)
  profile <- list(cp_profiles = NULL, agr_profiles = object, color = "_label_")
  structure(profile, class = "model_profile")
}

save_dalex_object <- function(parts, to) saveRDS(dalex_object(parts), to)
