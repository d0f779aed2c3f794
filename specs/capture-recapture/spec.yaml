description: >
  The Cormack-Jolly-Seber model over seven years. The size is the number of animals.
tags: [latent-states, discrete, ecology, benchmark]
credit: Simulated data.
model: |
  for (i in 1:N) {
    alive[i, first[i]] <- 1
    for (t in (first[i] + 1):T) {
      alive[i, t] ~ dbern(survival * alive[i, t - 1])
      y[i, t] ~ dbern(detection * alive[i, t])
    }
  }
  survival ~ dbeta(1, 1)
  detection ~ dbeta(1, 1)
simulate: {simulator: capture_recapture, size: 150}
monitor: [survival, detection]
reference:
  Reference runs of metropolis and numpyro:
    survival: {mean: 0.71834, sd: 0.03313, mcse: 0.00022}
    detection: {mean: 0.56909, sd: 0.04552, mcse: 0.00031}
