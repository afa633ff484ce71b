# Simulates chains.csv.gz, and writes what coda says of them to coda.json. Run it in this folder.
library(coda)
set.seed(1)
n <- 4001
one_chain <- function() {
  moved <- cumsum(runif(n) < 0.3) + 1
  round(cbind(
    independent = rnorm(n, 5),
    slow = arima.sim(list(ar = 0.93), n),
    antithetic = arima.sim(list(ar = -0.5), n) + 0.1,
    rejecting = rexp(n)[moved],
    settling = rnorm(n) + 1.5 * exp(-(1:n) / 400),
    drifting = rnorm(n) + 0.25 * (1:n) / n
  ), 2)
}
chains <- mcmc.list(mcmc(one_chain()), mcmc(one_chain()))
write.csv(data.frame(chain = rep(1:2, each = n), as.matrix(chains)), gzfile("chains.csv.gz"), row.names = FALSE)

by_chain <- function(measure) unname(sapply(chains, measure))
overall <- summary(chains)
hpd <- HPDinterval(mcmc(as.matrix(chains)), 0.9)
answers <- list(
  mean = overall$statistics[, "Mean"], sd = overall$statistics[, "SD"],
  naive_se = overall$statistics[, "Naive SE"], mcse = overall$statistics[, "Time-series SE"],
  q2.5 = overall$quantiles[, "2.5%"], q75 = overall$quantiles[, "75%"],
  hpd_low = hpd[, "lower"], hpd_high = hpd[, "upper"], ess = effectiveSize(chains),
  autocorrelation = t(autocorr.diag(chains, lags = c(1, 5, 10, 50))),
  geweke_z = by_chain(function(x) geweke.diag(x)$z),
  stationarity_p = by_chain(function(x) heidel.diag(x)[, "pvalue"]),
  discarded = by_chain(function(x) heidel.diag(x)[, "start"] - 1),
  stationary_mean = by_chain(function(x) heidel.diag(x)[, "mean"]),
  half_width = by_chain(function(x) heidel.diag(x)[, "halfwidth"]),
  burn_in_needed = by_chain(function(x) raftery.diag(x)$resmatrix[, "M"]),
  total_needed = by_chain(function(x) raftery.diag(x)$resmatrix[, "N"])
)
writeLines(jsonlite::toJSON(answers, digits = NA, na = "null", pretty = TRUE), "coda.json")
