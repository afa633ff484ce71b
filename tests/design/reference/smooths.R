# Writes smooths.json from simulated.csv: run `Rscript smooths.R` in this folder.
library(jsonlite)
d <- transform(read.csv("simulated.csv"), b = factor(b))
wider <- transform(d, x = 3 * x, z = 2 * z - 5)

# The fit at a fixed smoothness, and the effective degrees of freedom of all its coefficients.
case <- function(formula, data = d, new = wider) {
  fit <- mgcv::gam(as.formula(formula), data = data, sp = rep(0.01, 1 + grepl("= b", formula)))
  list(formula = unbox(formula), edf = unbox(sum(fit$edf)), predicted = as.vector(predict(fit, new)))
}
cases <- lapply(c("y ~ s(x)", "y ~ a + s(z, k = 20)", "y ~ s(x, by = w)", "y ~ b + s(z, by = b)"), case)
skewed <- transform(data.frame(x = qlnorm(1:1500 / 1501)), y = sin(2 * log(x)))
cases <- c(cases, list(case("y ~ s(x)", skewed, data.frame(x = 1:20))))
writeLines(c("[", paste(sapply(cases, toJSON, digits = I(10)), collapse = ",\n"), "]"), "smooths.json")
