# Writes simulated.csv and model_matrix.json: run `Rscript make.R` in this folder.
# A matrix is stored as its column names and its products with two random probe columns.
library(jsonlite)
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
set.seed(20270102)
n <- 48
d <- data.frame(
  y = round(rlnorm(n), 3), x = round(rnorm(n), 3), z = round(runif(n, 1, 9), 3), w = round(rexp(n), 3) + 1,
  a = sample(c("low", "Mid", "high"), n, TRUE), b = sample(c("no", "yes"), n, TRUE),
  c = sample(c("p", "q", "r"), n, TRUE), k = sample(c(2, 10, 1.5), n, TRUE), flag = runif(n) < 0.5,
  gappy = replace(round(rnorm(n), 3), c(3, 17, 30), NA), holey = replace(rep(c("u", "v"), n / 2), c(3, 8), NA),
  time = 1.7e9 + round(runif(n, 0, 86400)), `a b` = round(rnorm(n), 3), dotted.name = sample(1:20, n, TRUE),
  probe1 = round(rnorm(n), 4), probe2 = round(rnorm(n), 4), check.names = FALSE
)
write.csv(d, "simulated.csv", row.names = FALSE)

case <- function(formula, subset = NULL, columns = names(d)) {
  rows <- if (is.null(subset)) d else d[which(eval(str2lang(subset), d)), ]
  frame <- model.frame(as.formula(formula), rows[columns], drop.unused.levels = TRUE)
  x <- model.matrix(attr(frame, "terms"), frame)
  y <- model.response(frame) - if (is.null(model.offset(frame))) 0 else model.offset(frame)
  probes <- as.matrix(d[rownames(frame), c("probe1", "probe2")])
  list(
    formula = unbox(formula), subset = unbox(if (is.null(subset)) NA else subset),
    data = if (!missing(columns)) columns else character(), rows = unbox(nrow(x)),
    names = as.character(colnames(x)), assign = attr(x, "assign"), products = unname(crossprod(probes, cbind(x, y)))
  )
}

