# Makes least_squares.json from simulated rows: Rscript make.R
set.seed(1)
rows <- function(n) data.frame(
  x = round(rnorm(n, 10, 3), 2), z = round(runif(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
  w = round(runif(n, 0.3, 3), 1)
)
data <- transform(rows(30), y = round(exp(1 + 0.1 * x + z + (g == "b") + rnorm(30, sd = 0.3)), 2))
new <- rows(4)

case <- function(formula, weighted = FALSE) {
  fit <- if (weighted) lm(as.formula(formula), data, weights = w) else lm(as.formula(formula), data)
  bounds <- function(kind) unname(predict(fit, new, interval = kind, level = 0.9, weights = if (weighted) new$w else 1))
  list(
    formula = formula, weighted = weighted, confidence = bounds("confidence"), prediction = bounds("prediction"),
    residual = unname(rstandard(fit)), leverage = unname(hatvalues(fit))
  )
}
cases <- list(
  case("y ~ x + z"), case("log(y) ~ poly(x, 3) + scale(z) * g"), case("y ~ x + g", weighted = TRUE),
  case("log(y) ~ 0 + x + offset(z)"), case("y ~ 1")
)
jsonlite::write_json(
  list(data = data, new = new, cases = cases), "least_squares.json",
  dataframe = "columns", digits = 12, auto_unbox = TRUE
)
