# Makes rows.csv and both JSON files, in an R that has the package: Rscript make.R emmeans; Rscript make.R marginaleffects
package <- commandArgs(TRUE)
library(package, character.only = TRUE)
set.seed(1)
n <- 90
d <- data.frame(x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE, 3:1),
                h = sample(c("no", "yes"), n, TRUE), d = rbinom(n, 1, 0.3), k = sample(c(1, 2, 4), n, TRUE),
                w = round(rlnorm(n), 2))
d$y <- round(exp(1 + sin(d$x / 2) / 2 + d$z * (d$g == "b") / 3 + d$d / 4 + rnorm(n, sd = 0.2)), 3)
write.csv(d, "rows.csv", row.names = FALSE)
library(splines)

cases <- list()
add <- function(file, formula, method, variable, by = NULL, at = NULL, weights = NULL) {
  data <- if (file == "rows.csv") d else read.csv(file.path("../../../../shared/data/structured", file))
  data$amount <- if (is.null(weights)) 1 else data[[weights]]
  model <- do.call(lm, list(as.formula(formula), data, weights = data$amount))
  if (method == "slopes") {
    for (name in names(at)) data[[name]] <- at[[name]]
    table <- avg_slopes(model, newdata = data, variables = variable, by = if (is.null(by)) TRUE else by,
                        df = df.residual(model), numderiv = "richardson")
    if (!is.null(by)) table <- table[order(table[[by]]), ]
    table <- table[c("estimate", "conf.low", "conf.high")]
  } else {
    grid <- emmeans(model, variable, by = by, at = as.list(at))
    if (method == "contrasts") grid <- contrast(grid, "pairwise", adjust = "none")
    table <- as.data.frame(confint(grid))
    table <- table[ncol(table) - c(4, 1, 0)]
    # emmeans takes the later level from the earlier.
    if (method == "contrasts") table <- -table[c(1, 3, 2)]
  }
  case <- list(file = file, formula = formula, method = method, variable = variable, by = by, at = at,
               weights = weights, rows = unname(as.matrix(table)))
  cases[[length(cases) + 1]] <<- Filter(Negate(is.null), case)
}
curved <- "y ~ poly(x, 3) * h + z * g + d:z + factor(k)"
wages <- "wage ~ educ * female + exper + I(exper^2) + tenure"
if (package == "marginaleffects") {
  for (variable in c("x", "z", "g", "d")) add("rows.csv", curved, "slopes", variable)
  add("rows.csv", curved, "slopes", "x", by = "h", at = list(z = 1))
  add("rows.csv", curved, "slopes", "x", at = list(x = 2.5))
  add("rows.csv", curved, "slopes", "g", by = "d", weights = "w")
  add("rows.csv", "log(y) ~ ns(x, 3) * g + log(w)", "slopes", "x", by = "g")
  add("rows.csv", "log(y) ~ bs(x, 5) + log(w)", "slopes", "w")
  add("rows.csv", "y ~ 0 + g + x:g + offset(log(x))", "slopes", "x")
  for (variable in c("educ", "exper", "female")) add("wage1.csv", wages, "slopes", variable)
} else for (method in c("means", "contrasts")) {
  add("rows.csv", curved, method, "g")
  add("rows.csv", curved, method, "k", by = "h", weights = "w")
  add("rows.csv", curved, method, "x", by = "g", at = list(x = c(2, 5, 8), z = 1))
  add("rows.csv", "log(y) ~ ns(x, 3) * g * d + log(w)", method, "g")
  add("rows.csv", "y ~ 0 + g + x:g + offset(log(x))", method, "g")
  add("anorexia.csv", "Postwt ~ Prewt + Treat", method, "Treat")
  add("anorexia.csv", "Postwt ~ Prewt * Treat", method, "Treat", at = list(Prewt = c(75, 90)), by = "Prewt")
  add("toothgrowth.csv", "len ~ supp * factor(dose)", method, "dose")
  add("toothgrowth.csv", "len ~ supp * factor(dose)", method, "supp", by = "dose")
  add("wage1.csv", wages, method, "female")
}
writeLines(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = 10), paste0(package, ".json"))
