description: >
  Abundance from four incomplete counts at each site. The size is the number of sites.
tags: [latent-states, counts, discrete, ecology]
credit: Simulated data.
model: |
  for (i in 1:S) {
    N[i] ~ dpois(exp(intercept + slope * x[i]))
    for (j in 1:J) {
      y[i, j] ~ dbin(detection, N[i])
    }
  }
  intercept ~ dnorm(0, sd = 1.5)
  slope ~ dnorm(0, sd = 1)
  detection ~ dbeta(4, 4)
simulate: {simulator: repeated_counts, size: 50}
monitor: [intercept, slope, detection]
reference:
  Reference runs of metropolis and numpyro:
    intercept: {mean: 0.83387, sd: 0.11054, mcse: 0.00077}
    slope: {mean: 0.56892, sd: 0.09261, mcse: 0.00062}
    detection: {mean: 0.65178, sd: 0.03995, mcse: 0.00028}
