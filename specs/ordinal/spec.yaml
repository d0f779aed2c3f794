description: >
  Proportional odds for a response in four ordered grades.
tags: [glm, categorical]
credit: Simulated data.
model: |
  cut[1] ~ dnorm(0, sd = 3)
  for (k in 2:(K - 1)) {
    gap[k - 1] ~ dexp(0.5)
    cut[k] <- cut[k - 1] + gap[k - 1]
  }
  slope ~ dnorm(0, sd = 3)
  for (i in 1:N) {
    for (k in 1:(K - 1)) {
      logit(below[i, k]) <- cut[k] - slope * x[i]
    }
    p[i, 1] <- below[i, 1]
    for (k in 2:(K - 1)) {
      p[i, k] <- below[i, k] - below[i, k - 1]
    }
    p[i, K] <- 1 - below[i, K - 1]
    y[i] ~ dcat(p[i, 1:K])
  }
simulate: {simulator: ordinal, size: 300}
monitor: [cut, slope]
reference:
  Reference runs of metropolis and numpyro:
    cut[1]: {mean: -0.87789, sd: 0.13508, mcse: 0.00091}
    cut[2]: {mean: 0.36544, sd: 0.12720, mcse: 0.00087}
    cut[3]: {mean: 1.5684, sd: 0.1573, mcse: 0.0011}
    slope: {mean: 1.14677, sd: 0.13562, mcse: 0.00091}
