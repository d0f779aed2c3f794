description: >
  Germination on 21 plates in a two-by-two design, with a random effect for each plate.
tags: [glm, hierarchy, benchmark]
credit: >
  Data from Crowder (1978), as distributed with the BUGS examples.
model: |
  for (i in 1:N) {
    b[i] ~ dnorm(0, tau)
    logit(p[i]) <- alpha0 + alpha1 * x1[i] + alpha2 * x2[i] + alpha12 * x1[i] * x2[i] + b[i]
    r[i] ~ dbin(p[i], n[i])
  }
  alpha0 ~ dnorm(0, sd = 1000)
  alpha1 ~ dnorm(0, sd = 1000)
  alpha2 ~ dnorm(0, sd = 1000)
  alpha12 ~ dnorm(0, sd = 1000)
  tau ~ dgamma(0.001, 0.001)
  sigma <- 1 / sqrt(tau)
data: [seeds.csv, {N: 21}]
monitor: [alpha0, alpha1, alpha2, alpha12, sigma, b]
reference:
  Reference runs of metropolis and numpyro:
    alpha0: {mean: -0.55064, sd: 0.19166, mcse: 0.00095}
    alpha1: {mean: 0.0829, sd: 0.3116, mcse: 0.0015}
    alpha2: {mean: 1.3517, sd: 0.2726, mcse: 0.0014}
    alpha12: {mean: -0.8235, sd: 0.4340, mcse: 0.0021}
    sigma: {mean: 0.28208, sd: 0.14320, mcse: 0.00098}
    b[1]: {mean: -0.1934, sd: 0.2585, mcse: 0.0013}
    b[2]: {mean: 0.00786, sd: 0.21982, mcse: 0.00099}
    b[3]: {mean: -0.1973, sd: 0.2335, mcse: 0.0012}
    b[4]: {mean: 0.2670, sd: 0.2593, mcse: 0.0013}
