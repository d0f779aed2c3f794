"""The built-in engine: exact Metropolis-Hastings moves, chosen from the model's structure and a short warm-up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from harness.plugin import Engine, Run, Setting, Settings

from ..targets.numba import SETTINGS

if TYPE_CHECKING:
    from harness.ir.model import Model


def _sample(model: Any, run: Run) -> None:
    with run.timed("compile"):
        from .sampling import sample
    sample(model, run)


def _alternatives(model: Model, given: Settings) -> tuple[Settings, ...]:
    """A sum over an unbounded count stops somewhere. If that turns out to matter, the count is sampled."""
    from harness.catalog.distributions import DISTRIBUTIONS
    from harness.ir.statements import Draw

    laws = (DISTRIBUTIONS[s.distribution] for s in model.statements if isinstance(s, Draw) and not s.observed)
    has_count = any(law.discrete and law.upper is None and not law.rank for law in laws)
    return ({"discrete": "sample"},) if has_count and "discrete" not in given else ()


ENGINE = Engine(
    "metropolis",
    target="numba",
    sample=_sample,
    requires=("numba",),
    settings={"moves": Setting("what moves the continuous parameters", "auto", ("auto", "random-walk")), **SETTINGS},
    alternatives=_alternatives,
)
