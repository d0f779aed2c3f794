description: >
  Stochastic volatility: the log variance of a series is a latent autoregression.
tags: [time-series, latent-states]
credit: Simulated data.
model: |
  h[1] ~ dnorm(mu, sd = sigma / sqrt(1 - phi^2))
  for (t in 2:N) {
    h[t] ~ dnorm(mu + phi * (h[t - 1] - mu), sd = sigma)
  }
  for (t in 1:N) {
    y[t] ~ dnorm(0, sd = exp(h[t] / 2))
  }
  mu ~ dnorm(0, sd = 2)
  phi ~ dbeta(20, 3)
  sigma ~ dgamma(10, 20)
simulate: {simulator: volatility, size: 150}
monitor: [mu, phi, sigma]
reference:
  Reference runs of metropolis and numpyro:
    mu: {mean: -0.7549, sd: 0.4312, mcse: 0.0014}
    phi: {mean: 0.88124, sd: 0.04571, mcse: 0.00021}
    sigma: {mean: 0.52472, sd: 0.10373, mcse: 0.00069}
