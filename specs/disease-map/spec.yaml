description: >
  Counts of cases on a grid, with an intrinsic autoregressive field. The size is the number of areas.
tags: [spatial, counts, benchmark]
credit: Simulated data.
model: |
  for (i in 1:N) {
    cases[i] ~ dpois(expected[i] * exp(level + field[i]))
  }
  field[1:N] ~ car.normal(adj[1:L], weights[1:L], num[1:N], tau)
  level ~ dflat()
  tau ~ dgamma(1, 0.1)
simulate: {simulator: lattice, size: 100}
reference:
  Reference runs of metropolis and numpyro:
    field[1]: {mean: 0.28241, sd: 0.15791, mcse: 0.00064}
    field[2]: {mean: 0.01482, sd: 0.14828, mcse: 0.00062}
    field[3]: {mean: 0.03750, sd: 0.18686, mcse: 0.00077}
    field[4]: {mean: -0.05621, sd: 0.17237, mcse: 0.00074}
    level: {mean: 0.11806, sd: 0.02278, mcse: 0.00011}
    tau: {mean: 6.7749, sd: 1.4441, mcse: 0.0087}
