description: >
  A mixture of two normals for the waits between eruptions of Old Faithful.
tags: [mixture, discrete, benchmark]
credit: >
  Data from Azzalini and Bowman (1990) and Härdle (1991), as distributed with R.
model: |
  for (i in 1:N) {
    long[i] ~ dbern(share)
    waiting[i] ~ dnorm(short.mean + gap * long[i], sd = sigma)
  }
  share ~ dbeta(2, 2)
  short.mean ~ dnorm(55, sd = 10)
  gap ~ dgamma(mean = 25, sd = 8)
  sigma ~ dgamma(mean = 6, sd = 3)
data: [faithful.csv, {N: 272}]
monitor: [share, short.mean, gap, sigma]
reference:
  Reference runs of metropolis and numpyro:
    share: {mean: 0.63742, sd: 0.03008, mcse: 0.00014}
    short.mean: {mean: 54.6286, sd: 0.6481, mcse: 0.0030}
    gap: {mean: 25.4471, sd: 0.7551, mcse: 0.0035}
    sigma: {mean: 5.9220, sd: 0.2760, mcse: 0.0013}
