"""Check that models explain the same observations, and find the units in which they can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from harness.analysis.rows import instances
from harness.analysis.values import Folder
from harness.catalog.distributions import DISTRIBUTIONS
from harness.criteria.elimination import adder
from harness.criteria.groups import components
from harness.errors import InputError
from harness.ir.model import Model, element_name
from harness.ir.statements import Draw, is_censored, written

_HINT = "The criteria only compare models of the same observations, on the same scale."


@dataclass(frozen=True, eq=False)
class _Observed:
    """Each observed number, with the observation that it is part of. A trick hides its value, leaving NaN."""

    values: np.ndarray
    observation: np.ndarray
    labels: Sequence[str]
    discrete: int


@dataclass(frozen=True, eq=False)
class Alignment:
    """For each model, the observation that holds each of the observed numbers, which are in one common order."""

    observations: Mapping[str, np.ndarray]
    matched: bool  # False where the numbers are the same but cannot be paired off
    notes: tuple[str, ...]

    def common_units(self, unit_of: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """For each model's observations, the smallest units that split no model's own."""
        units = [unit_of[name][self.observations[name]] for name in unit_of]
        size = len(units[0])
        common = components(sparse.vstack([adder(u, np.arange(size), (u.max() + 1, size)) for u in units]).tocsr())[1]
        result = {name: np.zeros(len(own), dtype=int) for name, own in unit_of.items()}
        for name in result if self.matched else ():
            result[name][self.observations[name]] = common
        return result


def align(models: Mapping[str, Model]) -> Alignment:
    """Raise `InputError` unless the models have the same observed data."""
    observed = {name: _observed(model) for name, model in models.items()}
    base = min(observed, key=lambda name: np.isnan(observed[name].values).sum())
    first, observations, matched, notes = observed[base], {}, True, []
    for name, other in observed.items():
        if not len(other.values):
            raise InputError(f"{name} has no observed data", hint=_HINT)
        if len(other.values) != len(first.values):
            counts = f"{base} has {len(first.values):,} observed values and {name} has {len(other.values):,}"
            raise InputError(f"the models are not of the same data: {counts}", hint=_HINT)
        order = _order(first, other, base, name)
        matched &= order is not None
        observations[name] = other.observation if order is None else other.observation[order]
        if np.isnan(other.values).any():
            _check_shared_data(base, name, models)
            notes.append(
                "Some observations are censored or written as a log likelihood, so they are matched by their "
                "order and by the data that the models share. Such a likelihood must keep all its constants."
            )
        elif other.discrete != first.discrete:
            notes.append("Some models give the data a density and others a probability; take care over the units.")
    if not matched:
        notes.append("The models hold the data in orders that cannot be matched, so only DIC is compared.")
    return Alignment(observations, matched, tuple(dict.fromkeys(notes)))


def _observed(model: Model) -> _Observed:
    values, observation, labels, first, discrete = [np.empty(0)], [np.empty(0, dtype=int)], [], 0, 0
    for place, statement in enumerate(model.statements):
        if not getattr(statement, "observed", False):
            continue
        scope = instances(statement.loops, model.constants)
        found, names = np.full((scope.rows, 1), np.nan), [f"?{k}" for k in range(first, first + scope.rows)]
        kept = np.ones(found.shape, dtype=bool)
        if isinstance(statement, Draw) and place not in model.offsets and not is_censored(statement):
            name = written(statement).name
            places = Folder(model.constants).places(statement.target, scope, model.shapes[name])
            places = places.reshape(scope.rows, -1)
            if statement.distribution != "dloglik" or np.nanmax(np.abs(model.constants[name])) > 0:
                found = model.constants[name].ravel()[places]
                kept = ~np.isnan(found)
                names = [element_name(name, model.shapes[name], k) for k in places[kept]]
                discrete += kept.sum() * DISTRIBUTIONS[statement.distribution].discrete
        values.append(found[kept])
        observation.append(first + np.nonzero(kept)[0])
        labels += names
        first += scope.rows
    return _Observed(np.concatenate(values), np.concatenate(observation), labels, int(discrete))


def _differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.abs(a - b) > 1e-9 * np.abs(a)  # never where either is hidden


def _order(first: _Observed, other: _Observed, base: str, name: str) -> np.ndarray | None:
    """Where each of the first model's numbers is among the other's: by name, by order, or else by value."""
    places = {label: place for place, label in enumerate(other.labels)}
    by_name = all(label in places for label in first.labels)
    order = np.array([places[label] for label in first.labels]) if by_name else np.arange(len(first.labels))
    wrong = np.flatnonzero(_differs(first.values, other.values[order]))
    if not len(wrong):
        return order
    if not by_name and not _differs(np.sort(first.values), np.sort(other.values)).any():
        distinct = len(np.unique(first.values)) == len(first.values)
        return np.argsort(other.values)[np.argsort(np.argsort(first.values))] if distinct else None
    here, there = wrong[0], order[wrong[0]]
    raise InputError(
        f"the models are not of the same data: {first.labels[here]} is {first.values[here]:.10g} in {base}, "
        f"and {other.labels[there]} is {other.values[there]:.10g} in {name}",
        hint=_HINT,
    )


def _check_shared_data(base: str, name: str, models: Mapping[str, Model]) -> None:
    first, other = (models[key].spec.data.values for key in (base, name))
    for variable in sorted(first.keys() & other.keys()):
        a, b = first[variable], other[variable]
        if a.ndim and a.shape == b.shape and _differs(a, b).any():
            raise InputError(
                f"the models are not of the same data: {variable} differs in {base} and {name}", hint=_HINT
            )
