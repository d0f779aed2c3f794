"""The models of the "Focus on DIC" study, and exact posterior draws of them."""

import numpy as np

from support.models import model_from
from support.points import as_points

GROUP = np.repeat(np.arange(10), 50)
TEXT = """model {{
    for (i in 1:500) {{ Y[i] ~ dnorm(u[Group[i]], sd = sigma.y) }}
    for (j in 1:10) {{ u[j] ~ dnorm({mean}, sd = sigma.u) }}
    mu ~ dflat()\n slope ~ dnorm(0, 1.0E-6)\n sigma.y ~ dunif(0, 1000)\n sigma.u ~ dunif(0, 1000)
}}"""
TEXTS = {"trend": TEXT.format(mean="mu + slope * (j - 5.5)"), "flat": TEXT.format(mean="mu")}


def simulate(rng, trend):
    means = rng.normal(np.arange(1, 11) if trend else np.full(10, 5.5))
    return rng.normal(means[GROUP])


def fitted(y, rng, count=4000):
    """Both models, and their draws: the two sds from a grid, and the rest from its normal conditional."""
    models = {name: model_from(text, {"Y": y, "Group": GROUP + 1}) for name, text in TEXTS.items()}
    return models, {name: _draws(model, y, 1 + (name == "trend"), rng, count) for name, model in models.items()}


def _draws(model, y, terms, rng, count):
    averages = y.reshape(10, 50).mean(axis=1)
    within = np.sum((y - averages[GROUP]) ** 2)
    design = np.column_stack([np.ones(10), np.arange(1, 11) - 5.5])[:, :terms]
    sizes = np.sum(design**2, axis=0)
    estimate = averages @ design / sizes
    between = np.sum((averages - design @ estimate) ** 2)

    grid = np.meshgrid(np.sqrt(within / 490) * np.geomspace(0.8, 1.25, 80), np.geomspace(0.01, 100, 600))
    sigma_y, sigma_u = (axis.ravel() for axis in grid)
    variance = sigma_u**2 + sigma_y**2 / 50
    logs = -490 * np.log(sigma_y) - within / (2 * sigma_y**2) - (10 - terms) / 2 * np.log(variance)
    logs += np.log(sigma_y * sigma_u) - between / (2 * variance)
    weights = np.exp(logs - logs.max())
    cells = rng.choice(len(weights), count, p=weights / weights.sum())
    sigma_y, sigma_u, variance = sigma_y[cells, None], sigma_u[cells, None], variance[cells, None]

    coefficients = rng.normal(estimate, np.sqrt(variance / sizes))
    share = sigma_u**2 / variance
    u = rng.normal(share * averages + (1 - share) * (coefficients @ design.T), sigma_y * np.sqrt(share / 50))
    values = {
        "u": u,
        "mu": coefficients[:, 0],
        "slope": coefficients[:, -1],
        "sigma.y": sigma_y,
        "sigma.u": sigma_u,
    }
    return as_points(model, **values)
