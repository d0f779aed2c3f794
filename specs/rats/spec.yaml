description: >
  Growth of 30 rats over five weeks, each with its own intercept and slope.
tags: [hierarchy, regression, benchmark]
credit: >
  Data from Gelfand, Hills, Racine-Poon and Smith (1990), as distributed with the BUGS examples.
model: |
  for (i in 1:N) {
    alpha[i] ~ dnorm(alpha.c, alpha.tau)
    beta[i] ~ dnorm(beta.c, beta.tau)
    for (j in 1:T) {
      Y[i, j] ~ dnorm(alpha[i] + beta[i] * (x[j] - xbar), tau.c)
    }
  }
  alpha.c ~ dnorm(0, sd = 1000)
  beta.c ~ dnorm(0, sd = 1000)
  alpha.tau ~ dgamma(0.001, 0.001)
  beta.tau ~ dgamma(0.001, 0.001)
  tau.c ~ dgamma(0.001, 0.001)
  sigma <- 1 / sqrt(tau.c)
  alpha0 <- alpha.c - xbar * beta.c  # mean weight at birth
data:
  - weights.csv
  - {N: 30, T: 5, x: [8, 15, 22, 29, 36], xbar: 22}
inits:  # from zero, far below the weights, NUTS often needs more than its usual warm-up
  - {alpha.c: 230, beta.c: 8, tau.c: 0.01}
  - {alpha.c: 255, beta.c: 4, tau.c: 0.01}
reference:
  Reference runs of metropolis and jags:
    alpha[1]: {mean: 239.8994, sd: 2.7140, mcse: 0.0096}
    alpha[2]: {mean: 247.8025, sd: 2.6914, mcse: 0.0096}
    alpha[3]: {mean: 252.4554, sd: 2.6770, mcse: 0.0095}
    alpha[4]: {mean: 232.5648, sd: 2.7058, mcse: 0.0097}
    beta[1]: {mean: 6.06451, sd: 0.24113, mcse: 0.00088}
    beta[2]: {mean: 7.0510, sd: 0.2562, mcse: 0.0010}
    beta[3]: {mean: 6.48165, sd: 0.24338, mcse: 0.00089}
    beta[4]: {mean: 5.3412, sd: 0.2573, mcse: 0.0010}
    alpha.c: {mean: 242.658, sd: 2.731, mcse: 0.011}
    beta.c: {mean: 6.18576, sd: 0.10859, mcse: 0.00046}
    alpha.tau: {mean: 0.0049519, sd: 0.0013589, mcse: 0.0000053}
    beta.tau: {mean: 4.1087, sd: 1.5259, mcse: 0.0077}
    tau.c: {mean: 0.027405, sd: 0.004102, mcse: 0.000026}
    sigma: {mean: 6.0920, sd: 0.4615, mcse: 0.0029}
    alpha0: {mean: 106.571, sd: 3.631, mcse: 0.015}
