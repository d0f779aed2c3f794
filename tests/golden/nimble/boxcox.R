code <- nimbleCode({
  for (i in 1:N) {
    z[i] <- (pow(y[i], lda) - 1) / lda
    y_residual[i] ~ dnorm(z[i] - (beta0 + beta1 * x[i]), var = s2)
    term[i] <- log(y[i])
  }
  y_cost <- 10000000 - (N * -0.9189385332046727 + (lda - 1) * sum(term[1:N]))
  y_zero ~ dpois(y_cost)
  beta0 ~ dflat()
  beta1 ~ dflat()
  s2 ~ dgamma(3, 0.5)
  lda ~ dunif(-2, 2)
  # Summaries, which the density does not depend on
  sd <- sqrt(s2)
})

# NIMBLE's default samplers, but for one case. With m[2] <- m[1] + gap and y ~ dnorm(m[z], tau), its conjugate
# update of m[1] leaves out the gap and samples the wrong posterior, so such a node gets a general sampler.
configure <- function(model, monitors) {
  plan <- configureMCMC(model, monitors = monitors, print = FALSE)
  variable <- function(nodes) model$getVarNames(nodes = nodes)
  for (one in plan$getSamplers()) {
    if (!endsWith(one$name, "dynamicDeps")) next
    if (variable(one$target) %in% variable(model$getDependencies(one$target, determOnly = TRUE))) {
      plan$removeSamplers(one$target)
      plan$addDefaultSampler(one$target, useConjugacy = FALSE, print = FALSE)
    }
  }
  plan
}
