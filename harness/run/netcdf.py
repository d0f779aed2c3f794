"""Write draws as NetCDF in ArviZ's layout."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.compare.blocks import blocks
from harness.compare.draws import Draws
from harness.readers.draws_netcdf import LIBRARY
from harness.readers.draws_table import split_label

_MOST_HOLES = 1000  # an array that is mostly holes, and has more than this, is written element by element


def write_netcdf(path: Path, draws: Draws) -> None:
    """An ensemble's walkers are laid end to end as one chain, and the attribute `walkers` counts them."""
    import h5netcdf

    image = io.BytesIO()  # HDF5 crashes the process when one of its own writes fails, as on a full disk
    with h5netcdf.File(image, "w") as file:
        posterior = _group(file, "posterior", draws.chains, draws.length * draws.walkers)
        posterior.attrs.update({"inference_library": LIBRARY, "walkers": draws.walkers})
        for label, positions, indices in _variables(draws.labels):
            _write_variable(posterior, label, draws, positions, indices)
        if draws.divergent is not None:
            group = _group(file, "sample_stats", *draws.divergent.shape)
            variable = group.create_variable("diverging", ("chain", "draw"), data=draws.divergent.astype("i1"))
            variable.attrs["dtype"] = "bool"  # xarray's convention, as NetCDF has no such type
    path.write_bytes(image.getbuffer())


def _group(file: Any, name: str, chains: int, length: int) -> Any:
    group = file.create_group(name)
    _coordinate(group, "chain", np.arange(chains))
    _coordinate(group, "draw", np.arange(length))
    return group


def _coordinate(group: Any, name: str, values: np.ndarray) -> None:
    group.dimensions[name] = len(values)
    group.create_variable(name, (name,), data=values)


def _variables(labels: Sequence[str]) -> Iterator[tuple[str, list[int], list[tuple[int, ...]]]]:
    """Each variable's name, its quantities' positions, and their indices."""
    elements: dict[tuple[str, int], dict[int, tuple[int, ...]]] = {}
    for position, label in enumerate(labels):
        name, indices = split_label(label)
        elements.setdefault((name, len(indices)), {})[position] = indices
    for (name, _), own in elements.items():
        holes = math.prod(len(set(axis)) for axis in zip(*own.values(), strict=True)) - len(own)
        if holes > max(_MOST_HOLES, 4 * len(own)):
            for position in own:
                yield labels[position], [position], [()]
        else:
            yield name, list(own), list(own.values())


def _write_variable(group: Any, label: str, draws: Draws, positions: list[int], indices: list[tuple[int, ...]]) -> None:
    axes = [np.unique(axis, return_inverse=True) for axis in zip(*indices, strict=True)]
    name = re.sub(r"[/\x00]|^\.$", "_", label) or "_"
    while any(taken in group.variables for taken in [name, *_dimensions(name, len(axes))]):
        name += "_"
    dimensions = _dimensions(name, len(axes))
    for dimension, (coordinates, _) in zip(dimensions, axes, strict=True):
        _coordinate(group, dimension, coordinates)
    variable = group.create_variable(name, ("chain", "draw", *dimensions), dtype=float)
    if name != label:
        variable.attrs["label"] = label

    shape = [len(coordinates) for coordinates, _ in axes]
    cells = np.ravel_multi_index([places for _, places in axes], shape) if axes else [0]
    for chains in blocks(draws.chains, draws.length * draws.walkers * math.prod(shape)):
        count = chains.stop - chains.start
        values = draws.values[chains][..., positions].reshape(count, draws.length, draws.walkers, -1)
        whole = np.full((count, draws.walkers, draws.length, math.prod(shape)), np.nan)
        whole[..., cells] = values.swapaxes(1, 2)
        variable[chains] = whole.reshape(count, -1, *shape)


def _dimensions(name: str, count: int) -> list[str]:
    return [f"{name}_dim_{k}" for k in range(count)]
