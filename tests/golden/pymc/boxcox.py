"""A PyMC model. Run this file to sample it."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def model(data):
    x = data["x"]
    log_y = data["log_y"]

    with pm.Model(check_bounds=False) as pymc_model:
        beta0 = pm.Flat("beta0")
        beta1 = pm.Flat("beta1")
        s2 = pm.Gamma("s2", alpha=3, beta=0.5)
        lda = pm.Uniform("lda", lower=-2, upper=2)
        pm.Potential("y", 0.5 * -pt.log(s2) - 0.9189385332046727
            - 0.5 * (1 / s2) * ((pt.exp(lda * log_y) - 1) / lda - (beta0 + beta1 * x)) ** 2
            + (lda - 1) * log_y)
        sd = pt.sqrt(s2)
        pm.Deterministic("sd", sd)
    return pymc_model


def load_data():
    values = json.loads(Path(__file__).with_name("data.json").read_text())
    return {name: np.asarray(value)[()] for name, value in values.items()}


if __name__ == "__main__":
    with model(load_data()):
        trace = pm.sample(nuts_sampler="pymc", init="jitter+adapt_full")
    print(pm.summary(trace))
