"""Draws that were made elsewhere, in any known format."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from harness.errors import InputError, Span
from harness.readers.data import load_data
from harness.readers.data.binary import BINARY_FORMATS
from harness.readers.draws_coda import chain_files, index_file, read_coda
from harness.readers.draws_columns import from_columns, read_table
from harness.readers.draws_netcdf import read_netcdf
from harness.readers.draws_table import DrawsTable, stack_chains
from harness.readers.text import read_text

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")


def read_draws(path: Path) -> DrawsTable:
    """A file, a CODA index with its chains, or a folder that holds the chains of one run."""
    table = _read_folder(path) if path.is_dir() else _read_file(path)
    if not table.values.size:
        raise InputError("this holds no draws", Span(str(path)))
    label, count = Counter(table.labels).most_common(1)[0]
    if count > 1:
        raise InputError(f"{label} is given twice", Span(str(path)))
    return table


def _read_file(path: Path) -> DrawsTable:
    if chains := chain_files(path):
        return read_coda(path, chains)
    if index := index_file(path):
        return read_coda(index, [path])
    if path.suffix.lower() in _NETCDF and path.exists():
        return read_netcdf(path)
    if path.suffix.lower() in BINARY_FORMATS:
        return from_columns(load_data(path, None), path)
    return read_table(read_text(path))


def _read_folder(folder: Path) -> DrawsTable:
    files = sorted(folder.iterdir())
    whole = [path for path in files if chain_files(path) or path.suffix.lower() in _NETCDF]
    parts = whole or [path for path in files if path.suffix.lower() in (".csv", ".sas7bdat", ".xpt")]
    if not parts or len(whole) > 1:
        hint = "A folder must hold one NetCDF file, one set of CODA files, or a table for each chain."
        raise InputError("cannot tell which files here are the draws", Span(str(folder)), hint)
    first, *rest = tables = [_read_file(path) for path in parts]
    if not rest:
        return first
    for path, table in zip(parts, tables, strict=True):
        if set(table.labels) != set(first.labels) or table.values.ndim != 3:
            raise InputError(f"this is not a further chain of the quantities in {parts[0].name}", Span(str(path)))
    chains = []
    for table in tables:
        position = {label: k for k, label in enumerate(table.labels)}
        chains += list(table.values[..., [position[label] for label in first.labels]])
    flags = [chain for table in tables if table.divergent is not None for chain in table.divergent]
    joined = stack_chains(first.labels, chains, flags if len(flags) == len(chains) else None)
    warmup, sampling = map(sum, zip(*(table.seconds for table in tables), strict=True))
    notes = (*joined.notes, *dict.fromkeys(note for table in tables for note in table.notes))
    return replace(joined, seconds=(warmup, sampling), notes=notes)
