description: >
  The yearly flow of the Nile, 1871 to 1970, as a random walk seen with noise.
tags: [time-series, latent-states]
credit: >
  Data from Cobb (1978), as distributed with R.
model: |
  level[1] ~ dnorm(1000, sd = 300)
  for (t in 2:N) {
    level[t] ~ dnorm(level[t - 1], tau.step)
  }
  for (t in 1:N) {
    flow[t] ~ dnorm(level[t], tau.noise)
  }
  tau.step ~ dgamma(3, 4000)
  tau.noise ~ dgamma(2, 20000)
  sd.step <- 1 / sqrt(tau.step)
  sd.noise <- 1 / sqrt(tau.noise)
data: [nile.csv, {N: 100}]
monitor: [sd.step, sd.noise, level]
reference:
  Reference runs of metropolis and numpyro:
    sd.step: {mean: 40.129, sd: 10.057, mcse: 0.062}
    sd.noise: {mean: 122.073, sd: 11.005, mcse: 0.042}
    level[1]: {mean: 1106.28, sd: 62.38, mcse: 0.20}
    level[2]: {mean: 1106.95, sd: 56.81, mcse: 0.19}
    level[3]: {mean: 1101.07, sd: 53.18, mcse: 0.18}
    level[4]: {mean: 1111.96, sd: 51.54, mcse: 0.17}
