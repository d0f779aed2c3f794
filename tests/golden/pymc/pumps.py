"""A PyMC model. Run this file to sample it."""

import json
from pathlib import Path

import numpy as np
import pymc as pm


def model(data):
    N = data["N"]
    t = data["t"]
    x = data["x"]

    with pm.Model(check_bounds=False) as pymc_model:
        alpha = pm.Exponential("alpha", lam=1)
        beta = pm.Gamma("beta", alpha=0.1, beta=1)
        theta = pm.Gamma("theta", alpha=alpha, beta=beta, shape=(N,))
        pm.Poisson("x", mu=theta * t, observed=x)
    return pymc_model


def load_data():
    values = json.loads(Path(__file__).with_name("data.json").read_text())
    return {name: np.asarray(value)[()] for name, value in values.items()}


if __name__ == "__main__":
    with model(load_data()):
        trace = pm.sample(nuts_sampler="pymc", init="jitter+adapt_full")
    print(pm.summary(trace))
