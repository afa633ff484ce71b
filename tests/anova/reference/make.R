# Makes trial.csv, and from it bayesfactor.json and clubsandwich.json: Rscript make.R
suppressMessages({library(BayesFactor); library(clubSandwich)})
set.seed(1)
d <- expand.grid(a = c("a1", "a2", "a3"), b = c("b1", "b2"), s = paste0("s", 1:12))[-c(2, 9, 10, 31, 55, 70), ]
n <- nrow(d)
d$c <- factor(ifelse(as.integer(d$s) <= 5, "c1", "c2"))
d$item <- factor(paste0("i", sample(5, n, TRUE)))
d$x <- round(rnorm(n, 10, 2) + as.integer(d$a), 2)
d$z <- round(rexp(n), 2)
d$w <- round(rlnorm(n), 2)
d$y <- round(0.4 * as.integer(d$a) * as.integer(d$b) + 0.15 * d$x + 0.7 * rnorm(12)[d$s] + rnorm(n), 2)
write.csv(d, "trial.csv", row.names = FALSE)

bayes_factors <- function(fixed, random = NULL, scale = "medium") {
  labels <- attr(terms(reformulate(fixed)), "term.labels")
  parts <- strsplit(labels, ":")
  evidence <- function(chosen) {
    if (!length(c(chosen, random))) return(c(0, 0))
    found <- lmBF(reformulate(c(chosen, random), "y"), d, c("s", "item"), scale, rscaleCont = scale,
                  iterations = 2e5, progress = FALSE)@bayesFactor
    c(found$bf, found$error)
  }
  terms <- lapply(seq_along(labels), function(i) {
    others <- labels[!sapply(parts, function(other) all(parts[[i]] %in% other))]
    with <- evidence(c(others, labels[i]))
    without <- evidence(others)
    list(name = labels[i], log_bayes_factor = with[1] - without[1], error = sqrt(with[2]^2 + without[2]^2))
  })
  list(formula = paste(c(paste("y ~", fixed), sprintf("(1 | %s)", random)), collapse = " + "),
       scale = c(medium = 0.5, ultrawide = 1)[[scale]], terms = terms)
}
cases <- list(bayes_factors("a * b"), bayes_factors("a * x + z"), bayes_factors("b + x * z", scale = "ultrawide"),
              bayes_factors("b * c", "s"), bayes_factors("a + b", c("s", "s:a", "s:b")),
              bayes_factors("b + x", c("s", "item")))
writeLines(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = 6, pretty = TRUE), "bayesfactor.json")

cases <- list()
d$row <- 1:n
d$cell <- factor(d$row %% 31)
for (terms in c("a + x + z", "a + x + z + s", "a + x + z + cell")) for (cluster in c("s", "row")) {
  fit <- lm(reformulate(terms, "y"), d)
  found <- Wald_test(fit, constrain_zero(c("aa2", "aa3", "z")), "CR2", cluster = d[[cluster]], test = "HTZ")
  cases[[length(cases) + 1]] <- list(terms = terms, cluster = cluster, f = found$Fstat, df = found$df_denom, p = found$p_val)
}
writeLines(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = 12, pretty = TRUE), "clubsandwich.json")
