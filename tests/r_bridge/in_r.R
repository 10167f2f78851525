# Run by test_in_r.py. Every reference is worked out in R, and each `check` leaves a line in a file.

check <- function(name, code) {
  verdict <- tryCatch({ code; "ok" }, error = function(e) gsub("\\s+", " ", conditionMessage(e)))
  cat(name, "\t", verdict, "\n", sep = "", file = "verdicts.tsv", append = TRUE)
}
same <- function(ours, expected) {
  stopifnot(all.equal(as.vector(ours), as.vector(expected), tolerance = 1e-10, check.names = FALSE))
}
stops <- function(code, pattern) {
  message <- tryCatch({ code; "no error" }, error = conditionMessage)
  if (!grepl(pattern, message)) stop(message)
}

set.seed(1)
n <- 60
X <- data.frame(
  `größe m` = rnorm(n),
  k = sample(5L, n, TRUE),
  f = factor(sample(c("w", "a", "m"), n, TRUE), c("w", "a", "m")),
  o = ordered(sample(c("low", "high"), n, TRUE), c("low", "high")),
  b = runif(n) < 0.5,
  day = as.Date("2020-01-01") + sample(30, n, TRUE),
  row.names = paste0("r", seq_len(n)), check.names = FALSE
)
y <- X[[1]] * X$k + (X$f == "a") + X$b + as.integer(X$o) + rnorm(n, sd = 0.2)
d <- cbind(X, y)
linear <- lm(y ~ ., d)
gaps <- setNames(X[1:5], c("u", "k", "f", "o", "b"))
gaps$k[1:8] <- gaps$f[5:12] <- gaps$b[c(1, 20)] <- NA
labels <- cut(y, quantile(y, 0:3 / 3), c("c", "a", "b"), include.lowest = TRUE)
tree <- rpart::rpart(labels ~ ., cbind(gaps, labels), minsplit = 4)

before <- c(ls(), "before", "xk")
xk <- source(reticulate::import("r_bridge")$r_script())$value
check("sourcing adds no names", stopifnot(setequal(ls(), before)))
ex <- xk$explainer(linear, d, "y")
shapley <- xk$shapley(ex, d[2:3, ])

check("a target on another scale than the formula's is refused", {
  stops(xk$explainer(lm(log(mpg) ~ wt, mtcars), mtcars, "mpg"), "predicts log.mpg., which cannot")
})

check("Shapley values of a linear model are its centred terms", {
  stopifnot(
    identical(class(shapley), "data.frame"),
    identical(shapley$feature, rep(names(X), 2)),
    identical(unique(shapley$row), c("r2", "r3"))
  )
  same(shapley$contribution, t(predict(linear, d[2:3, ], type = "terms")))
  same(xk$part(shapley, "base")$base, rep(mean(y), 2))
})

check("values keep their type, or stand beside their text", {
  same(shapley$value_number[1:3], c(X[2, 1], X$k[2], NA))
  same(shapley$value[3], as.character(X$f[2]))
  days <- as.Date(c("2020-01-05", "2020-03-01"))
  profile <- xk$ceteris_paribus(ex, d[1, ], grid = list(day = days))
  stopifnot(identical(profile$value, days))
  same(profile$prediction, predict(linear, cbind(X[c(1, 1), -6], day = days)))
  same(xk$ceteris_paribus(ex, d[1, ], grid = list(k = 2))$value, 2)
})

check("missing values and classes reach the model", {
  classes <- xk$explainer(tree, gaps, labels)
  same(classes$predict(gaps), predict(tree, gaps))
  found <- xk$shapley(classes, gaps[1, ])
  totals <- tapply(found$contribution, found$output, sum)[levels(labels)]
  same(totals, predict(tree, gaps)[1, ] - colMeans(predict(tree, gaps)))
  same(xk$part(found, "select", "a")$contribution, found$contribution[found$output == "a"])
})

check("a function, a predict function and a DALEX explainer are models", {
  for (own in list(
    xk$explainer(function(rows) predict(linear, rows), X),
    xk$explainer(list(fit = linear), d, "y", function(m, rows) predict(m$fit, rows)),
    xk$explainer(DALEX::explain(linear, X, y, verbose = FALSE))
  )) {
    same(xk$shapley(own, X[2:3, ])$contribution, shapley$contribution)
  }
})

check("options are R's numbers, vectors, lists and data frames", {
  found <- xk$shapley(ex, d[2, ], groups = list(both = c("k", "f")), background = d[1, ])
  terms <- predict(linear, d[1:2, ], type = "terms")
  same(found$contribution[found$feature == "both"], sum(diff(terms[, c("k", "f")])))
  sampled <- function() xk$shapley(ex, d[2, ], method = "strumbelj", budget = 300, random_state = 1)
  same(sampled()$contribution, sampled()$contribution)
  stopifnot(xk$part(sampled(), "provenance")$seed == 1)
})

check("R fits the model again", {
  fit <- function(X, y) lm(y ~ ., cbind(Filter(function(x) length(unique(x)) > 1, X), y))
  found <- xk$drop_column_importance(ex, train = list(X, y), features = "f", fit = fit)
  same(found$altered, sqrt(mean(residuals(update(linear, ~ . - f))^2)))
})

check("results plot, save and become DALEX's", {
  xk$save_plot(xk$ceteris_paribus(ex, d[1, ], features = "k"), "profile.png")
  stopifnot(identical(readBin("profile.png", "raw", 4)[-1], charToRaw("PNG")))
  xk$part(shapley, "save", "shapley.json")
  same(xk$load("shapley.json")$contribution, shapley$contribution)
  xk$save_rds(shapley, "shapley.rds", row = "r3")
  stopifnot(inherits(plot(readRDS("shapley.rds")), "ggplot"))
  same(xk$as_dalex(shapley, row = "r3")$contribution, shapley$contribution[7:12])
})

check("errors and warnings name their cause", {
  stops(xk$shaply(ex, d[1, ]), "Did you mean 'shapley'")
  stops(xk$shapley(linear, d[1, ]), "xk\\$explainer")
  stops(xk$explainer(linear), "Pass the data")
  stops(xk$explainer(linear, d, "z"), "no column 'z'")
  stops(xk$shapley(ex, d[1, -2]), "lacks the columns 'k'")
  stops(xk$shapley(ex, replace(d[1, ], "f", "new")), "'f' holds 'new'")
  stops(xk$shapley(ex, d[1, ], n_jobs = 2), "one thread")
  stops(xk$as_dalex(shapley[1:6, ]), "Use it unchanged")
  stops(xk$performance(xk$explainer(linear, X)), "^[^:]*targets: xk.explainer.model, data, y")
  stops(xk$local_fidelity(ex, d[1:2, ]), "rows\\[1, \\]")
  stops(xk$shapley(xk$explainer(function(rows) stop("True to R"), X), X[1, ]), "True to R")
  heard <- NULL
  withCallingHandlers(
    xk$explainer(function(rows) { warning("careful"); rows$k }, X),
    warning = function(w) { heard <<- conditionMessage(w); invokeRestart("muffleWarning") }
  )
  stopifnot(identical(heard, "careful"))
})
