# xaikit's encoded rows as data frames, and an explainer's model as DALEX and iml take it.
#
# Rows travel as a matrix of doubles. Columns are named x1, x2, ... and categories are factors of
# their codes, so no name, label or type of the user's has to survive in R.

# `layout` has each column's `kind` and its number of `levels`. iml takes no logical columns.
as_column <- function(codes, j, layout, logicals = TRUE) {
  codes[is.na(codes)] <- NA
  kind <- layout$kind[j]
  if (kind == "logical" && logicals) {
    as.logical(codes)
  } else if (kind %in% c("factor", "ordered", "logical")) {
    as_factor(as.integer(codes) + 1L, as.character(seq_len(layout$levels[j]) - 1L), kind == "ordered")
  } else if (kind == "integer") {
    as_whole(codes)
  } else {
    codes
  }
}

as_frame <- function(rows, layout, logicals = TRUE) {
  columns <- lapply(seq_len(ncol(rows)), function(j) as_column(rows[, j], j, layout, logicals))
  list2DF(setNames(columns, column_names(seq_len(ncol(rows)))))
}

column_names <- function(positions) paste0("x", positions)

as_codes <- function(column) {
  if (is.factor(column)) as.double(levels(column))[column] else as.double(column)
}

# A function of a data frame that returns the model's predictions: a vector for one output, or
# a matrix whose columns are named 1, 2, ... for several.
predictor_of <- function(model) {
  wanted <- column_names(seq_along(model$layout$kind))
  function(newdata) {
    codes <- lapply(wanted, function(name) as_codes(newdata[[name]]))
    scores <- if (is.null(model$native)) {
      ask_python(model$predict, matrix(unlist(codes), ncol = length(wanted)))
    } else {
      predict_natively(model$native, codes)
    }
    if (is.matrix(scores)) `colnames<-`(scores, seq_len(ncol(scores))) else scores
  }
}

# An R model gets its own names and levels back, and predicts without a call to Python.
predict_natively <- function(native, codes) {
  values <- lapply(native$held, rep, length(codes[[1]]))
  values[native$seen] <- codes
  columns <- Map(function(recipe, column) c(recipe, list(values = column)), native$recipes, values)
  scores <- score_stored(native$stored, list(names = native$names, columns = columns), native$scale)
  PREDICTED$rows <- PREDICTED$rows + nrow(scores)
  picked <- scores %*% native$weights + rep(native$intercept, each = nrow(scores))
  if (is.matrix(native$weights)) picked else drop(picked)
}

PREDICTED <- list2env(list(rows = 0))

# A function's value, and how many rows an R model predicted for it. Python counts its own.
with_row_count <- function(name, arguments) {
  before <- PREDICTED$rows
  list(value = do.call(name, arguments), rows = PREDICTED$rows - before)
}

dalex_explainer <- function(model, data, y = NULL, logicals = TRUE) {
  predict <- predictor_of(model)
  DALEX::explain(
    model = list(),
    data = as_frame(data, model$layout, logicals),
    y = y,
    predict_function = function(model, newdata) predict(newdata),
    type = model$task,
    label = "xaikit",
    precalculate = FALSE,
    verbose = FALSE
  )
}

# `data` is encoded rows, or a frame made of them. `log` sees each table before it is predicted.
iml_predictor <- function(model, data, y = NULL, log = identity) {
  predict <- predictor_of(model)
  iml::Predictor$new(
    data = if (is.matrix(data)) as_frame(data, model$layout, logicals = FALSE) else data,
    y = y,
    predict.function = function(model, newdata) {
      log(newdata)
      predict(newdata)
    },
    batch.size = 1e6
  )
}
