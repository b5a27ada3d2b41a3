# Writes mgcv.csv. Run it in this folder, as Rscript mgcv.R. The data are simulated here.
set.seed(18)
n <- 1500
data <- data.frame(x = runif(n), sex = factor(sample(c("F", "M"), n, TRUE)))
data$w <- pnorm(0.5 * qnorm(data$x) + 0.87 * rnorm(n))
data$exposure <- runif(n, 1, 4)
data[c("x", "w", "exposure")] <- round(data[c("x", "w", "exposure")], 4)
index <- with(data, sin(2 * pi * x) + 3 * (w - 0.4)^2 + 0.5 * (sex == "M") - 0.6)
data$event <- rbinom(n, 1, plogis(1.5 * index))
data$count <- rpois(n, data$exposure * exp(index / 2))
data$y <- round(with(data, index + (sex == "F") * exp(-30 * (x - 0.5)^2) + rnorm(n) / 2), 4)

models <- list(
  binomial = list(event ~ s(x) + s(w) + sex, binomial()),
  probit = list(event ~ s(x) + s(w) + sex, binomial("probit")),
  poisson = list(count ~ s(x) + s(w) + sex + offset(log(exposure)), poisson()),
  gaussian = list(y ~ s(x, by = sex) + s(w) + sex, gaussian())
)
for (name in names(models)) {
  fit <- mgcv::gam(models[[name]][[1]], models[[name]][[2]], data, method = "REML")
  found <- predict(fit, type = "response", se.fit = TRUE)
  data[paste0(name, c("_fit", "_error"))] <- round(cbind(found$fit, found$se.fit), 4)
}
write.csv(data, "mgcv.csv", row.names = FALSE, quote = FALSE)
