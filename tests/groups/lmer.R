# Makes lmer.json. Run it in the folder of structured data sets, with the path of the file to write.
library(lme4)
formulas <- c(hsb82 = "mAch ~ ses + sector + (1 | school)", radon = "log_radon ~ floor + log_uranium + (1 | county)",
              dyestuff2 = "Yield ~ 1 + (1 | Batch)")
figures <- lapply(names(formulas), function(name) {
  fit <- lmer(formulas[[name]], read.csv(paste0(name, ".csv")))
  table <- coef(summary(fit))
  list(data = name, formula = formulas[[name]], estimate = I(unname(table[, 1])), se = I(unname(table[, 2])),
       sigma = sigma(fit), sd = sqrt(VarCorr(fit)[[1]][1]))
})
jsonlite::write_json(figures, commandArgs(TRUE)[1], auto_unbox = TRUE, digits = 7, pretty = TRUE)
