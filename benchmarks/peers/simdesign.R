# The Weibull study of benchmarks/scale.py in SimDesign, on two cores: Rscript simdesign.R
library(SimDesign)

generate <- function(condition, fixed_objects) rweibull(condition$n, 1.5, 1)

# Newton steps on the shape, with the scale profiled out: far faster than optim or survreg.
analyse <- function(condition, dat, fixed_objects) {
  y <- log(dat) - mean(log(dat))
  shape <- pi / sqrt(6 * mean(y^2))
  repeat {
    weights <- exp(shape * y) / sum(exp(shape * y))
    first <- sum(weights * y)
    curvature <- sum(weights * y^2) - first^2 + 1 / shape^2
    step <- (first - 1 / shape) / curvature
    if (abs(step) < 1e-8 * shape) break
    shape <- max(shape - step, shape / 2)
  }
  c(shape = shape, covers = abs(shape - 1.5) <= qnorm(0.975) / sqrt(length(y) * curvature))
}

summarise <- function(condition, results, fixed_objects) {
  c(bias = mean(results$shape) - 1.5, coverage = mean(results$covers))
}

replications <- 50000
seconds <- system.time(
  found <- runSimulation(
    createDesign(n = 10), replications, generate, analyse, summarise,
    parallel = TRUE, ncores = 2, save = FALSE, verbose = FALSE
  )
)[["elapsed"]]
cat(sprintf(
  "SimDesign %s: %.0f microseconds a replication; bias %.3f, coverage %.3f\n",
  packageVersion("SimDesign"), 1e6 * seconds / replications, found$bias, found$coverage
))
