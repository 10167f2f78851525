# Where the worker's models and tables come from. A model is written to the file `to`, which Python
# keeps, so that any worker can load it again.

fit_model <- function(code, data, seed, predict, target, folder, key, to) {
  # These attach themselves when the code first names them.
  for (package in c("rpart", "randomForest", "ranger")) {
    if (!exists(package)) autoload(package, package)
  }
  scope <- new.env(parent = globalenv())
  if (!is.null(data)) scope$data <- data <- read_table(data, text = as_sorted_factor)
  before <- setwd(folder)
  on.exit(setwd(before))
  set.seed(seed)
  model <- users_code(eval(parse(text = code), scope))
  after <- if (is.data.frame(scope$data)) as.data.frame(scope$data) else data
  spec <- describe_model(model, after, as_predict(predict, scope), target = target)
  inputs <- setdiff(spec$features %or% names(after), spec$response)
  for (name in if (is.null(spec$X)) intersect(inputs, names(data))) {
    check_unchanged(data[[name]], after[[name]], name)
  }
  store_model(spec, .packages(), key, to)
}

# The code may drop rows, or make a factor of a column. Other changes would not be made again
# on the rows that are explained.
check_unchanged <- function(before, after, name) {
  plain <- function(column) if (is.factor(column)) as.character(column) else as.vector(column)
  same_rows <- length(before) == length(after)
  before <- plain(before)
  after <- plain(after)
  same <- if (same_rows) before == after else after %in% before
  if (!all(same, na.rm = TRUE)) {
    refuse(
      "The code changes the values of column '", name, "', so the model would be explained on ",
      "other values than it was fitted on. Transform it in the formula, or in Python."
    )
  }
}

# `code` is an expression in `model` and `newdata`, or the source of a function of the two.
as_predict <- function(code, scope) {
  if (is.null(code)) return(NULL)
  body <- parse(text = code, keep.source = FALSE)
  if (length(body) == 1 && identical(as.list(body[[1]])[[1]], as.name("function"))) {
    return(eval(body, scope))
  }
  as.function(c(alist(model = , newdata = ), as.call(c(as.name("{"), body))), scope)
}

# `needed` packages must be there; `attached` ones are attached if they are.
read_model <- function(path, data, predict, target, needed, attached, key, to) {
  lapply(needed, library, character.only = TRUE)
  attach_packages(attached)
  if (!is.null(data)) data <- read_table(data, text = as_sorted_factor)
  predict <- as_predict(predict, new.env(parent = globalenv()))
  model <- read_saved(path)
  if (is.data.frame(model)) refuse(path, " holds a table, not a model. Use read_rds_table.")
  spec <- describe_model(model, data, predict, target = target)
  spec$namespaces <- union(spec$namespaces, needed)
  store_model(spec, c(needed, attached), key, to)
}

read_saved <- function(path) {
  tryCatch(readRDS(path), error = function(condition) {
    if (inherits(condition, "packageNotFoundError")) stop(condition)
    connection <- gzfile(path, "rb")
    on.exit(close(connection))
    if (identical(suppressWarnings(readBin(connection, "raw", 2)), charToRaw("RD"))) {
      refuse(path, " was written by save(). In R, load() it and write one object with saveRDS().")
    }
    refuse(path, " is damaged, or is not an RDS file (", conditionMessage(condition), ").")
  })
}

read_saved_table <- function(path) plain_table(read_saved(path), path)

package_table <- function(name, package) {
  loadNamespace(package)
  items <- utils::data(package = package)$results[, "Item"]
  at <- match(name, sub(" .*", "", items)) # "beaver1 (beavers)" is in the file "beavers"
  if (is.na(at)) return(list(known = sub(" .*", "", items)))
  found <- new.env()
  utils::data(list = gsub(".*[(]|[)]", "", items[at]), package = package, envir = found)
  plain_table(found[[name]], name)
}

plain_table <- function(object, what) {
  if (!is.data.frame(object) && !is.matrix(object) && !is.table(object)) {
    refuse(what, " holds an R object of class ", quoted(class(object)), ", not a table.")
  }
  write_table(object)
}

store_model <- function(spec, attached, key, to) {
  summary <- summarise_model(spec)
  spec$X <- spec$y <- spec$scales <- NULL
  spec$attached <- attached
  connection <- file(to, "wb")
  on.exit(close(connection))
  suppressWarnings(serialize(spec, connection, xdr = FALSE)) # it warns of each attached package
  keep_loaded(spec, key)
  summary
}

attach_packages <- function(packages) {
  for (package in rev(setdiff(packages, .packages()))) {
    if (nzchar(system.file(package = package))) library(package, character.only = TRUE)
  }
}

# The few models last used, by key. `stored$fetch` has Python write any other to a file.
LOADED <- new.env()
MAX_LOADED <- 8

loaded_model <- function(stored) {
  spec <- LOADED$models[[stored$key]]
  if (is.null(spec)) {
    path <- tempfile()
    on.exit(unlink(path))
    ask_python(stored$fetch, path)
    spec <- readRDS(path)
    lapply(spec$namespaces, loadNamespace)
    attach_packages(spec$attached)
  }
  keep_loaded(spec, stored$key)
}

keep_loaded <- function(spec, key) {
  others <- LOADED$models[names(LOADED$models) != key]
  LOADED$models <- c(setNames(list(spec), key), head(others, MAX_LOADED - 1))
  spec
}

score_stored <- function(stored, table, scale) score(loaded_model(stored), table, scale)
