description: >
  A GARCH(1, 1) series, whose variance follows a deterministic recursion.
tags: [time-series, benchmark]
credit: Simulated data.
model: |
  v[1] <- 1
  for (t in 2:N) {
    v[t] <- omega + alpha * (y[t - 1] - mu)^2 + beta * v[t - 1]
  }
  for (t in 1:N) {
    y[t] ~ dnorm(mu, var = v[t])
  }
  mu ~ dnorm(0, sd = 1)
  omega ~ dexp(1)
  alpha ~ dunif(0, 1)
  share ~ dunif(0, 1)
  beta <- share * (1 - alpha)  # keeps the series stationary
simulate: {simulator: garch, size: 500}
reference:
  Reference runs of metropolis and numpyro:
    mu: {mean: 0.15196, sd: 0.03535, mcse: 0.00011}
    omega: {mean: 0.18606, sd: 0.04932, mcse: 0.00019}
    alpha: {mean: 0.39513, sd: 0.07104, mcse: 0.00037}
    share: {mean: 0.74453, sd: 0.10329, mcse: 0.00061}
    beta: {mean: 0.44878, sd: 0.07256, mcse: 0.00024}
