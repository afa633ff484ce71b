# Writes peers.json: simulated data, with what survival::survreg and quantreg::rq make of it. Run it in this folder.
suppressMessages({library(survival); library(quantreg)})
set.seed(1)
n <- 600
d <- data.frame(x = round(runif(n, 0, 2), 3), z = round(rnorm(n), 3), limit = round(runif(n, 0, 2), 3))
d$y <- round(1 + d$x - 0.5 * d$z + rt(n, 5), 3)
d$spread <- round(1 + d$x - 0.5 * d$z + (0.5 + d$x) * rnorm(n), 3)
table <- function(estimate, se) list(estimate = unname(estimate), se = unname(se))
tobit <- function(low, high, ...) {
  outcome <- Surv(ifelse(d$y <= low, NA, pmin(d$y, high)), ifelse(d$y >= high, NA, pmax(d$y, low)), type = "interval2")
  fit <- survreg(outcome ~ x + z, d, ...)
  c(table(coef(fit), sqrt(diag(vcov(fit)))[1:3]), scale = fit$scale)
}
quantile_fit <- function(tau) {
  found <- coef(summary(rq(spread ~ x + z, tau, d), se = "nid"))
  table(found[, 1], found[, 2])
}
jsonlite::write_json(list(
  data = as.list(d),
  below = tobit(1.5, Inf, dist = "gaussian"), above = tobit(-Inf, 2.5, dist = "gaussian"),
  both = tobit(d$limit, 3, dist = "gaussian"), student = tobit(d$limit, 3, dist = "t", parms = 5),
  quantiles = lapply(c(`0.1` = 0.1, `0.5` = 0.5, `0.9` = 0.9), quantile_fit)
), "peers.json", auto_unbox = TRUE, digits = 8)
