# Arguments: a task, a file of doubles by column, the column names, and the output file.
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
columns <- strsplit(arguments[3], ",")[[1]]
values <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
data <- setNames(as.data.frame(matrix(values, ncol = length(columns))), columns)
smooths <- sprintf("s(%s)", grep("^x", columns, value = TRUE))

families <- list(
  components = gaussian(), binomial = binomial(), probit = binomial("probit"), poisson = poisson()
)

# Each component and its standard error at the rows of one replication.
components <- function(rows) {
  terms <- smooths
  if (!is.null(rows$group)) {
    rows$group <- factor(rows$group)
    terms <- c(terms, "s(group, bs = 're')")
  }
  fit <- mgcv::gam(reformulate(terms, "y"), family = families[[task]], data = rows, method = "REML")
  found <- predict(fit, type = "terms", terms = smooths, se.fit = TRUE)
  cbind(found$fit, found$se.fit)
}

bam <- function(family) {
  function(rows) mgcv::bam(reformulate(smooths, "y"), family, data = rows, discrete = TRUE)
}

timed <- list(
  bam = bam(gaussian()),
  "bam, binomial" = bam(binomial()),
  "bam, poisson" = bam(poisson()),
  gam = function(rows) mgcv::gam(reformulate(smooths, "y"), data = rows, method = "REML"),
  locpoly = function(rows) {
    KernSmooth::locpoly(rows$x1, rows$y, degree = 1, bandwidth = KernSmooth::dpill(rows$x1, rows$y))
  }
)

if (task %in% names(families)) {
  result <- do.call(rbind, lapply(split(data, data$replication), components))
} else {
  timed[[task]](head(data, 1000))  # loads the package
  seconds <- system.time(timed[[task]](data))[["elapsed"]]
  if (seconds < 10) seconds <- min(seconds, replicate(2, system.time(timed[[task]](data))[["elapsed"]]))
  result <- data.frame(seconds = seconds)
}
write.csv(result, arguments[4], row.names = FALSE)
