# Makes panel.csv, and gls.json from it: Rscript make.R
library(nlme)
set.seed(1)
d <- expand.grid(t = 1:50, firm = 1:12)
d$g <- c("a", "b", "c")[d$firm %% 3 + 1]
d$x <- round(rnorm(600), 3)
d$w <- round(runif(600, 0.5, 2), 3)
d$serial <- round(1 + d$x + c(replicate(12, arima.sim(list(ar = 0.7), 50))) / sqrt(d$w), 3)
d$spread <- round(1 + d$x + rnorm(600) * exp(0.4 * d$x + (d$g == "b")), 3)
d <- d[sample(600, 500), ]
write.csv(d, "panel.csv", row.names = FALSE)

d <- d[order(d$firm, d$t), ]
row <- function(fit, own) list(mean = unname(coef(fit)), sd = unname(sqrt(diag(vcov(fit)))), sigma = fit$sigma, own = unname(own))
own <- function(part) coef(part, unconstrained = FALSE)
ar <- gls(serial ~ x, d, corAR1(form = ~ t | firm), varFixed(~ I(1 / w)))
by_g <- gls(spread ~ x, d[order(d$g), ], weights = varIdent(form = ~ 1 | g))
by_x <- gls(spread ~ x, d, weights = varExp(form = ~x))
writeLines(jsonlite::toJSON(list(
  "ar1" = row(ar, own(ar$modelStruct$corStruct)),
  "g" = row(by_g, log(own(by_g$modelStruct$varStruct)[c("b", "c")])),
  "x" = row(by_x, own(by_x$modelStruct$varStruct))
), digits = 10, pretty = TRUE), "gls.json")
