# xaikit in R, through reticulate. The model stays in this session, and predicts here.
#
#   xk <- source(reticulate::import("r_bridge")$r_script())$value
#   ex <- xk$explainer(model, data, y)
#   xk$shapley(ex, data[1, ])

local({
  python <- reticulate::import("r_bridge.in_r")
  for (file in c("tables", "inputs", "models", "scores", "structure", "dalex_objects")) {
    sys.source(file.path(dirname(python$r_script()), "R", paste0(file, ".R")), environment())
  }

  # A Python object stays behind a handle, so that tables reach its methods with their types.
  # NULL stands for the public names of xaikit and r_bridge.
  handle <- function(object, ...) structure(list(.object = object, ...), class = "xaikit_object")

  # R keeps a data frame's attributes when its rows change, so the result is kept with its table.
  result_behind <- function(table) {
    kept <- attr(table, "xaikit")
    if (!is.null(kept) && identical(as.list(table)[names(kept$columns)], kept$columns)) kept$result
  }

  to_python <- function(value) {
    if (inherits(value, "xaikit_object")) {
      .subset2(value, ".object")
    } else if (is.data.frame(value) || (is.matrix(value) && !is.null(colnames(value)))) {
      result_behind(value) %or% list(xaikit_table = write_table(value))
    } else if (is.list(value) && is.object(value)) {
      refuse("xaikit cannot take an R object of class ", quoted(class(value)), " here. ",
             "Pass a model to xk$explainer(model, data) first.")
    } else if (is.list(value)) {
      lapply(value, to_python)
    } else if (is.atomic(value) && is.null(dim(value)) && (length(value) > 1 || is.object(value))) {
      list(xaikit_column = write_column(value, "argument"))
    } else {
      value
    }
  }

  from_python <- function(found) {
    if (is.null(found$table)) {
      return(if (reticulate::is_py_object(found$value)) handle(found$value) else found$value)
    }
    table <- read_table(found$table)
    if (is.null(found$value)) return(table)
    structure(table, xaikit = list2env(list(result = found$value, columns = as.list(table))))
  }

  # Calls a function of in_r.py. What xaikit refuses or warns of becomes R's own condition.
  attempt <- function(name, ...) {
    outcome <- python$attempt(python[[name]], ...)
    for (message in outcome$warnings) warning(message, call. = FALSE)
    if (is.null(outcome$error)) outcome$value else refuse(outcome$error)
  }

  run <- function(owner, name, arguments = list()) {
    named <- nzchar(names(arguments) %or% character(length(arguments)))
    options <- lapply(arguments[named], to_python)
    if (is.function(options[["fit"]])) options$fit <- refitter(options$fit)
    from_python(attempt("run", owner, name, unname(lapply(arguments[!named], to_python)), options))
  }

  as_result <- function(table) {
    result_behind(table) %or% refuse(
      "This is not a data frame as xaikit returned it. Use it unchanged, or explain fewer rows, ",
      "features or outputs."
    )
  }

  python_model <- function(spec) {
    scorer <- function(table, scale) score(spec, table, scale)
    python$model(summarise_model(spec), scorer, function() model_structure(spec))
  }

  # `fit` is a function of a data frame and its targets, for the methods that fit the model again.
  refitter <- function(fit) {
    force(fit)
    python$Refit(function(X, y) {
      X <- read_table(X)
      y <- read_column(y)
      python_model(describe_model(fit(X, y), X, y = y))
    })
  }

  explainer <- function(model, data = NULL, y = NULL, predict = NULL, ...) {
    if (!is.null(data)) data <- as.data.frame(data)
    target <- if (is.character(y) && length(y) == 1) y
    if (length(target)) y <- data[[target]] %or% refuse("data has no column '", target, "' for y.")
    spec <- describe_model(model, data, predict, y, target)
    if (is.null(data) && is.null(spec$X)) refuse("Pass the data too: xk$explainer(model, data).")
    used <- intersect(spec$features %or% names(data), names(data))
    handle(attempt(
      "explainer",
      python_model(spec),
      if (!is.null(data)) write_table(data[used]),
      if (!is.null(y)) write_column(y, "y"),
      to_python(list(...))
    ))
  }

  part <- function(result, name, ...) run(as_result(result), name, list(...))

  save_plot <- function(result, file, ...) {
    run(python, "save_plot", list(as_result(result), path.expand(file), ...))
    invisible(file)
  }

  as_dalex <- function(result, ...) {
    dalex_object(attempt("for_dalex", as_result(result), to_python(list(...))))
  }

  save_rds <- function(result, path, ...) saveRDS(as_dalex(result, ...), path)

  method <- function(generic, body) registerS3method(generic, "xaikit_object", body, topenv())
  method("$", function(x, name) {
    object <- .subset2(x, ".object")
    call <- function(...) run(object, name, list(...))
    .subset2(x, name) %or% if (attempt("is_function", object, name)) call else call()
  })
  method(".DollarNames", function(x, pattern = "") {
    known <- c(names(x)[-1], python$public_names(.subset2(x, ".object")))
    grep(pattern, sort(unique(known)), value = TRUE)
  })
  method("print", function(x, ...) {
    print(.subset2(x, ".object") %or% noquote("xaikit. Start with xk$explainer(model, data, y)."))
    invisible(x)
  })

  handle(
    NULL,
    explainer = explainer, part = part, save_plot = save_plot, as_dalex = as_dalex,
    save_rds = save_rds
  )
}, envir = new.env(parent = asNamespace("utils")))
