"""A PyMC model. Run this file to sample it."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def model(data):
    N = data["N"]
    Y = data["Y"]
    xbar = data["xbar"]
    x_term = data["x_term"]

    with pm.Model(check_bounds=False) as pymc_model:
        alpha_c = pm.Normal("alpha.c", mu=0, sigma=1000)
        beta_c = pm.Normal("beta.c", mu=0, sigma=1000)
        alpha_tau = pm.Gamma("alpha.tau", alpha=0.001, beta=0.001)
        alpha = pm.Normal("alpha", mu=alpha_c, sigma=1 / pt.sqrt(alpha_tau), shape=(N,))
        beta_tau = pm.Gamma("beta.tau", alpha=0.001, beta=0.001)
        beta = pm.Normal("beta", mu=beta_c, sigma=1 / pt.sqrt(beta_tau), shape=(N,))
        tau_c = pm.Gamma("tau.c", alpha=0.001, beta=0.001)
        pm.Normal("Y", mu=alpha[:, None] + beta[:, None] * x_term, sigma=1 / pt.sqrt(tau_c),
            observed=Y)
        sigma = 1 / pt.sqrt(tau_c)
        alpha0 = alpha_c - xbar * beta_c
        pm.Deterministic("sigma", sigma)
        pm.Deterministic("alpha0", alpha0)
    return pymc_model


def load_data():
    values = json.loads(Path(__file__).with_name("data.json").read_text())
    return {name: np.asarray(value)[()] for name, value in values.items()}


if __name__ == "__main__":
    with model(load_data()):
        trace = pm.sample(nuts_sampler="pymc")
    print(pm.summary(trace))
