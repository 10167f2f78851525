# xaikit in R, through reticulate. The model stays in this session, and predicts here.
#
#   xk <- source(reticulate::import("r_bridge")$r_script())$value
#   ex <- xk$explainer(model, data, y)
#   xk$shapley(ex, data[1, ])

local({
  python <- reticulate::import("r_bridge.in_r")
  for (file in c("tables.R", "inputs.R", "models.R", "dalex_objects.R")) {
    sys.source(file.path(dirname(python$r_script()), "R", file), environment())
  }

  to_python <- function(value) {
    if (!is.null(attr(value, "xaikit"))) {
      attr(value, "xaikit")
    } else if (is.data.frame(value) || (is.matrix(value) && !is.null(colnames(value)))) {
      list(xaikit_table = write_table(value))
    } else if (is.list(value)) {
      lapply(value, to_python)
    } else if (is.atomic(value) && length(value) > 1 && is.null(dim(value))) {
      list(xaikit_column = write_column(value, "argument"))
    } else {
      if (is.factor(value)) as.character(value) else value
    }
  }

  run <- function(owner, name, arguments) {
    named <- nzchar(names(arguments) %or% character(length(arguments)))
    arguments <- lapply(arguments, to_python)
    found <- python$run(owner, name, unname(arguments[!named]), arguments[named])
    if (is.null(found$table)) return(as_handle(found$value))
    structure(read_table(found$table), xaikit = found$value)
  }

  # A Python module, such as `xk$datasets`, offers its functions in the same way.
  as_handle <- function(value) {
    if (inherits(value, "python.builtin.module")) handle(value) else value
  }

  handle <- function(module, ...) structure(list(.module = module, ...), class = "xaikit_module")

  explainer <- function(model, data = NULL, y = NULL, predict = NULL, ...) {
    if (!is.null(data)) data <- as.data.frame(data)
    spec <- describe_model(model, data, predict, y)
    python$explainer(
      summarise_model(spec),
      function(table, scale) score(spec, table, scale),
      if (!is.null(data)) write_table(data[intersect(spec$features %or% names(data), names(data))]),
      if (!is.null(y)) write_column(y, "y"),
      to_python(list(...))
    )
  }

  part <- function(result, name, ...) run(to_python(result), name, list(...))

  save_plot <- function(result, file, ...) {
    drawn <- part(result, "plot", ...)
    drawn$figure$savefig(path.expand(file), dpi = 150)
    reticulate::import("matplotlib.pyplot")$close(drawn$figure)
    invisible(file)
  }

  as_dalex <- function(result, ...) {
    dalex_object(python$for_dalex(to_python(result), to_python(list(...))))
  }

  save_rds <- function(result, path, ...) saveRDS(as_dalex(result, ...), path)

  registerS3method("$", "xaikit_module", function(x, name) {
    own <- .subset2(x, name)
    if (!is.null(own)) return(own)
    module <- .subset2(x, ".module")
    if (is.null(module) && name %in% c("datasets", "dalex", "iml")) return(run(NULL, name, list()))
    function(...) run(module, name, list(...))
  }, baseenv())

  handle(
    NULL,
    explainer = explainer, part = part, save_plot = save_plot, as_dalex = as_dalex,
    save_rds = save_rds
  )
}, envir = new.env(parent = asNamespace("utils")))
