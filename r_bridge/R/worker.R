# How the worker runs a function. Errors and warnings go back as values, with their messages.

# Names and labels that are not ASCII need this, whatever the user's locale.
if (!l10n_info()$`UTF-8`) Sys.setlocale("LC_CTYPE", "C.UTF-8")

Sys.unsetenv("R_DEFAULT_PACKAGES")
for (package in c("methods", "datasets", "grDevices", "graphics", "stats")) {
  library(package, character.only = TRUE)
}

# Compiling the bridge's functions would take far longer than running them. See `users_code`.
compiler::enableJIT(0)

unpack <- function(packed) {
  as_function <- function(number) {
    force(number)
    function(argument) if (length(answer <- call_back(number, argument))) unpack(answer)
  }
  rapply(list(unserialize(packed)), as_function, "python_function", how = "replace")[[1]]
}

invoke <- function(name, packed) {
  warnings <- character()
  error <- character()
  package <- character()
  value <- withCallingHandlers(
    tryCatch(
      do.call(name, unpack(packed), envir = environment(invoke)),
      error = function(condition) {
        error <<- conditionMessage(condition)
        if (inherits(condition, "packageNotFoundError")) package <<- condition$package
        NULL
      }
    ),
    warning = function(condition) {
      warnings <<- union(warnings, conditionMessage(condition))
      tryInvokeRestart("muffleWarning")
    }
  )
  list(value = value, error = error, package = package, warnings = warnings)
}

# A Python function that fails returns NULL. Python keeps the exception, and raises it later.
ask_python <- function(callback, argument) {
  answer <- callback(argument)
  if (is.null(answer)) stop("a Python function failed", call. = FALSE)
  answer
}

versions <- function(packages) {
  version_of <- function(package) {
    if (nzchar(system.file(package = package))) format(packageVersion(package)) else NA_character_
  }
  c(format(getRversion()), vapply(packages, version_of, "", USE.NAMES = FALSE))
}

# For tests and benchmarks: `code` is the source of a function, and `arguments` are its values.
run_function <- function(code, arguments) {
  do.call(eval(parse(text = code), new.env(parent = environment(invoke))), arguments)
}
