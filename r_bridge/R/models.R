# R models behind one interface: `describe_model` gives a specification, which is plain data.

# Only these very classes are taken as they are. A subclass, such as a gam, has its own way to
# predict, and without its package R would silently use the parent's.
MODEL_KINDS <- c(
  lm = "lm", mlm = "lm", aov = "lm", glm = "glm", rpart = "rpart", ranger = "ranger",
  randomForest = "randomForest", randomForest.formula = "randomForest",
  explainer = "DALEX", Predictor = "iml"
)

# `predict` is NULL or a function of the model and a data frame. `data` is what it was fitted on,
# with the targets in `y` or in its column `target` if no formula names them.
describe_model <- function(model, data = NULL, predict = NULL, y = NULL, target = NULL) {
  if (is.function(model) && is.null(predict)) predict <- call_model
  kind <- if (is.null(predict)) unname(MODEL_KINDS[class(model)[1]]) else "custom"
  if (is.na(kind)) refuse(no_way_to_predict(model))
  package <- intersect(kind, c("rpart", "ranger", "randomForest", "DALEX", "iml"))
  spec <- list(kind = kind, model = model, predict = predict, namespaces = package)
  inner <- if (kind %in% c("DALEX", "iml")) model$model else model
  spec$namespaces <- union(package, predicting_packages(inner))
  lapply(spec$namespaces, loadNamespace)
  response <- if (is.null(target)) response_of(inner) else as.name(target)
  spec$response <- all.vars(response)
  spec$label <- if (kind == "DALEX") model$label else sub("[.]formula$", "", class(inner)[1])

  if (kind %in% c("DALEX", "iml")) {
    saved <- if (kind == "DALEX") model$data else model$data$X
    spec$takes_matrix <- is.matrix(saved)
    data <- if (is.null(saved)) data else as.data.frame(saved)
    spec$X <- data <- data[setdiff(names(data), spec$response)]
    spec$y <- if (kind == "DALEX") model[["y"]] else model$data$y[[1]]
    if (kind == "iml") spec$output <- model$class
  }
  spec$inputs <- model_inputs(inner, data)
  if (kind %in% c("custom", "DALEX", "iml")) {
    if (is.null(data) && kind != "custom") refuse("This explainer was saved without its data.")
    if (is.null(data)) refuse("predict= needs data=: the table that the model was fitted on.")
    y <- spec$y %or% y %or% tryCatch(eval(response, data, globalenv()), error = function(e) NULL)
    return(c(spec, probed_outputs(spec, data, y)))
  }
  spec <- c(spec, list(features = features_of(model, data)), own_outputs(kind, model))
  if (spec$task == "regression" && is.null(spec[["outputs"]])) {
    spec$transformed <- transformed_response(model)
    if (!is.null(spec$transformed)) spec$scales <- both_scales(model, spec$transformed, data)
  }
  if (isTRUE(target %in% all.vars(spec$transformed))) {
    refuse(
      "The model predicts ", deparse1(spec$transformed), ", which cannot be compared with '",
      target, "'. Pass a vector as y, on the scale of the predictions."
    )
  }
  spec
}

# The left of a formula such as log(y) ~ x, whose predictions are not on the scale of y.
transformed_response <- function(model) {
  formula <- model_terms(model) %or% Find(function(part) is_call(part, "~"), as.list(model$call))
  left <- if (length(formula) == 3) formula[[2]]
  while (is_call(left, c("(", "I", "as.numeric", "as.double"))) left <- left[[2]]
  if (is.call(left)) left
}

# The values that such a model was fitted to, and those that they were made of, if either the data
# or an inverse shows them. With these, a target on the wrong scale is recognised.
both_scales <- function(model, left, data) {
  fitted <- model[["model"]][[1]] %or% model[["y"]]
  if (!is.numeric(fitted) || NCOL(fitted) > 1) return(NULL)
  raw <- Filter(is.numeric, as.list(data)[all.vars(left)])
  if (!length(raw) && length(left) == 2) {
    raw <- switch(deparse1(left[[1]]),
      log = list(exp(fitted)), log1p = list(expm1(fitted)), log10 = list(10^fitted),
      log2 = list(2^fitted), sqrt = list(fitted^2)
    )
  }
  lapply(unname(c(list(fitted), raw)), function(values) as.array(as.double(values)))
}

is_call <- function(code, names) is.call(code) && deparse1(code[[1]]) %in% names

call_model <- local(function(model, newdata) model(newdata), baseenv()) # saved without the bridge

no_way_to_predict <- function(model) {
  what <- paste0("This is an R object of class ", quoted(class(model)))
  if (is.data.frame(model)) {
    paste0(what, ": a table, not a model.")
  } else if (is.atomic(model) || is.null(model)) {
    paste0(what, ", not a fitted model.")
  } else {
    paste0(
      what, ". Only lm, glm, rpart, randomForest and ranger models, DALEX explainers and iml ",
      "Predictors work as they are. For another model, say how to predict with predict=."
    )
  }
}

# The packages whose predict methods serve this object, or objects inside it.
predicting_packages <- function(model, depth = 2) {
  owner <- function(class) {
    method <- utils::getS3method("predict", class, optional = TRUE)
    home <- if (is.function(method)) topenv(environment(method))
    if (isNamespace(home)) unname(getNamespaceName(home))
  }
  packages <- c(lapply(class(model), owner), MODEL_KINDS[class(model)[1]])
  if (depth > 0 && is.list(model) && length(model) < 100) {
    packages <- c(packages, lapply(unclass(model), predicting_packages, depth - 1))
  }
  setdiff(unlist(packages), c("lm", "glm", NA))
}

