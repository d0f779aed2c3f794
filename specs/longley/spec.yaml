description: >
  Employment on six nearly collinear series, left uncentred: a badly conditioned regression.
tags: [regression, ill-conditioned, benchmark]
credit: >
  Data from Longley (1967), as distributed with R.
model: |
  for (i in 1:N) {
    mu[i] <- intercept + beta[1] * deflator[i] + beta[2] * gnp[i] + beta[3] * unemployed[i] +
      beta[4] * forces[i] + beta[5] * population[i] + beta[6] * (year[i] - 1900)
    employed[i] ~ dnorm(mu[i], tau)
  }
  intercept ~ dnorm(0, sd = 1000)
  for (k in 1:6) {
    beta[k] ~ dnorm(0, sd = 10)
  }
  tau ~ dgamma(2, 0.2)
data: [longley.csv, {N: 16}]
reference:
  Reference runs of metropolis and numpyro:
    intercept: {mean: -6.72, sd: 36.75, mcse: 0.19}
    beta[1]: {mean: 0.01523, sd: 0.09381, mcse: 0.00049}
    beta[2]: {mean: -0.03568, sd: 0.03703, mcse: 0.00019}
    beta[3]: {mean: -0.020174, sd: 0.005395, mcse: 0.000028}
    beta[4]: {mean: -0.010338, sd: 0.002371, mcse: 0.000011}
    tau: {mean: 10.467, sd: 4.078, mcse: 0.027}
