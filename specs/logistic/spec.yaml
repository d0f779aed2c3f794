description: >
  Logistic regression with 20 coefficients.
tags: [glm, regression, benchmark]
credit: Simulated data.
model: |
  for (i in 1:N) {
    logit(p[i]) <- inprod(X[i, ], beta[])
    y[i] ~ dbern(p[i])
  }
  for (k in 1:K) {
    beta[k] ~ dnorm(0, sd = 2.5)
  }
simulate: {simulator: logistic, size: 2000}
reference:
  Reference runs of metropolis and numpyro:
    beta[1]: {mean: 1.13065, sd: 0.07419, mcse: 0.00034}
    beta[2]: {mean: 1.17184, sd: 0.07808, mcse: 0.00037}
    beta[3]: {mean: -0.20481, sd: 0.06500, mcse: 0.00031}
    beta[4]: {mean: 0.18590, sd: 0.06428, mcse: 0.00031}
