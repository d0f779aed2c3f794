"""Several fitted models of the same data, compared at both foci."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.criteria.assess import Levels, find_levels, measure_levels
from harness.criteria.groups import Hierarchy
from harness.criteria.level import Level
from harness.criteria.ranking import Ranking, rank
from harness.criteria.records import Criteria
from harness.criteria.same_data import Alignment
from harness.ir.expr import names
from harness.ir.model import Model
from harness.ir.statements import Assign, Statement, expressions, inputs
from harness.passes.schedule import needed


@dataclass(frozen=True)
class Choice:
    """`best` is the model that stands out at the widest focus, if one does."""

    summary: str
    best: str | None
    criteria: Mapping[str, Criteria]
    conditional: Ranking
    marginal: Ranking | None
    differ_only_above_focus: bool
    notes: tuple[str, ...]


def choose(
    models: Mapping[str, Model],
    points: Mapping[str, np.ndarray],
    alignment: Alignment,
    integrate_out: Sequence[str] = (),
    seed: int = 0,
) -> Choice:
    """Only the models that have `points` take part. Each integrates out those of `integrate_out` that it has."""
    levels = {
        name: find_levels(models[name], points[name], [v for v in integrate_out if v in models[name].shapes], seed)
        for name in points
    }
    conditional = _in_common_units({name: own.conditional for name, own in levels.items()}, alignment)
    marginal = _in_common_units(_marginal_levels(levels), alignment)
    criteria = {
        name: measure_levels(replace(own, conditional=conditional.get(name), marginal=marginal.get(name)), points[name])
        for name, own in levels.items()
    }
    narrow, wide = _ranked(criteria, "conditional"), _ranked(criteria, "marginal") if marginal else None
    is_hierarchical = any(own.has_latents or own.conditioned for own in levels.values())
    above = is_hierarchical and _have_one_likelihood([models[name] for name in points])
    notes = [*alignment.notes, *_focus_notes(narrow, wide, above)]
    if wide and wide.places:
        summary = f"At the marginal focus, {wide.summary}. At the conditional focus, {narrow.summary}."
    else:
        summary = f"{narrow.summary[0].upper()}{narrow.summary[1:]}."
    best = wide.best if wide else narrow.best
    return Choice(summary, best, criteria, narrow, wide, above, tuple(notes))


def _marginal_levels(levels: Mapping[str, Levels]) -> dict[str, Level | None]:
    """A model with nothing to integrate out answers the wider question with the likelihood that it has."""
    wider = next((own.marginal for own in levels.values() if own.marginal), None)
    if wider is None:
        return {}
    return {
        name: own.marginal or (own.conditional and replace(own.conditional, question=wider.question))
        for name, own in levels.items()
        if own.marginal or not own.has_latents
    }


def _in_common_units(levels: Mapping[str, Level | None], alignment: Alignment) -> dict[str, Level]:
    present = {name: level for name, level in levels.items() if level}
    units = alignment.common_units({name: level.unit_of for name, level in present.items()}) if present else {}
    return {name: level.merged(units[name]) for name, level in present.items()}


def _ranked(criteria: Mapping[str, Criteria], focus: str) -> Ranking:
    foci = {name: own.foci[focus] for name, own in criteria.items() if focus in own.foci}
    return rank(foci, max((own.question for own in foci.values()), key=len, default=""))


def _likelihood(model: Model) -> list[Statement]:
    observed: list[Statement] = [s for s in Hierarchy(model).densities if s.observed]
    read = names(*(expr for statement in observed for expr in inputs(statement)))
    return observed + needed([s for s in model.statements if isinstance(s, Assign)], read)


def _have_one_likelihood(models: Sequence[Model]) -> bool:
    """Whether the data depend on the unknowns in the same way in each model, so that only priors differ."""
    first, statements = models[0], _likelihood(models[0])
    data = names(*(expr for statement in statements for expr in expressions(statement))) & first.constants.keys()
    return all(
        set(_likelihood(other)) == set(statements)
        and all(np.array_equal(first.constants[name], other.constants.get(name, ()), equal_nan=True) for name in data)
        for other in models[1:]
    )


def _focus_notes(narrow: Ranking, wide: Ranking | None, above: bool) -> list[str]:
    if above:
        advice = "go by the marginal ones" if wide else "name the latent variables in --integrate-out"
        return [
            "These models have the same likelihood and differ only above the conditional focus, in the priors of "
            f"what it reads. The conditional criteria can hardly tell such models apart: {advice}."
        ]
    if wide and wide.best and not narrow.best:
        return [
            "The latent variables absorb the difference between these models, so the conditional criteria cannot "
            "tell them apart: go by the marginal ones."
        ]
    return []