listed <- c(
  "y ~ 1", "y ~ x", "y ~ 0 + x", "y ~ x - 1", "y ~ -1 + x + z", "y ~ x + z - x", "y ~ x * z", "y ~ z:x + x",
  "y ~ x * z * w", "y ~ (x + z + w)^2", "y ~ (x + z + w + a)^3 - x:z", "y ~ (x + z):(w + a)", "y ~ a",
  "y ~ 0 + a", "y ~ 0 + a + b", "y ~ 0 + x + b + a", "y ~ a * b", "y ~ a:b", "y ~ 0 + a:b", "y ~ a + a:b",
  "y ~ a / b", "y ~ a / x - 1", "y ~ (a + b) / x", "y ~ a / b / c", "y ~ x + b %in% a", "y ~ x:a", "y ~ x + x:a",
  "y ~ 0 + x + x:a", "y ~ a * b * c", "y ~ a * b * x - a:b", "y ~ a:x + a:b", "y ~ flag", "y ~ 0 + flag",
  "y ~ flag * a", "flag ~ x", "y ~ k", "y ~ factor(k)", "y ~ as.factor(k) * x", "y ~ factor(k):a",
  "y ~ relevel(factor(a), ref = 'Mid') * x", "y ~ factor(a, levels = c('low', 'Mid', 'high'))",
  "log(y) ~ log10(z) + log2(w) + log1p(z) + exp(x) + sqrt(z) + abs(x) + log(z, 3)",
  "y ~ x + I(x^2) + I(x^3)", "y ~ I(-x^2) + I(2^-x) + I(x / z * w) + I(x - z - w) + I(2^z^0.5)",
  "y ~ I(dotted.name %% 3) + I(dotted.name %/% 3 * 2) + I(dotted.name^9)", "y / 1000 ~ x", "y - x ~ z",
  "y ~ I(x > 0) + I(z <= 4 | !flag & w > 2)", "y ~ (x > 0) * z", "y ~ I(a == 'low') + I(a %in% c('low', 'Mid'))",
  "y ~ ifelse(x > 0, z, w) + ifelse(z > 5, 'big', 'small')", "y ~ pmin(x, 0) + pmax(z - 5, 0) + floor(z) + round(w)",
  "y ~ scale(x) + scale(z, scale = FALSE) + scale(w, center = FALSE)", "scale(y) ~ scale(z, 5, 2) * a",
  "y ~ I(x - mean(x)) + I((z - min(z)) / (max(z) - min(z))) + I(w / sd(w)) + I(w / var(w))",
  "y ~ I(scale(z)^2) + scale(log(z))", "y ~ scale(I(x - mean(x))^2)", "y ~ factor(x > mean(x))",
  "y ~ poly(x, 1) + z", "y ~ poly(x, 3)", "y ~ poly(z, degree = 6)", "y ~ poly(k, 2)", "y ~ poly(x, 2) * a",
  "y ~ poly(x, 2):poly(z, 3)", "y ~ a:poly(x, 2):b", "y ~ poly(z, 3, raw = TRUE)", "y ~ poly(time - 1.7e+09, 4)",
  "y ~ x + offset(z)", "y ~ offset(log(w)) + a + offset(2 * x)", "y ~ `a b` * a + log(dotted.name)",
  "y ~ gappy + holey", "y ~ is.na(gappy) + ifelse(is.na(gappy), 0, gappy)", "y ~ ifelse(z > 8, NA, z)",
  "y ~ ifelse(flag, gappy, x)", "y ~ sin(2 * pi * z) + cos(z)"
)
cases <- c(
  lapply(listed, case),
  lapply(c("y ~ .", "log(y) ~ . - x", "y ~ .^2", "y ~ . * z", "y ~ z + .:b"), case, columns = c("x", "a", "y", "z", "b")),
  list(
    case("y ~ a + scale(x)", "a != 'high'"), case("y ~ poly(z, 2)", "x > -1 & !flag"),
    case("y ~ c", "c %in% c('q', 'r') | is.na(gappy) & c != 'p'"), case("y ~ x", "gappy > 0"),
    case("y ~ scale(x)", "z > mean(z)"), case("y ~ x", "a < 'm'"), case("y ~ x", "dotted.name %in% 5:12")
  )
)

random_terms <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(c("a", "b", "flag", "x", "z"), 1))
  sides <- c(random_terms(depth - 1), random_terms(depth - 1))
  text <- paste(sides, collapse = sample(c(" + ", " + ", ":", ":", " * ", " / ", " %in% "), 1))
  if (runif(1) < 0.4) paste0("(", text, ")") else text
}
random_formula <- function(i) {
  paste0("y ~ ", random_terms(3), sample(c("", "", " - 1", " - a", " - b:x", " - a:b - 1"), 1))
}
formulas <- unique(sapply(seq_len(as.integer(Sys.getenv("FORMULAS", 400))), random_formula))
# linbayes refuses x * x, which R reads as x.
formulas <- formulas[!grepl("\\b(\\w+)\\b[^+-]*\\b\\1\\b", formulas, perl = TRUE)]
cases <- c(cases, lapply(formulas, case))

words <- c(
  "b", "A", "a b", "ab", "a-c", "a_b", "a.b", "Zebra", "éclair", "eagle", "Edge", "ezra", "10x", "9x", "<5", ">5", "(none)",
  "Öl", "oz", "Ob", "x1", "x10", "x2", "a", "B", "cote", "côte", "coté", "$5", "+1", "-1x", "Øst", "ßa", "st"
)
lines <- sapply(cases, toJSON, digits = I(13))
writeLines(c('{"sorted_words":', toJSON(sort(words)), ',"cases": [', paste(lines, collapse = ",\n"), "]}"), "model_matrix.json")
