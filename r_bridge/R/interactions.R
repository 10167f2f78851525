# iml's H of each column against the rest, or with the column `other`, and the rows that it draws
# for each: one line of positions, counted from zero. Any row with the same values will do.
iml_interaction <- function(model, data, other, size, seed) {
  frame <- as_frame(data, model$layout, logicals = FALSE)
  partner <- column_names(other)[length(other) > 0]
  own <- setdiff(colnames(frame), partner)
  size <- min(size, nrow(frame))
  keys <- function(table) do.call(paste, lapply(table, function(x) sprintf("%a", as_codes(x))))
  drawn <- list()
  log <- function(newdata) {
    if (nrow(newdata) <= nrow(frame)) return() # a probe
    newdata <- as.data.frame(newdata)
    if (length(partner)) { # the table starts with each drawn row's pair of values, in every row
      at <- (seq_len(size) - 1) * nrow(frame) + 1
      names <- c(own[length(drawn) + 1], partner)
    } else { # the table ends with the drawn rows
      at <- nrow(newdata) - size + seq_len(size)
      names <- colnames(frame)
    }
    drawn[[length(drawn) + 1]] <<- match(keys(newdata[at, names]), keys(frame[names])) - 1L
  }
  predictor <- iml_predictor(model, frame, log = log)
  set.seed(seed)
  found <- iml::Interaction$new(predictor, if (length(partner)) partner, size)$results
  h <- found$.interaction[match(own, sub(":.*", "", found$.feature))]
  list(h = h, rows = do.call(rbind, drawn))
}
