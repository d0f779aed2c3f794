"""Pareto-smoothed importance sampling for leave-one-out, for many units at once.

Vehtari, Simpson, Gelman, Yao and Gabry (2024), "Pareto smoothed importance sampling", with the fit of Zhang
and Stephens (2009). ArviZ does the same one unit at a time, which costs more than most samplers' whole run.
"""

import math
from typing import NamedTuple

import numpy as np

_LEAST_TAIL = 5
_PRIOR_COUNT, _PRIOR_SHAPE = 10, 0.5  # the paper's weak prior on k
_WIDEST = 1e30  # ratio of a tail's top to its quartile that single precision can fit


class Smoothed(NamedTuple):
    weights: np.ndarray  # normalised, as (unit, draw)
    shape: np.ndarray  # Pareto's k
    log_density: np.ndarray  # of the unit, when it is left out


def reliable_below(draws: int) -> float:
    """The largest Pareto k at which this many draws can be trusted."""
    return min(0.7, 1 - 1 / math.log10(max(draws, 11)))


def smooth(log_likelihood: np.ndarray) -> Smoothed:
    """From `(unit, draw)` values. A tail with too many ties to fit is bounded: it stays as it is, with k NaN."""
    least = log_likelihood.min(axis=1, keepdims=True)
    log_ratios = least - log_likelihood
    weights, (units, draws) = np.exp(log_ratios), log_likelihood.shape
    size = int(3 * math.sqrt(draws)) if draws > 225 else draws // 5
    # A raw weight times its likelihood is the same in every draw, so only the tail's changes need adding up.
    shape, gains = np.full(units, np.nan), np.full(units, float(draws))
    if size >= _LEAST_TAIL:
        places = np.argpartition(log_ratios, -size - 1, axis=1)[:, -size - 1 :]
        places = np.take_along_axis(places, np.take_along_axis(log_ratios, places, 1).argsort(axis=1), 1)
        largest = np.exp(np.take_along_axis(log_ratios, places, 1), dtype=float)
        cutoff, tail = largest[:, :1], largest[:, 1:]
        with np.errstate(all="ignore"):
            shape, scale = _fit_pareto(tail - cutoff)
            survival = 1 - (np.arange(size) + 0.5) / size
            quantiles = cutoff + (scale / shape)[:, None] * np.expm1(-shape[:, None] * np.log(survival))
            smoothed = np.where(np.isfinite(quantiles), np.minimum(quantiles, 1.0), tail)
            gains += np.where(smoothed == tail, 0, smoothed / tail - 1).sum(axis=1)
        np.put_along_axis(weights, places[:, 1:], smoothed, 1)
        shape[tail[:, size // 4] < 1 / _WIDEST] = np.inf  # a few draws have all the weight
    totals = weights.sum(axis=1, keepdims=True)
    return Smoothed(weights / totals, shape, least[:, 0] + np.log(gains / totals[:, 0]))


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale of a generalised Pareto distribution, for each ascending row."""
    size = excess.shape[1]
    count = 30 + int(math.sqrt(size))
    quartile = excess[:, int(size / 4 + 0.5) - 1]
    grid = 1 / excess[:, -1] + (1 - np.sqrt(count / (np.arange(count) + 0.5)))[:, None] / (3 * quartile)
    # Most of the work of the criteria is here. Single precision, with the units last, makes it five times less.
    columns = np.ascontiguousarray(excess.T, dtype=np.float32)
    shapes = np.array([np.log1p(theta * columns).mean(axis=0) for theta in -grid.astype(np.float32)], float)
    profile = size * (np.log(-grid / shapes) - shapes - 1)
    posterior = np.exp(profile - profile.max(axis=0))
    theta = (grid * posterior).sum(axis=0) / posterior.sum(axis=0)
    shape = np.where(quartile > excess[:, 0], np.log1p(-theta[:, None] * excess).mean(axis=1), np.nan)
    return (size * shape + _PRIOR_COUNT * _PRIOR_SHAPE) / (size + _PRIOR_COUNT), -shape / theta
