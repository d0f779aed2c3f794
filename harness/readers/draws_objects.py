"""Draws that are already in memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import InputError, Span
from harness.readers.data import load_data
from harness.readers.data.objects import is_frame
from harness.readers.draws_columns import from_columns
from harness.readers.draws_table import DrawsTable, join_label


def from_memory(source: Any, name: str) -> DrawsTable:
    """A DataFrame, a mapping of variables to `(chain, draw, ...)` arrays, or ArviZ's data."""
    if is_frame(source):
        return from_columns(load_data(source, None), Path(name))
    posterior = getattr(source, "posterior", source)
    variables = getattr(posterior, "data_vars", posterior)
    if not isinstance(variables, Mapping) or not variables:
        raise InputError("draws must be a path, a DataFrame, or a mapping of names to arrays", Span(name))
    try:
        arrays = {str(variable): np.atleast_2d(np.asarray(array, float)) for variable, array in variables.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"the draws are not arrays of numbers: {error}", Span(name)) from None
    if len({array.shape[:2] for array in arrays.values()}) > 1 or not all(a.size for a in arrays.values()):
        raise InputError("every array must begin with the same chain and draw axes", Span(name))
    labels = tuple(
        join_label(variable, tuple(index + 1 for index in place))
        for variable, array in arrays.items()
        for place in np.ndindex(array.shape[2:])
    )
    return DrawsTable(labels, np.concatenate([a.reshape(*a.shape[:2], -1) for a in arrays.values()], axis=2))
