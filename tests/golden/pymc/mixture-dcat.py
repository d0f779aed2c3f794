"""A PyMC model. Run this file to sample it."""

import json
from pathlib import Path

from typing import Any
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def safe_log(x: Any) -> Any:
    """A logarithm whose gradient stays finite at zero, where a huge negative number stands for -inf."""
    return pt.where(x <= 0, np.float64(-1e30), pt.log(pt.where(x <= 0, 1, x)))


def logsumexp(x: Any, axis: int = -1) -> Any:
    top = pytensor.gradient.disconnected_grad(pt.max(x, axis=axis))
    return top + pt.log(pt.sum(pt.exp(x - top[..., None]), axis=axis))


def model(data):
    conc = data["conc"]
    wing = data["wing"]

    with pm.Model(check_bounds=False) as pymc_model:
        share = pm.Dirichlet("share", a=conc, shape=(2,))
        centre_free = pm.Normal("centre_free", mu=20, sigma=3.162277660168379)
        gap = pm.Gamma("gap", alpha=8, beta=2)
        tau = pm.Gamma("tau", alpha=2, beta=2)
        centre = pt.zeros((2,))
        centre = centre[0].set(centre_free)
        centre = centre[1].set(centre[0] + gap)
        pm.Potential("kind_summed",
            logsumexp(pt.where(pt.sum(share) > 0, safe_log(share)
            - pt.log(pt.where(pt.sum(share) > 0, pt.sum(share), 1)), -1e+30)
            + (0.5 * pt.log(tau) - 0.9189385332046727 - 0.5 * tau * (wing[:, None] - centre) ** 2),
            axis=-1))
        sigma = 1 / pt.sqrt(tau)
        pm.Deterministic("centre", centre)
        pm.Deterministic("sigma", sigma)
    return pymc_model


def load_data():
    values = json.loads(Path(__file__).with_name("data.json").read_text())
    return {name: np.asarray(value)[()] for name, value in values.items()}


if __name__ == "__main__":
    with model(load_data()):
        trace = pm.sample(nuts_sampler="pymc", init="jitter+adapt_full")
    print(pm.summary(trace))
