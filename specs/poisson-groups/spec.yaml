description: >
  Poisson regression with a random intercept for each group of ten rows.
tags: [glm, hierarchy, counts]
credit: Simulated data.
model: |
  for (i in 1:N) {
    log(rate[i]) <- intercept[group[i]] + slope * x[i]
    y[i] ~ dpois(rate[i])
  }
  for (g in 1:G) {
    intercept[g] ~ dnorm(mu, sd = sigma)
  }
  mu ~ dnorm(0, sd = 3)
  slope ~ dnorm(0, sd = 2)
  sigma ~ dexp(1)
simulate: {simulator: poisson_groups, size: 400}
reference:
  Reference runs of metropolis and numpyro:
    intercept[1]: {mean: 0.1498, sd: 0.2744, mcse: 0.0012}
    intercept[2]: {mean: 0.68346, sd: 0.22094, mcse: 0.00097}
    intercept[3]: {mean: 1.02719, sd: 0.18471, mcse: 0.00076}
    intercept[4]: {mean: 1.77606, sd: 0.11771, mcse: 0.00050}
    mu: {mean: 0.94637, sd: 0.11661, mcse: 0.00055}
    slope: {mean: 0.37353, sd: 0.02894, mcse: 0.00013}
    sigma: {mean: 0.69544, sd: 0.09151, mcse: 0.00045}
