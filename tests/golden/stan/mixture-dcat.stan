functions {
  // A finite stand-in for log 0, which keeps the gradient finite where one state of a sum is impossible.
  real safe_log(real x) {
    return x <= 0 ? -1e30 : log(x);
  }
  vector safe_log(vector x) {
    vector[size(x)] result;
    for (i in 1:size(x)) {
      result[i] = safe_log(x[i]);
    }
    return result;
  }
}
data {
  int conc_size;
  int kind_groups;
  vector[conc_size] conc;
  vector[kind_groups] wing;
}
parameters {
  simplex[2] share;
  real centre_free;
  real<lower=0> gap;
  real<lower=0> tau;
}
model {
  share ~ dirichlet(conc);
  centre_free ~ normal(20, 3.162277660168379);
  vector[2] centre;
  centre[1] = centre_free;
  gap ~ gamma(8, 2);
  centre[2] = centre[1] + gap;
  tau ~ gamma(2, 2);
  target += sum(log_sum_exp((sum(share) > 0 ? safe_log(share[1]) - log(sum(share)) : -1e+30) + (0.5
      * log(tau) - 0.9189385332046727 - 0.5 * tau * square(wing - centre[1])), (sum(share) > 0 ?
      safe_log(share[2]) - log(sum(share)) : -1e+30) + (0.5 * log(tau) - 0.9189385332046727 - 0.5 *
      tau * square(wing - centre[2]))));
}
generated quantities {
  real sigma = inv_sqrt(tau);
}
