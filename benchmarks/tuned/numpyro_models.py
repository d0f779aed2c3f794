"""NumPyro programs tuned for the benchmark's models: vectorised, on the logit scale, and non-centred where
that pays. Their parameters have the names of the generated programs'."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import factor, sample

FLAT = dist.ImproperUniform(dist.constraints.real, (), ())


def boxcox(data):
    log_y = np.log(data["y"])
    mean = sample("beta0", FLAT) + sample("beta1", FLAT) * data["x"]
    s2, lda = sample("s2", dist.Gamma(3.0, 0.5)), sample("lda", dist.Uniform(-2, 2))
    sample("y", dist.Normal(mean, jnp.sqrt(s2)), obs=(jnp.exp(lda * log_y) - 1) / lda)
    factor("jacobian", (lda - 1) * log_y.sum())


def groups1_trend(data):
    place, group = np.arange(1, data["NGrp"] + 1) - 5.5, data["Group"].astype(int) - 1
    trend = sample("mu0", dist.Normal(0, 1000)) + sample("betaGrp", dist.Normal(0, 1000)) * place
    means = sample("muGrp", dist.Normal(trend, sample("sigma.Grp", dist.Uniform(0, 1000))))
    sample("Y", dist.Normal(means[group], sample("sigma.y", dist.Uniform(0, 1000))), obs=data["Y"])


def seeds(data):
    x1, x2 = data["x1"], data["x2"]
    a0, a1, a2, a12 = (sample(name, dist.Normal(0, 1000)) for name in ("alpha0", "alpha1", "alpha2", "alpha12"))
    b = sample("b_raw", dist.Normal().expand([len(x1)])) / jnp.sqrt(sample("tau", dist.Gamma(0.001, 0.001)))
    sample("r", dist.Binomial(data["n"], logits=a0 + a1 * x1 + a2 * x2 + a12 * (x1 * x2) + b), obs=data["r"])


def rats(data):
    age, count = data["x"] - data["xbar"], len(data["Y"])
    sd = {name: sample(name, dist.Gamma(0.001, 0.001)) ** -0.5 for name in ("alpha.tau", "beta.tau", "tau.c")}
    alpha = sample("alpha", dist.Normal(sample("alpha.c", dist.Normal(0, 1000)), sd["alpha.tau"]).expand([count]))
    beta = sample("beta", dist.Normal(sample("beta.c", dist.Normal(0, 1000)), sd["beta.tau"]).expand([count]))
    sample("Y", dist.Normal(alpha[:, None] + beta[:, None] * age, sd["tau.c"]), obs=data["Y"])


def logistic(data):
    beta = sample("beta", dist.Normal(0, 2.5).expand([data["X"].shape[1]]))
    sample("y", dist.Bernoulli(logits=data["X"] @ beta), obs=data["y"])


def rasch(data):
    people, items = data["y"].shape
    ability = sample("sigma", dist.HalfNormal(2)) * sample("ability_raw", dist.Normal().expand([people]))
    difficulty = sample("difficulty", dist.Normal(0, 3).expand([items]))
    sample("y", dist.Bernoulli(logits=ability[:, None] - difficulty), obs=data["y"])
