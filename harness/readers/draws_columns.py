"""Draws in a table with a column for each quantity: plain CSV, CmdStan's CSV, and SAS's `outpost`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.errors import InputError, Span
from harness.readers.data.delimited import read_delimited
from harness.readers.data.loaded import Loaded
from harness.readers.draws_table import DrawsTable, join_label, stack_chains
from harness.readers.text import Text

_CHAIN = ("chain", ".chain", "chain__")
_DRAW = ("iteration", ".iteration", "iter", "iter__", "draw", ".draw", "draw__")
_SAS_DENSITIES = ("logprior", "loghyper", "logreff", "loglike", "logpost")
_ELAPSED = re.compile(r"^#.*? (\d+(?:\.\d+)?(?:e[-+]?\d+)?) seconds \((Warm-up|Sampling)\)", re.MULTILINE)


def read_table(text: Text) -> DrawsTable:
    loaded = read_delimited(text)
    table = from_columns(loaded, Path(text.file))
    return _from_cmdstan(table, text) if "lp__" in loaded.entries else table


def _from_cmdstan(table: DrawsTable, text: Text) -> DrawsTable:
    """CmdStan spells `b[1]` as `b.1`, and its comments give the times and say whether warm-up was saved."""
    content = text.content
    if re.search(r"^# *method = (?!sample)", content, re.MULTILINE):
        raise InputError("this CmdStan file was not made by its sample method", Span(text.file))
    settings = dict(re.findall(r"^# *(save_warmup|num_warmup|thin) = (\w+)", content, re.MULTILINE))
    warmup = 0
    if settings.get("save_warmup") in ("1", "true") and all(
        settings.get(k, "").isdigit() for k in ("num_warmup", "thin")
    ):
        warmup = -(-int(settings["num_warmup"]) // max(1, int(settings["thin"])))
    elapsed = {phase: float(seconds) for seconds, phase in _ELAPSED.findall(content)}
    return replace(
        table,
        labels=tuple(map(_stan_label, table.labels)),
        values=table.values[:, warmup:],
        divergent=None if table.divergent is None else table.divergent[:, warmup:],
        seconds=(elapsed.get("Warm-up", 0.0), elapsed.get("Sampling", 0.0)),
    )


def from_columns(loaded: Loaded, path: Path) -> DrawsTable:
    """Without a `chain` column the table is one chain. A `walker` column makes each chain an ensemble."""
    loaded.require(loaded.entries)
    variables = loaded.readable()
    columns = {name: variable.values for name, variable in variables.items()}
    if len({column.shape for column in columns.values()}) != 1 or any(c.ndim != 1 for c in columns.values()):
        raise InputError("expected a table with a column for each quantity", Span(str(path)))
    chain, walker, draw = (_counter(columns, names, path) for names in (_CHAIN, ("walker",), _DRAW))
    labels = [name for name in columns if not _is_bookkeeping(name) and not np.isnan(columns[name]).all()]
    if not labels:
        raise InputError("no column here holds draws", Span(str(path)))
    for label in labels:
        variable = variables[label]
        if variable.labels:
            raise InputError(f"{label} holds text, such as {variable.labels[0]!r}", variable.origin.span)
        if (missing := np.isnan(variable.values)).any():
            lines = variable.origin.lines
            place = Span(str(path), 0 if lines is None else int(lines[missing.argmax()]))
            raise InputError(f"a draw of {label} is missing", place)

    # Where the draws' numbers repeat within a chain, several chains have been laid end to end.
    restarts = np.concatenate([[0], np.cumsum(np.diff(draw) < 0)])
    if not chain.any() and not walker.any() and 2 * len(np.unique(draw)) <= len(draw):
        chain = restarts
    order = np.lexsort((draw, walker, chain))
    starts = np.flatnonzero((np.diff(chain[order]) != 0) | (np.diff(walker[order]) != 0)) + 1
    divergent = columns.get("divergent__")
    table = stack_chains(
        labels,
        np.split(np.column_stack([columns[label] for label in labels])[order], starts),
        None if divergent is None else np.split(divergent[order] != 0, starts),
    )
    walkers = len(np.unique(walker))
    if walkers == 1:
        return table
    if len(table.values) != walkers * len(np.unique(chain)):
        raise InputError("every chain must have the same walkers", Span(str(path)))
    values = table.values.reshape(-1, walkers, *table.values.shape[1:]).swapaxes(1, 2)
    return replace(table, values=values, divergent=None)


def _counter(columns: Mapping[str, np.ndarray], names: tuple[str, ...], path: Path) -> np.ndarray:
    """The first column with one of these names, in any case, or else zeros."""
    spelling = {name.lower(): name for name in columns}
    found = next((spelling[name] for name in names if name in spelling), None)
    if found is None:
        return np.zeros(len(next(iter(columns.values()))))
    if not np.array_equal(columns[found], np.round(columns[found])):
        raise InputError(f"the column {found} must hold a whole number in every row", Span(str(path)))
    return columns[found]


def _is_bookkeeping(name: str) -> bool:
    return name.endswith("__") or name.lower() in (*_CHAIN, *_DRAW, "walker", "unnamed: 0", *_SAS_DENSITIES)


def _stan_label(column: str) -> str:
    name, *indices = column.split(".")
    numbered = all(re.fullmatch("[0-9]{1,15}", index) for index in indices)
    return join_label(name, tuple(map(int, indices))) if numbered else column
