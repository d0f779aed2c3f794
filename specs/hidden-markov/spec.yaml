description: >
  A hidden Markov chain with two states and normal observations.
tags: [time-series, latent-states, discrete]
credit: Simulated data.
model: |
  state[1] ~ dbern(0.5)
  for (t in 2:N) {
    state[t] ~ dbern(enter + (stay - enter) * state[t - 1])
  }
  for (t in 1:N) {
    y[t] ~ dnorm(low + gap * state[t], sd = sigma)
  }
  enter ~ dbeta(2, 2)
  stay ~ dbeta(2, 2)
  low ~ dnorm(0, sd = 1)
  gap ~ dgamma(9, 3)
  sigma ~ dgamma(4, 4)
simulate: {simulator: hidden_markov, size: 200}
monitor: [enter, stay, low, gap, sigma]
reference:
  Reference runs of metropolis and numpyro:
    enter: {mean: 0.15478, sd: 0.03424, mcse: 0.00022}
    stay: {mean: 0.76131, sd: 0.05091, mcse: 0.00032}
    low: {mean: 0.04334, sd: 0.09137, mcse: 0.00057}
    gap: {mean: 3.12283, sd: 0.13716, mcse: 0.00083}
    sigma: {mean: 0.92606, sd: 0.05312, mcse: 0.00034}
