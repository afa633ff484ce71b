# Makes mgcv.json. Run it in the folder of structured data sets, with the path of the file to write.
library(mgcv)
set.seed(1)
n <- 160
d <- data.frame(x = runif(n), z = runif(n), w = rnorm(n), g = factor(rep(1:16, each = 10)), f = factor(c("a", "b")))
d[1:3] <- round(d[1:3], 3)
d$y <- round(sin(6 * d$x) + 4 * (d$z - 0.5)^2 + 0.3 * d$w + rnorm(16, sd = 0.3)[d$g] + rnorm(n, sd = 0.3), 3)
figures <- function(formula, data, ours = deparse(formula)) {
  fit <- gam(formula, data = data, method = "REML")
  rows <- seq(1, nrow(data), 8)
  curve <- predict(fit, data[rows, ], se.fit = TRUE, unconditional = TRUE)
  curves <- Filter(function(each) !inherits(each, "random.effect"), fit$smooth)
  list(formula = ours, mean = as.vector(curve$fit), se = as.vector(curve$se.fit), sigma2 = fit$sig2,
       df = I(sapply(curves, function(each) sum(fit$edf[each$first.para:each$last.para]))))
}
mcycle <- read.csv("mcycle.csv")
jsonlite::write_json(list(
  data = as.list(d),
  simulated = list(figures(y ~ s(x) + w, d), figures(y ~ s(x) + s(z) + w, d), figures(y ~ f + s(x, by = f), d),
                   figures(y ~ s(x) + s(z) + w + s(g, bs = "re"), d, "y ~ s(x) + s(z) + w + (1 | g)"),
                   figures(y ~ s(x) + s(z) + w + g, d, "y ~ s(x) + s(z) + w | g")),
  mcycle = list(figures(accel ~ s(times), mcycle), figures(accel ~ s(times, k = 20), mcycle))
), commandArgs(TRUE)[1], auto_unbox = TRUE, digits = 5)
