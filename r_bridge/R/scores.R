# Predictions from a specification that `describe_model` made.

# The most numbers that a model's structure may take. Predicting holds a few copies of an eighth.
MAX_CELLS <- 2^26

# Rows × outputs. R's generator is left as it was, so that a method's draws can be replayed.
score <- function(spec, parts, scale) {
  seed <- get0(".Random.seed", globalenv())
  if (!is.null(seed)) on.exit(assign(".Random.seed", seed, globalenv()))
  newdata <- as_inputs(parts, spec$inputs)
  # For each row, lm holds a number for each coefficient, and ranger one for each tree.
  width <- switch(spec$kind, lm = , glm = NROW(spec$model$coefficients), ranger = spec$model$num.trees)
  size <- ceiling(MAX_CELLS / 8 / max(width, 1))
  if (nrow(newdata) <= size) return(score_frame(spec, newdata, scale))
  do.call(rbind, lapply(seq(1, nrow(newdata), size), function(start) {
    score_frame(spec, newdata[start:min(start + size - 1, nrow(newdata)), , drop = FALSE], scale)
  }))
}

score_frame <- function(spec, newdata, scale) {
  model <- spec$model
  n <- nrow(newdata)
  if (isTRUE(spec$takes_matrix)) newdata <- as.matrix(newdata)
  chances <- identical(spec$task, "classification")
  scores <- switch(spec$kind,
    lm = stats::predict(model, newdata),
    glm = stats::predict(model, newdata, type = scale),
    rpart = stats::predict(model, newdata, type = if (chances) "prob" else "vector"),
    randomForest = stats::predict(model, newdata, type = if (chances) "prob" else "response"),
    ranger = ranger_scores(model, newdata),
    DALEX = users_code(model$predict_function(model$model, newdata)),
    iml = users_code(model$prediction.function(newdata)),
    custom = users_code(spec$predict(model, newdata))
  )
  if (is.data.frame(scores)) scores <- as.matrix(scores)
  if (!is.numeric(scores) && !is.logical(scores)) {
    refuse(
      "The predict function must return numbers, but returned a ", class(scores)[1],
      ". For a classifier, return probabilities instead of labels."
    )
  }
  if (n == 1 && is.null(dim(scores))) scores <- t(scores) # a function that drops to one row
  if (NROW(scores) != n) {
    refuse("The predict function returned ", NROW(scores), " predictions for ", n, " rows.")
  }
  matrix(as.double(scores), n, dimnames = list(NULL, if (NCOL(scores) > 1) colnames(scores)))
}

# The user's loops are compiled, as in any R session.
users_code <- function(code) {
  before <- compiler::enableJIT(3)
  on.exit(compiler::enableJIT(before))
  code
}

# ranger keeps its classes in the order that it met them. One that only votes gets the shares.
ranger_scores <- function(model, newdata) {
  votes <- model$treetype == "Classification"
  found <- stats::predict(model, newdata, predict.all = votes, seed = 1, verbose = FALSE)
  found <- found$predictions
  codes <- model$forest$class.values
  if (votes) {
    found <- matrix(found, nrow(newdata))
    matrix(vapply(sort(codes), function(code) rowMeans(found == code), found[, 1]), nrow(found))
  } else if (is.null(codes)) {
    found
  } else {
    columns <- model$forest$levels[sort(codes)] %or% order(codes)
    found[, columns, drop = FALSE]
  }
}
