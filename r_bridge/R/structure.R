# A model's coefficients or trees, for structure.py. Its inputs are numbers there: a factor's are
# the positions of its levels, counted from zero. NULL for a model that only R can predict with.

model_structure <- function(spec) {
  inputs <- spec$inputs[spec$features]
  is_plain <- function(input) {
    if (is.factor(input)) nlevels(input) > 0 && !anyNA(levels(input))
    else (is.numeric(input) || is.logical(input)) && !is.object(input)
  }
  read <- switch(spec$kind,
    lm = , glm = linear_terms, rpart = rpart_nodes, ranger = , randomForest = forest_nodes
  )
  if (is.null(read) || !length(inputs) || !all(vapply(inputs, is_plain, NA))) return(NULL)
  # Another version of the model's package may store it otherwise.
  tryCatch(with_trials(read(spec$model, inputs), spec, inputs), error = function(e) NULL)
}

stored_structure <- function(stored) model_structure(loaded_model(stored))

# Adds rows that mix all levels, thresholds and their neighbours, and R's predictions for them.
with_trials <- function(found, spec, inputs, n = 200) {
  if (is.null(found)) return(NULL)
  splits <- which(found$left >= 0)[seq_len(1e5)]
  tested <- factor(found$feature[splits] + 1, seq_along(inputs))
  cuts <- split(as.double(found$threshold[splits]), tested)
  columns <- Map(function(input, cuts, j) {
    pool <- c(cuts, cuts + abs(cuts) * 2e-16, -1, 0, 0.5)
    if (!is.numeric(input)) pool <- seq_len(if (is.logical(input)) 2 else nlevels(input)) - 1
    draws <- (sin(j * n + seq_len(n)) * 1e4) %% 1 # scattered, and R's generator is left alone
    values <- pool[1 + floor(draws * length(pool))]
    if (isTRUE(found$takes_missing)) values[(seq_len(n) + j) %% 11 == 0] <- NA
    replace(write_column(input, ""), "values", list(as.array(values)))
  }, unname(inputs), cuts, seq_along(inputs))
  trials <- list(names = names(inputs), columns = columns)
  scales <- setNames(nm = c("response", if (spec$kind == "glm") "link"))
  scores <- lapply(scales, function(scale) suppressWarnings(score(spec, trials, scale)))
  c(found, list(trials = trials, scores = scores))
}

# Each term is the product of its numbers, times a weight for each combination of its factors'
# levels, of which the first factor's vary fastest. The intercept is a term of no inputs.
linear_terms <- function(model, inputs) {
  terms <- stats::delete.response(model$terms)
  only_names <- all(vapply(as.list(attr(terms, "variables"))[-1], is.name, NA))
  if (!only_names || !is.null(model$offset)) return(NULL)
  members <- apply(cbind(0, attr(terms, "factors")) > 0, 2, which, simplify = FALSE)
  n_levels <- vapply(inputs, function(input) if (is.logical(input)) 2L else nlevels(input), 1L)
  factors <- lapply(unname(members), function(at) at[n_levels[at] > 0])
  sizes <- vapply(factors, function(at) prod(n_levels[at]), 1)
  if (sum(sizes) * NROW(model$coefficients) > MAX_CELLS) return(NULL)

  # The design's rows for all those combinations, with every number at one.
  term <- rep(seq_along(sizes), sizes)
  codes <- matrix(1L, sum(sizes), length(inputs))
  for (k in which(sizes > 1)) {
    codes[term == k, factors[[k]]] <- arrayInd(seq_len(sizes[k]), n_levels[factors[[k]]])
  }
  rows <- Map(function(input, j) {
    if (is.factor(input)) as_factor(codes[, j], levels(input), is.ordered(input))
    else if (is.logical(input)) codes[, j] == 2 else codes[, j]
  }, inputs, seq_along(inputs))
  design <- stats::model.matrix(terms, list2DF(rows), model$contrasts)
  aliased <- is.na(model$coefficients)
  own <- design * outer(term, attr(design, "assign") + 1, `==`)
  list(
    weights = own %*% replace(model$coefficients, aliased, 0),
    members = lapply(unname(members), function(at) as.array(unname(at) - 1L)),
    link = model$family$link %or% "identity",
    aliased = any(aliased)
  )
}

