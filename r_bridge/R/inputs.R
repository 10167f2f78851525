# Rows in the types and levels that an R model was fitted on. Several models read a factor by its
# codes alone, and would give wrong predictions without a word if the levels differed.

# `inputs` names columns of length zero, in the model's order. An ordered factor without levels
# stands for one whose levels the model did not record.
as_inputs <- function(parts, inputs) {
  names <- as.character(unlist(parts$names))
  columns <- Map(conform, parts$columns, as.list(inputs)[names], names)
  list2DF(setNames(columns, names)[order(match(names, names(inputs)))])
}

conform <- function(part, like, name) {
  # These spare making a column only to convert it.
  plain <- is.double(like) && !is.object(like)
  if (plain && part$kind %in% c("double", "integer")) {
    return(read_column(list(kind = "double", values = part$values)))
  }
  if (is.factor(like) && part$kind == "character") part$kind <- "factor"
  column <- read_column(part)
  needs <- function(what) refuse("Column '", name, "' must hold ", what, " for this model.")
  if (part$kind == "time" && !nzchar(part$zone) && !takes_plain_times(like)) {
    needs("dates (as from .dt.date) if R had a Date, or else times with a time zone,")
  }
  if (is.null(like)) {
    column
  } else if (is.ordered(like) && !nlevels(like)) {
    if (is.ordered(column)) column else needs("an ordered category, with the levels it had in R,")
  } else if (is.factor(like)) {
    with_levels(column, like, name)
  } else if (anyNA(column) && all(is.na(column))) {
    like[rep(NA_integer_, length(column))]
  } else if (is.character(like)) {
    as.character(column)
  } else if (is.logical(like)) {
    is_flag <- is.logical(column) || (is.numeric(column) && all(column %in% c(0, 1, NA)))
    if (is_flag) as.logical(column) else needs("booleans")
  } else if (inherits(like, c("Date", "POSIXct"))) {
    if (!part$kind %in% c("date", "time")) needs("dates or times")
    seconds <- as.double(column) * if (part$kind == "date") 86400 else 1
    if (inherits(like, "Date")) .Date(seconds / 86400) else .POSIXct(seconds, attr(like, "tzone"))
  } else if (inherits(like, "difftime")) {
    if (part$kind == "duration") `units<-`(column, units(like)) else needs("durations")
  } else if (is.factor(column) || is.character(column)) {
    needs("numbers")
  } else if (part$kind == "duration") {
    needs("numbers, in the units that it had in R,")
  } else if (is.logical(column) || is.double(like)) {
    as.double(column)
  } else {
    column
  }
}

takes_plain_times <- function(like) {
  is.factor(like) || inherits(like, "Date") || isTRUE(attr(like, "tzone")[1] %in% c("UTC", "GMT"))
}

with_levels <- function(column, like, name) {
  if (identical(attributes(column), attributes(like))) return(column)
  column <- as.factor(column)
  labels <- c(levels(column), NA) # the model may have NA as a level
  at <- match(labels, levels(like))
  as_number <- function(text) suppressWarnings(as.double(text))
  # R writes 100000 as 1e+05, and a table read from a file has 7 for "07".
  at[is.na(at)] <- match(as_number(labels[is.na(at)]), as_number(levels(like)), incomparables = NA)
  codes <- as.integer(column)
  unseen <- which(is.na(at) & tabulate(codes, length(at)) > 0)
  if (length(unseen)) {
    refuse(
      "Column '", name, "' holds ", quoted(labels[unseen]), ", but the model was fitted on the ",
      "levels ", quoted(levels(like)), "."
    )
  }
  if (anyNA(codes)) codes[is.na(codes)] <- length(labels)
  as_factor(at[codes], levels(like), is.ordered(like))
}

prototypes <- function(data) lapply(as.list(data), function(column) column[0])

# What the model itself records of its inputs, over what `data` shows.
model_inputs <- function(model, data) {
  inputs <- prototypes(data)
  types <- attr(model_terms(model), "dataClasses")
  known <- list(numeric = double(), logical = logical(), ordered = ordered(character()))
  recorded <- setNames(known[types], names(types))
  levels <- attr(model, "xlevels")
  forest <- if (inherits(model, c("randomForest", "ranger"))) model$forest
  if (is.list(model)) {
    levels <- levels %or% unclass(model)[["xlevels"]]
    levels <- levels %or% forest$xlevels %or% forest$covariate.levels
    # A forest takes any column without levels as numbers, and so would code text anew each time.
    numbers <- setdiff(names(forest$ncat) %or% forest$independent.variable.names, names(inputs))
    recorded[setdiff(numbers, names(types)[types != "other"])] <- list(double())
    if (inherits(model, "lm")) recorded[names(model$model)] <- prototypes(model$model)
  }
  for (name in names(recorded)) {
    stale <- is.null(inputs[[name]]) || !identical(class(recorded[[name]]), class(inputs[[name]]))
    if (stale && !is.null(recorded[[name]])) inputs[[name]] <- recorded[[name]]
  }
  for (name in names(Filter(is.character, levels))) {
    is_ordered <- is.ordered(inputs[[name]]) || isTRUE(forest$ncat[name] == 1)
    inputs[[name]] <- factor(character(), levels[[name]], exclude = NULL, ordered = is_ordered)
  }
  inputs
}

model_terms <- function(model) {
  parts <- if (is.list(model)) unclass(model) # a class may give `[[` another meaning
  terms <- parts[["terms"]] %or% parts[["Terms"]]
  if (inherits(terms, "terms")) terms
}

`%or%` <- function(first, second) if (is.null(first)) second else first
