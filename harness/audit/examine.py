"""The audit of one port."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.audit.design import Design, lay_out
from harness.audit.diagnose import diagnose, of_edges
from harness.audit.impact import Posterior, is_harmless, measure
from harness.audit.mistakes import Mistake
from harness.audit.pair import Pair
from harness.audit.ports import open_port
from harness.audit.records import Fault, Finding, Move, constant_text
from harness.audit.subject import Subject
from harness.audit.supports import Edge, compare_supports
from harness.audit.variables import Mismatch, match_variables
from harness.errors import HarnessError, InputError, Span, Unavailable
from harness.run.folders import safe_name

_FROM_POSTERIOR = 40  # draws tried, where the port has no density at the starting points
_MOST_BASES = 8


def log_name(port: Path) -> str:
    return f"{safe_name(port.name)}.log"


def examine(
    subject: Subject, posterior: Posterior, path: Path, declarations: Iterable[str], logs: Path, dialect: str | None
) -> Finding:
    """Whatever goes wrong with the port is in the finding."""
    try:
        with open_port(path, subject.model, logs / log_name(path), dialect) as port:
            finding = _compare(Pair(match_variables(subject, port, declarations)), posterior)
    except Mismatch as error:
        finding = Finding(None, suspects=error.names, explanation=str(error), status="invalid")
    except HarnessError as error:
        statuses: dict[type, str] = {InputError: "invalid", Unavailable: "unavailable"}
        finding = Finding(None, explanation=str(error), status=statuses.get(type(error), "failed"))
    return replace(finding, file=str(path))


def _shared_points(pair: Pair, points: np.ndarray) -> tuple[np.ndarray, str]:
    """Those of the points at which both have a density, the likeliest first, and the port's complaint."""
    totals, port = pair.subject.density(points).total, pair.port(points)
    order = np.argsort(-totals)
    return points[order[np.isfinite(totals + port.log_density)[order]][:_MOST_BASES]], port.complaint


def _compare(pair: Pair, posterior: Posterior) -> Finding:
    subject = pair.subject
    typical = subject.starts
    bases, complaint = _shared_points(pair, typical)
    if len(bases) < 2 and posterior.own:
        typical = posterior.own.points[:: -(-len(posterior.own.points) // _FROM_POSTERIOR)]
        bases, complaint = _shared_points(pair, typical)
    if not len(bases):
        return _disjoint(pair, complaint)
    design = lay_out(pair, bases, typical[:_MOST_BASES], np.random.default_rng(posterior.options.seed))
    edges, bounds = _other_bounds(pair, design, typical)
    constant = float(design.gap[0])
    if design.is_constant(design.gap) and not bounds:
        return Finding(True, constant, explanation=_sameness(pair, design), points=len(design.points))
    diagnosis = diagnose(pair, design)
    found = [*diagnosis.mistakes, *bounds]
    suspects = tuple(dict.fromkeys([*(mistake.node for mistake in found), *diagnosis.suspects]))
    sentences = [f"{'Also, ' if place else 'In the port, '}{m.sentence}." for place, m in enumerate(found)]
    if diagnosis.unexplained:
        sentences.append(
            f"The log densities differ by an amount that changes with {', '.join(diagnosis.unexplained)}, which "
            f"points at {diagnosis.suspects[0]} and fits none of the usual mistakes."
        )
    elif not found:
        sentences.append("The log densities differ by an amount that changes only when several variables move.")
    moves = measure(pair, posterior, found, edges)
    harmless = is_harmless(moves) if moves else None
    if posterior.wanted:
        sentences.append(_consequence(moves, posterior, constant))
    return Finding(
        same_model=False,
        constant=constant if harmless else None,
        suspects=suspects,
        explanation=" ".join(sentences),
        faults=tuple(Fault(mistake.node, mistake.kind) for mistake in found),
        harmless=harmless,
        posterior=moves,
        points=len(design.points),
    )


def _other_bounds(pair: Pair, design: Design, typical: np.ndarray) -> tuple[list[Edge], list[Mistake]]:
    """A wrong density may underflow anywhere, so beside one only a stated bound counts as a further mistake."""
    alike = design.is_constant(design.gap)
    edges = [edge for edge in compare_supports(pair, design.points[0], typical) if alike or edge.is_stated]
    found = of_edges(edges, [label for elements in pair.subject.model.free for label in elements.labels()])
    for name in sorted(design.refused - {edge.variable for edge in edges}) if alike else ():
        found.append(Mistake(name, "other bounds", f"some plausible values of {name} have no density"))
    return edges, found


def _disjoint(pair: Pair, complaint: str) -> Finding:
    """The port has no density anywhere that the model has much."""
    if complaint:
        raise InputError(f"the port fails at every point: {complaint}", Span(str(pair.mapped.port.path)))
    explanation = "The port has no density at any of the model's typical points, so their supports differ."
    return Finding(False, None, tuple(pair.subject.variables), explanation, harmless=False)


def _sameness(pair: Pair, design: Design) -> str:
    mapped = pair.mapped
    sentence = (
        f"The supports agree, and so do the log densities at {len(design.points)} points, "
        f"up to a constant of {constant_text(design.gap[0])}."
    )
    if mapped.replaced:
        sentence += f" It samples {mapped.exchange}, with the right Jacobian."
    if pair.subject.summed:
        sentence += f" It sums out {', '.join(sorted(pair.subject.summed))}."
    return sentence


def _consequence(moves: dict[str, Move], posterior: Posterior, constant: float) -> str:
    if not moves:
        if posterior.own is None:
            return f"The model could not be sampled to see how far its posterior moves: {posterior.trouble}."
        return "The port's posterior is too far from the model's for its means to be estimated, if it has any."
    name, move = max(moves.items(), key=lambda item: abs(item[1].shift))
    widest, spread = max(moves.items(), key=lambda item: abs(np.log(item[1].port_sd / item[1].sd or 1e-300)))
    change = spread.port_sd / spread.sd - 1
    if is_harmless(moves):
        return (
            f"This is harmless: no posterior mean moves by more than {abs(move.shift):.1g} sd, and no sd by more "
            f"than {100 * abs(change):.1g}%. Nor does its constant matter, which is about {constant:.6g}."
        )
    return (
        f"This matters: the mean of {name} moves by {move.shift:+.3g} sd, from {move.mean:.4g} to "
        f"{move.port_mean:.4g}, and the sd of {widest} by {change:+.0%}."
    )