# Values below the threshold go left. `sides` has a row for each node in `by_level`: 1 for a level
# that goes left, 3 for right, and 2 for one that the node never saw.
rpart_nodes <- function(model, inputs) {
  frame <- model$frame
  inner <- frame$var != "<leaf>"
  own <- replace(cumsum(c(1, inner + frame$ncompete + frame$nsurrogate))[seq_along(inner)], !inner, 1)
  kind <- unname(model$splits[own, "ncat"])
  threshold <- unname(model$splits[own, "index"])
  feature <- ifelse(inner, match(frame$var, names(inputs)), 1L)
  if (anyNA(feature)) return(NULL)
  number <- as.double(rownames(frame))
  child <- function(second) ifelse(inner, match(2 * number + second, number) - 1L, -1L)
  by_level <- which(inner & kind > 1)
  n_classes <- length(attr(model, "ylevels"))
  lapply(list(
    feature = feature - 1L, threshold = threshold, left = child(kind == 1), right = child(kind != 1),
    by_level = by_level - 1L,
    sides = (model$csplit %or% matrix(0, 0, 1))[threshold[by_level], , drop = FALSE],
    values = if (n_classes) frame$yval2[, 1 + n_classes + seq_len(n_classes)] else cbind(frame$yval),
    takes_missing = TRUE
  ), as.array)
}

# The trees end to end. Children are counted from zero within their tree, and are -1 at a leaf.
forest_nodes <- function(model, inputs) {
  forest <- model$forest
  known <- forest$independent.variable.names %or% names(forest$ncat)
  n_nodes <- sum(lengths(forest$split.values), forest$ndbigtree)
  n_classes <- max(1, length(forest$class.values), length(model$classes))
  if (!identical(known, names(inputs)) || !all(forest$is.ordered) || n_nodes * n_classes > MAX_CELLS) {
    return(NULL)
  }
  found <- if (inherits(model, "ranger")) ranger_nodes(forest) else random_forest_nodes(model)
  by_position <- vapply(inputs, is.factor, NA) & (forest$ncat %or% 1) == 1
  found$threshold <- found$threshold - unname(by_position)[found$feature + 1L]
  lapply(found, as.array)
}

ranger_nodes <- function(forest) {
  child <- function(side) {
    own <- function(tree) if (side <= length(tree)) tree[[side]] else 0 * tree[[1]]
    as.integer(unlist(lapply(forest$child.nodeIDs, own)))
  }
  left <- child(1)
  right <- child(2)
  threshold <- unlist(forest$split.values)
  codes <- forest$class.values
  leaves <- threshold[left == 0]
  if (forest$treetype == "Classification") leaves <- outer(leaves, sort(codes), `==`)
  if (forest$treetype == "Probability estimation") {
    shares <- matrix(unlist(forest$terminal.class.counts), ncol = length(codes), byrow = TRUE)
    leaves <- shares[, order(codes), drop = FALSE]
  }
  list(
    sizes = lengths(forest$split.values), feature = as.integer(unlist(forest$split.varIDs)),
    threshold = threshold, left = left - (left == 0), right = right, leaves = leaves,
    missing_left = child(3) != right, takes_missing = TRUE
  )
}

# At a split of an unordered factor, the threshold's bits are the levels that go left.
random_forest_nodes <- function(model) {
  forest <- model$forest
  used <- row(forest$nodestatus) <= rep(forest$ndbigtree, each = nrow(forest$nodestatus))
  left <- (forest$leftDaughter %or% forest$treemap[, 1, ])[used] - 1L
  right <- (forest$rightDaughter %or% forest$treemap[, 2, ])[used] - 1L
  feature <- pmax(forest$bestvar[used], 1L)
  leaves <- forest$nodepred[used][left < 0]
  if (model$type != "regression") leaves <- outer(leaves, seq_along(model$classes), `==`)
  list(
    sizes = forest$ndbigtree, feature = feature - 1L, threshold = forest$xbestsplit[used],
    left = left, right = right, leaves = leaves,
    by_bits = left >= 0 & unname(forest$ncat)[feature] > 1
  )
}