response_of <- function(model) {
  terms <- model_terms(model)
  if (length(terms) == 3) return(terms[[2]])
  name <- if (inherits(model, "ranger")) model$dependent.variable.name
  if (length(name) == 1) as.name(name)
}

features_of <- function(model, data) {
  terms <- model_terms(model)
  if (inherits(model, c("randomForest", "ranger")) && is.null(model$forest)) {
    refuse("This forest was fitted without keeping its trees, so it cannot predict.")
  }
  if (inherits(model, "randomForest") && any(attr(terms, "dataClasses")[-1] == "character")) {
    refuse("randomForest codes text anew in each table that it predicts. Fit it on factors.")
  }
  if (is.null(terms)) {
    return(model$forest$independent.variable.names %or% rownames(model$importance))
  }
  terms <- stats::delete.response(terms)
  inputs <- call("list", attr(terms, "predvars") %or% attr(terms, "variables"), model$call$offset)
  if (any(c("$", "[[") %in% all.names(inputs))) {
    refuse("A formula such as data$y ~ data$x cannot predict new rows. Write y ~ x, data = data.")
  }
  # A name inside a term may be a setting, such as the degree of a polynomial.
  is_setting <- function(name) {
    value <- get0(name, environment(terms) %or% globalenv())
    plain_term <- name %in% c(names(data), names(attr(terms, "dataClasses")))
    !plain_term && !is.null(value) && is.atomic(value) && (!is.null(data) || length(value) == 1)
  }
  Filter(Negate(is_setting), all.vars(inputs))
}

regression <- function(...) list(task = "regression", ...)
classification <- function(classes) list(task = "classification", classes = classes)

own_outputs <- function(kind, model) {
  if (kind == "lm") {
    coefficients <- model$coefficients
    regression(outputs = if (NCOL(coefficients) > 1) colnames(coefficients))
  } else if (kind == "glm") {
    y <- if (is.null(model$model)) model$y else stats::model.response(model$model)
    binomial <- model$family$family %in% c("binomial", "quasibinomial")
    classes <- if (binomial && !is.matrix(y)) two_classes(y)
    if (is.null(classes)) regression() else classification(classes)
  } else if (kind == "rpart") {
    levels <- attr(model, "ylevels")
    type <- attr(model$terms, "dataClasses")[[1]]
    if (type %in% c("numeric", "logical")) levels <- as.vector(levels, type)
    if (model$method == "class") classification(levels) else regression()
  } else if (kind == "randomForest") {
    if (model$type == "regression") regression() else classification(model$classes)
  } else if (model$treetype == "Survival") {
    refuse("A survival forest predicts curves. Say which number to explain with predict=.")
  } else if (model$treetype == "Regression") {
    regression()
  } else {
    codes <- sort(model$forest$class.values)
    classification(model$forest$levels[codes] %or% codes)
  }
}

# The classes that one probability stands for. As in glm, it is that of not being the first level.
two_classes <- function(y) {
  if (is.character(y)) y <- factor(y)
  if (is.factor(y)) {
    if (nlevels(y) == 2) levels(y) else c(levels(y)[1], paste("not", levels(y)[1]))
  } else if (is.logical(y)) {
    c(FALSE, TRUE)
  } else if (is.numeric(y) && all(y %in% c(0, 1, NA))) {
    c(0L, 1L)
  }
}

# Where the predict function is the user's, a few of its predictions say what it returns.
probed_outputs <- function(spec, data, y) {
  rows <- unique(round(seq(1, nrow(data), length.out = 50)))
  used <- setdiff(names(data), spec$response)
  parts <- write_table(data[rows, used, drop = FALSE])
  parts$columns <- lapply(parts$columns, function(part) {
    if (part$kind == "time" && !nzchar(part$zone)) part$zone <- "UTC"
    part
  })
  scores <- score(spec, parts, "response")
  stated <- if (spec$kind == "DALEX") spec$model$model_info$type
  chances <- all(scores >= 0 & scores <= 1, na.rm = TRUE) && !identical(stated, "regression")
  if (ncol(scores) > 1) {
    labels <- colnames(scores) %or% if (nlevels(y) == ncol(scores)) levels(y)
    shares <- chances && all(abs(rowSums(scores) - 1) < 1e-4, na.rm = TRUE)
    if (shares) classification(labels) else regression(outputs = labels)
  } else if (chances && length(unique(y[!is.na(y)])) == 2 && length(two_classes(y))) {
    classes <- two_classes(if (is.factor(y)) droplevels(y) else y)
    # DALEX may have been told to explain the first class.
    target <- if (spec$kind == "DALEX") attr(spec$model$model, "predict_function_target_column")
    first <- is.character(classes) && isTRUE(target %in% c(1, classes[1]))
    classification(if (first) rev(classes) else classes)
  } else if (length(y) || length(stated)) {
    regression()
  }
}

# What Python needs to know of a specification.
summarise_model <- function(spec) {
  list(
    kind = spec$kind,
    label = spec$label,
    task = spec$task,
    classes = if (length(spec$classes)) write_column(spec$classes, "classes"),
    outputs = spec[["outputs"]],
    output = spec[["output"]],
    features = spec$features,
    response = spec$response,
    transformed = if (!is.null(spec$transformed)) deparse1(spec$transformed),
    scales = spec$scales,
    factors = names(Filter(is.factor, spec$inputs)),
    levels = lapply(unname(Filter(is.factor, spec$inputs)), function(f) setdiff(levels(f), NA)),
    X = if (!is.null(spec$X)) write_table(spec$X),
    y = if (!is.null(spec$y)) write_column(spec$y, "y")
  )
}
