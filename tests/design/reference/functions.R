# Writes functions.json from simulated.csv: run `Rscript functions.R` in this folder, with R 4.5.
# Matrices are stored as their products with two random probe columns, for the fitted rows and for new ones.
library(jsonlite)
library(splines)
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
d <- read.csv("simulated.csv")
wider <- transform(d, x = 3 * x, z = 2 * z - 5, gappy = 3 * probe1)

case <- function(formula, subset = "TRUE", beyond = grepl("[nb]s\\(", formula)) {
  fit <- eval(bquote(lm(.(as.formula(formula)), d, subset = .(str2lang(subset)))))
  x <- model.matrix(fit)
  probed <- function(x) unname(crossprod(as.matrix(d[rownames(x), c("probe1", "probe2")]), x))
  list(
    formula = unbox(formula), subset = unbox(subset), rows = unbox(nrow(x)), products = probed(x),
    levels = unname(fit$xlevels), wider = if (beyond) probed(suppressWarnings(model.matrix(terms(fit), wider)))
  )
}
cases <- lapply(c(
  "y ~ ns(x, 4)", "y ~ ns(x)", "y ~ splines::ns(z, df = 2L) * b", "y ~ 0 + ns(x, 5, intercept = TRUE)",
  "y ~ ns(z, knots = c(6, 3))", "y ~ ns(z, 4, Boundary.knots = c(2, 8))", "y ~ ns(gappy, 3) + holey",
  "y ~ ns(z, knots = c(2, 4:6), Boundary.knots = c(0, 10))", "y ~ ns(time, 3)", "y ~ ns(dotted.name, 6)",
  "y ~ bs(x, 5)", "y ~ bs(x)", "y ~ bs(z, 4, degree = 1)", "y ~ 0 + bs(z, df = 7, degree = 2, intercept = TRUE)",
  "y ~ bs(z, knots = c(4, 4, 6), degree = 4)", "y ~ bs(z, 6, Boundary.knots = c(2, 8))",
  "y ~ bs(x, knots = 0):ns(z, 2)", "y ~ ns(pmax(x, 0), 4)", "y ~ bs(pmin(pmax(z, 4), 6), 8)",
  "y ~ asinh(x) + tanh(x) + atan(x) + tan(z) + trunc(3 * x) + qlogis(z / 10) + signif(z, 2)",
  "y ~ I(x - median(x)) + I(z > quantile(z, 0.3)) + as.integer(3 * x) + as.integer(flag) + I(z^2L)",
  "y ~ cut(z, c(0, 3, 6.5, Inf))", "y ~ cut(z, c(6, 2, 4)) * x", "y ~ cut(x, 4)", "y ~ cut(time, 3)",
  "y ~ cut(dotted.name, c(1, 5, 12, 20), right = FALSE)", "y ~ cut(gappy, c(-Inf, 0, Inf), c('low', 'high'))",
  "y ~ cut(dotted.name, c(1, 5, 12, 20), include.lowest = TRUE)", "y ~ cut(z, 3, labels = FALSE)",
  "y ~ cut(dotted.name, c(1, 5, 12, 20), right = FALSE, include.lowest = TRUE)",
  "y ~ cut(z, 5, dig.lab = 5)",
  "y ~ cut(1000 * z, c(0, 2500, 2501, 10000))", "y ~ relevel(cut(z, c(0, 3, 6, 10)), ref = '(3,6]')",
  "y ~ interaction(a, b)", "y ~ interaction(factor(k), flag, holey, sep = '_', drop = TRUE)",
  "y ~ interaction(cut(z, c(0, 5, 10), c('small', 'large')), k)", "y ~ addNA(holey) * x", "y ~ addNA(a)",
  "y ~ addNA(cut(gappy, c(-1, 0, 1)))", "y ~ factor(k, labels = c('few', 'some', 'many'))",
  "y ~ factor(k, c(10, 1.5, 2), c('many', 'few', 'some'))", "y ~ factor(x > 0, labels = c('below', 'above'))",
  "y ~ factor(dotted.name %% 3, levels = 2:0, labels = c('two', 'one', 'none'))",
  "y ~ relevel(factor(a, labels = c('H', 'L', 'M')), ref = 'M')"
), case)
cases <- c(cases, list(case("y ~ ns(z, 3) + bs(gappy, 4)", "x > -0.5"), case("y ~ cut(z, 4)", "z > 4")))

lines <- sapply(cases, toJSON, digits = I(12), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "functions.json")
