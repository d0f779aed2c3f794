"""Data and initial values, from files of any known format or from Python's own objects."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.errors import InputError, Span
from harness.readers.data.binary import BINARY_FORMATS, COMPRESSED, read_binary
from harness.readers.data.delimited import read_delimited
from harness.readers.data.lists import has_blocks, read_blocks
from harness.readers.data.loaded import Loaded, check_size, merge
from harness.readers.data.objects import from_object, is_frame
from harness.readers.text import Text, read_bytes, read_text
from harness.syntax.nodes import Dialect
from harness.syntax.spec import Data

Items = Any  # a path, a mapping or a data frame, or several of them

_NOT_READ = {
    ".xls": "Save it as .xlsx or .csv.",
    ".ods": "Save it as .xlsx or .csv.",
    ".odc": "Open it in WinBUGS or OpenBUGS, and save it as plain text.",
    **dict.fromkeys((".pkl", ".pickle"), "Loading a pickle can run code. Save the arrays with numpy.savez."),
}


def read_data(items: Items, dialect: Dialect | None = None) -> Data:
    """All the variables in some files, mappings or data frames."""
    loaded = load_data(items, dialect)
    loaded.require(loaded.entries)
    return loaded.data()


def load_data(items: Items, dialect: Dialect | None) -> Loaded:
    return merge(part for item in each(items) for part in _named(_load(item, dialect, records=True), False))


def load_inits(items: Items, dialect: Dialect | None) -> list[Loaded]:
    """One set of values for each chain."""
    return [part for item in each(items) for part in _named(_load(item, dialect, records=False), True)]


def _named(parts: list[Loaded], is_start: bool) -> list[Loaded]:
    """The data, or the initial values, of a file that may hold both. If it holds one kind, that is meant."""
    return [part for part in parts if part.entries and part.is_start == is_start] or [
        part for part in parts if part.entries or len(parts) == 1
    ]


def each(items: Items) -> Iterable[Any]:
    if items is None:
        return ()
    several = isinstance(items, Iterable) and not (isinstance(items, str | Mapping) or is_frame(items))
    return items if several else [items]


def _load(item: Any, dialect: Dialect | None, *, records: bool) -> list[Loaded]:
    if isinstance(item, Loaded):
        return [item]
    if not isinstance(item, str | os.PathLike):
        return from_object(item, Span("the data given"))
    path = Path(os.path.expanduser(item))  # noqa: PTH111, since Path.expanduser raises on an unknown ~user
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{suffix} files are not read", Span(str(path)), _NOT_READ[suffix])
    if suffix in BINARY_FORMATS and not _is_dump(path):
        return read_binary(path)
    text = read_text(path)
    if not re.search(r"^[^\S\n]*+[^#\s]", text.content, re.MULTILINE):
        raise InputError("the file is empty", Span(text.file))
    if suffix == ".json" or re.match(r"\s*(\[\s*)?\{", text.content):
        return _json(text, records=records)
    if suffix == ".r" or (suffix not in (".csv", ".tsv") and has_blocks(text)):
        return [block.loaded for block in read_blocks(text, dialect)]
    return [read_delimited(text)]


def _is_dump(path: Path) -> bool:
    """Dumps for JAGS and Stan are often named .Rdata, though they are text."""
    return path.suffix.lower() == ".rdata" and not read_bytes(path).startswith((b"RD", *COMPRESSED))


def _json(text: Text, *, records: bool) -> list[Loaded]:
    """An object of variables, or an array of objects: a table's rows if `records`, or else one a chain."""
    span = Span(text.file)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{name} is given twice", span)
        return members

    try:
        value = json.loads(text.content, object_pairs_hook=unique, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON: {error.msg.lower()}", text.span(error.pos)) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply", span) from None
    if records and isinstance(value, list) and all(isinstance(row, dict) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        check_size(len(names) * len(value), span)
        value = {name: [row.get(name) for row in value] for name in names}
    return from_object(value, span)
