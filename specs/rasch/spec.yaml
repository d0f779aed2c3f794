description: >
  The Rasch model of ten test items. The size is the number of people.
tags: [glm, hierarchy, benchmark]
credit: Simulated data.
model: |
  for (i in 1:N) {
    ability[i] ~ dnorm(0, sd = sigma)
    for (k in 1:K) {
      logit(p[i, k]) <- ability[i] - difficulty[k]
      y[i, k] ~ dbern(p[i, k])
    }
  }
  for (k in 1:K) {
    difficulty[k] ~ dnorm(0, sd = 3)
  }
  sigma ~ T(dnorm(0, sd = 2), 0, Inf)
simulate: {simulator: rasch, size: 500}
reference:
  Reference runs of metropolis and numpyro:
    ability[1]: {mean: 1.5318, sd: 0.6853, mcse: 0.0026}
    ability[2]: {mean: -0.7888, sd: 0.6229, mcse: 0.0023}
    ability[3]: {mean: -0.7834, sd: 0.6177, mcse: 0.0022}
    ability[4]: {mean: -0.7849, sd: 0.6198, mcse: 0.0022}
    difficulty[1]: {mean: -1.46018, sd: 0.12832, mcse: 0.00054}
    difficulty[2]: {mean: -1.22923, sd: 0.12356, mcse: 0.00053}
    difficulty[3]: {mean: -0.87831, sd: 0.11818, mcse: 0.00050}
    difficulty[4]: {mean: -0.50239, sd: 0.11454, mcse: 0.00049}
    sigma: {mean: 1.13038, sd: 0.06065, mcse: 0.00033}
