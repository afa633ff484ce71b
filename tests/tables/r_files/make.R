# Writes the files beside it: Rscript make.R. The classes of tibble, haven, hms and bit64 are set by hand.
people <- data.frame(
  y = c(1.5, NA, 3, NaN),
  count = c(1L, 2L, NA, 4L),
  serial = 1:4,
  smoker = c(TRUE, NA, FALSE, TRUE),
  town = c("Z\u00fcrich", NA, iconv("Gen\u00e8ve", "UTF-8", "latin1"), "NA"),
  dose = factor(c("low", "high", NA, "placebo"), c("placebo", "low", "unused", "high")),
  grade = factor(c(3, 1, 1, 2), 3:1, ordered = TRUE),
  born = as.Date(c("2024-01-31", NA, "1950-06-01", "1970-01-02")),
  seen = as.POSIXct(c("2024-01-31 17:30", NA, NA, NA), tz = "Asia/Kolkata"),
  wait = as.difftime(c(36, 6, NA, 240), units = "hours")
)
people$scaled <- scale(c(1, 2, 3, 4), center = 1, scale = 2)
people$nested <- list(1, "a", NULL, function(x) x)
people$wide <- matrix(1:8, 4)
saveRDS(people, "people.rds")
saveRDS(people, "people_version_2.rds", version = 2, compress = "bzip2")
saveRDS(people, "people_ascii.rds", ascii = TRUE)
save(people, file = "people.rda", compress = "xz")

as_integer64 <- function(low, high) {
  structure(readBin(writeBin(c(rbind(low, high)), raw(), endian = "little"), "double", 3, endian = "little"), class = "integer64")
}
survey <- structure(
  list(
    job = structure(
      c(1, 2, 9), label = "Kind of job", labels = c(Clerk = 1, Manager = 2, Refused = 9), na_values = 9,
      class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
    ),
    age = structure(c(40, 998, 999), na_range = c(990, Inf), class = c("haven_labelled_spss", "haven_labelled")),
    sex = structure(c("f", "m", "f"), labels = c(Female = "f", Male = "m"), class = "haven_labelled"),
    start = structure(c(21600, 129600, NA), units = "secs", class = c("hms", "difftime")),
    id = as_integer64(c(1L, 2L, 0L), c(268435456L, 268435456L, NA))
  ),
  row.names = c(NA, -3L), class = c("tbl_df", "tbl", "data.frame")
)
saveRDS(survey, "tibble.rds")

named <- data.frame(x = c(1, 2), y = c(3, 5), row.names = c("first", "second"))
grid <- matrix(1:6, 3, dimnames = list(NULL, c("a", "b")))
splits <- list(train = data.frame(x = 7), size = 1)
model <- lm(y ~ x, named)
helper <- function(x) x + 1
save(named, grid, splits, model, helper, file = "workspace.RData")
saveRDS(model, "model.rds")
logistic <- glm(c(0, 1, 0) ~ 1, binomial)
save(named, logistic, file = "with_glm.RData")
