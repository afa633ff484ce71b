# Makes panel.csv, and estimatr.json from it: Rscript make.R
library(estimatr)
set.seed(1)
n <- 120
d <- data.frame(g = sample(10, n, TRUE, (1:10 + 2)^1.5), t = sample(4, n, TRUE), row = 1:n)
d$x <- round(rnorm(n) + rnorm(10)[d$g], 3)
d$z <- round(rexp(n)^2, 3)
d$w <- round(rlnorm(n), 3)
d$y <- round(d$x + rnorm(10)[d$g] + rnorm(n) * (1 + abs(d$x)), 3)
write.csv(d, "panel.csv", row.names = FALSE)

cases <- list()
for (controls in c("", "+ factor(g) + factor(t)")) for (cluster in c("g", "row")) for (weighted in c(FALSE, TRUE)) {
  d$by <- d[[cluster]]
  d$amount <- if (weighted) d$w else 1
  of <- function(terms) lm_robust(as.formula(paste("y ~", terms, controls)), d, clusters = by, weights = amount)
  row <- function(fit, name) unname(c(fit$conf.low[name], fit$conf.high[name], fit$df[name]))
  # Beside z - 2 x, the coefficient of x is that of x plus twice that of z.
  rows <- list(x = row(of("x + z"), "x"), z = row(of("x + z"), "z"), "x + 2 * z" = row(of("x + I(z - 2 * x)"), "x"))
  if (controls == "") rows[["Intercept + x + 3 * z"]] <- row(of("I(x - 1) + I(z - 3)"), "(Intercept)")
  cases[[length(cases) + 1]] <- list(effects = controls != "", cluster = cluster, weighted = weighted, rows = rows)
}
writeLines(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = 12, pretty = TRUE), "estimatr.json")
