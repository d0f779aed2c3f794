"""The catalogue of bundled specs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.readers.bundled import bundled_names, bundled_path
from harness.readers.spec_file import parse_spec
from harness.readers.text import read_text

if TYPE_CHECKING:
    import pandas as pd


def list_specs(tags: str | Iterable[str] = ()) -> pd.DataFrame:
    """A row for each bundled spec that has all of `tags`. `size` is the default size of simulated data."""
    import pandas as pd

    return pd.DataFrame.from_dict(catalogue([tags] if isinstance(tags, str) else tags), orient="index")


def catalogue(tags: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
    specs = {name: parse_spec(read_text(bundled_path(name))).fields for name in bundled_names()}
    known, wanted = {tag for fields in specs.values() for tag in fields.tags}, set(tags)
    if unknown := wanted - known:
        raise InputError(f"no spec has the tag '{min(unknown)}'", hint=f"The tags are {', '.join(sorted(known))}.")
    return {
        name: {
            "description": fields.description.strip(),
            "tags": list(fields.tags),
            "size": fields.simulate.size if fields.simulate else None,
            "credit": fields.credit.strip(),
            "reference": list(fields.reference),
            "path": str(bundled_path(name)),
        }
        for name, fields in specs.items()
        if wanted <= set(fields.tags)
    }
