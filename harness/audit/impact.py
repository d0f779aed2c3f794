"""How far a port's posterior lies from the model's.

Draws from the model are weighted by the ratio of the two densities. Where the port lies too far off for
that, the draws come instead from the model with the port's mistakes made in it, and are weighted likewise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.audit import edits
from harness.audit.mistakes import Mistake
from harness.audit.pair import Pair
from harness.audit.records import Move
from harness.audit.subject import interpret
from harness.audit.supports import Edge
from harness.compare.convergence import check_convergence
from harness.errors import HarnessError
from harness.evaluate.derive import Monitor
from harness.ir.model import Model
from harness.passes.pipeline import build_model
from harness.run.cores import claim_cores
from harness.run.fit import Task, fit
from harness.run.options import Options
from harness.run.registry import parse_entry

_WEIGHTED = 4000  # draws at which the port is evaluated
_LEAST_SHARE = 0.1  # of them that must still count after weighting
_EVEN_SHARE = 0.7  # below it the weights may have heavy tails, which hide part of the move and of its error
_HARMLESS = 0.05  # in posterior sds, for a mean and for an sd


@dataclass(frozen=True)
class Sample:
    """The mean and sd of each quantity over all draws, and some of the draws, evenly spaced."""

    mean: np.ndarray
    sd: np.ndarray
    ess: float
    points: np.ndarray
    quantities: np.ndarray


@dataclass
class Posterior:
    """The model's posterior, which is sampled when it is first needed, and never unless it is `wanted`."""

    model: Model
    names: tuple[str, ...]
    options: Options
    folder: Path
    wanted: bool

    def __post_init__(self) -> None:
        self.monitor = Monitor(self.model, self.names)
        self.trouble = ""  # why the latest sample is of no use

    @cached_property
    def own(self) -> Sample | None:
        return self.sample(self.model) if self.wanted else None

    def sample(self, model: Model) -> Sample | None:
        """`model` is this one, or a changed one with the same free elements. None if it does not converge."""
        monitor = self.monitor if model is self.model else Monitor(model, self.names)
        with claim_cores(self.options.core_count) as cores:
            result = fit(Task(model, monitor, self.options, self.folder, cores), parse_entry("metropolis"))
        if result.points is None or result.diagnostics is None:
            self.trouble = result.record.reason or ""
            return None
        convergence = check_convergence(result.diagnostics)
        if not convergence.converged or monitor.labels != self.monitor.labels:
            self.trouble = convergence.reason or ""
            return None
        values = result.diagnostics.draws.values.reshape(-1, len(monitor.labels))
        spaced = np.linspace(0, len(values) - 1, min(len(values), _WEIGHTED)).astype(int)
        points = result.points.reshape(-1, model.size)[spaced]
        return Sample(values.mean(axis=0), values.std(axis=0), convergence.min_ess or 1, points, values[spaced])


def measure(pair: Pair, posterior: Posterior, found: Sequence[Mistake], edges: Sequence[Edge]) -> dict[str, Move]:
    """Each monitored quantity's move; or nothing, where no draws lie close enough to the port to tell."""
    own = posterior.own
    if own is None:
        return {}
    moves, share = dict[str, Move](), 0.0
    if not any(_leaks(edge, own) for edge in edges):
        moves, share = _weighted(pair, posterior, own, pair.subject.density(own.points).total)
    if share > _EVEN_SHARE:
        return moves
    return max((moves, share), _with_mistakes(pair, posterior, found), key=lambda way: way[1])[0]


def _with_mistakes(pair: Pair, posterior: Posterior, found: Sequence[Mistake]) -> tuple[dict[str, Move], float]:
    changes = [mistake.edit for mistake in found if mistake.edit is not edits.unchanged]
    if not changes:
        return {}, 0.0
    try:
        model = build_model(replace(edits.together(changes)(posterior.model.spec), inits=()))
        same = [e.labels() for e in model.free] == [e.labels() for e in posterior.model.free]
        sample = posterior.sample(model) if same else None
    except HarnessError:  # the mistake leaves no model that can be sampled
        return {}, 0.0
    if sample is None:
        return {}, 0.0
    return _weighted(pair, posterior, sample, interpret(model.spec).log_density(pair.subject.named(sample.points)))


def _leaks(edge: Edge, sample: Sample) -> bool:
    """Whether the port may have mass beyond an end of the model's support, where no draw can find it."""
    values = sample.points[:, edge.column]
    return edge.port_is_wider and np.abs(values - edge.model).min() < values.std()


def _weighted(
    pair: Pair, posterior: Posterior, sample: Sample, log_density: np.ndarray
) -> tuple[dict[str, Move], float]:
    """The moves, and the share of the draws that still count."""
    own, values = posterior.own, sample.quantities
    assert own is not None
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.nan_to_num(
            pair.port(sample.points).log_density - log_density, nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )
        weights = np.exp(ratios - ratios.max())
        weights /= weights.sum()
        share = 1 / (weights @ weights) / len(weights)
        if not share > _LEAST_SHARE:
            return {}, 0.0
        # The weighted draws are compared with the same draws unweighted, so that their shared error cancels.
        mean = weights @ values
        port_mean = sample.mean + mean - values.mean(axis=0)
        port_sd = sample.sd * np.sqrt(weights @ (values - mean) ** 2) / values.std(axis=0)
        influence = weights[:, None] * (values - mean) - (values - values.mean(axis=0)) / len(values)
        variance = (influence**2).sum(axis=0) * max(1, len(values) / sample.ess)
        if sample is not own:
            variance += sample.sd**2 / sample.ess + own.sd**2 / own.ess
        table = np.column_stack(
            [own.mean, own.sd, port_mean, port_sd, (port_mean - own.mean) / own.sd, variance**0.5 / own.sd]
        )
    rows = zip(posterior.monitor.labels, table, strict=True)
    return {label: Move(*map(float, row)) for label, row in rows if np.isfinite(row).all()}, share


def is_harmless(moves: dict[str, Move]) -> bool:
    return all(max(abs(move.shift), abs(move.port_sd / move.sd - 1)) < _HARMLESS for move in moves.values())
