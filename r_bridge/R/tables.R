# Data frames from the parts that tables.py makes, and back. Levels are counted from zero.

read_table <- function(parts, text = identity) {
  columns <- lapply(parts$columns, function(part) {
    if (part$kind == "character") text(read_column(part)) else read_column(part)
  })
  list2DF(setNames(columns, as.character(unlist(parts$names))))
}

read_column <- function(part) {
  values <- as.double(part$values)
  if (part$kind %in% c("factor", "ordered", "character")) {
    levels <- as.character(unlist(part$levels))
    if (part$kind == "character") return(levels[values + 1])
    return(as_factor(as.integer(values) + 1L, levels, part$kind == "ordered"))
  }
  if (anyNA(values)) values[is.na(values)] <- NA
  if (!is.null(part$ticks)) values <- part$start + values / part$ticks
  switch(part$kind,
    double = values,
    integer = as_whole(values),
    logical = as.logical(values),
    date = .Date(values),
    time = .POSIXct(values, if (nzchar(part$zone)) part$zone else "UTC"),
    duration = .difftime(values, "secs")
  )
}

# `factor` would make text of the codes, and then look each one up.
as_factor <- function(codes, levels, ordered) {
  attributes(codes) <- list(levels = levels, class = c(if (ordered) "ordered", "factor"))
  codes
}

# A fraction on a grid, or a number past 32 bits, leaves the column as doubles.
as_whole <- function(values) {
  whole <- suppressWarnings(as.integer(values))
  if (identical(as.double(whole), values)) whole else values
}

# Levels in the order of their characters' code points, as in Python, whatever the locale.
as_sorted_factor <- function(text) factor(text, sort(unique(text), method = "radix"))

write_table <- function(frame) {
  frame <- as.data.frame(frame, optional = !is.null(colnames(frame)))
  list(
    names = names(frame),
    columns = unname(Map(write_column, frame, names(frame))),
    rows = write_column(attr(frame, "row.names"), "row names")
  )
}

write_column <- function(column, name) {
  part <- function(kind, values, ...) list(kind = kind, values = as.array(as.double(values)), ...)
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (is.list(column) || NCOL(column) > 1 || is.complex(column) || inherits(column, "integer64")) {
    refuse("Column '", name, "' is a ", class(column)[1], ". Make it one plain column in R.")
  } else if (is.factor(column) || is.character(column)) {
    kind <- if (is.ordered(column)) "ordered" else if (is.factor(column)) "factor" else "character"
    levels <- if (is.factor(column)) levels(column) else unique(column)
    levels <- levels[!is.na(levels)]
    part(kind, match(as.character(column), levels) - 1, levels = levels)
  } else if (inherits(column, "Date")) {
    part("date", column)
  } else if (inherits(column, "POSIXct")) {
    part("time", column, zone = c(attr(column, "tzone"), "")[1])
  } else if (inherits(column, "difftime")) {
    part("duration", as.double(column, units = "secs"))
  } else {
    part(if (is.logical(column)) "logical" else typeof(column), column)
  }
}

refuse <- function(...) stop(..., call. = FALSE)

quoted <- function(names, limit = 8) {
  rest <- if (length(names) > limit) paste(" and", length(names) - limit, "more")
  paste0(paste0("'", head(names, limit), "'", collapse = ", "), rest)
}
