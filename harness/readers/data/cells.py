"""Cells of text as numbers, or as the labels of groups."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal
from unicodedata import normalize

import numpy as np

from harness.errors import InputError, Span
from harness.readers.data.loaded import Entry, Variable
from harness.syntax.spec import Origin

Mark = Literal[".", ","]  # the decimal mark

ABSENT = ("", "NA")  # missing even among labels, where "None" or "-" may name a group
_MISSING = (*ABSENT, "n/a", "n.a.", "#n/a", "<na>", "nan", ".nan", "null", "none", "missing", *".-?~", "--")
_INFINITE = ("inf", "infinity", ".inf")
_WORDS = {
    "true": 1.0,
    "false": 0.0,
    **{word.lower(): np.nan for word in _MISSING},
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in _INFINITE},
}
_MINUS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{EM DASH}": "-"})
_GROUPING = r"\s'\N{RIGHT SINGLE QUOTATION MARK}"


def _number(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}{_GROUPING}][0-9]{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?")


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_SEPARATORS = {".": re.compile(f"[,{_GROUPING}]"), ",": re.compile(f"[.{_GROUPING}]")}


def as_number(cell: str, mark: Mark) -> float | None:
    """The cell's value, NaN if it stands for a missing one, or None if it is text."""
    cell = cell.strip().lower()
    if not cell.isascii():
        cell = cell.translate(_MINUS)
    if _NUMBER[mark].fullmatch(cell):
        return float(_SEPARATORS[mark].sub("", cell).replace(",", "."))
    return _WORDS.get(cell)


def is_value(cell: str) -> bool:
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The mark of the first number that can only be read one way: 1,5 and 0.125 can, and 1,234 cannot."""
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = as_number(cell, "."), as_number(cell, ",")
            if (point is None) != (comma is None):
                return "," if point is None else "."
    return None


def likely_mark(cells: Sequence[str]) -> Mark | None:
    """The mark that the cells show, or else a point, unless there is a number such as 1,234."""
    return decimal_mark(cells) or (None if any("," in cell and is_value(cell) for cell in cells) else ".")


def from_cells(name: str, distinct: Sequence[str], codes: np.ndarray, origin: Origin, mark: Mark | None) -> Entry:
    """The variable whose cells are `distinct[codes]`. With no `mark`, 1,234 is refused as ambiguous."""

    def refuse(index: int, cause: str, hint: str) -> InputError:
        row = int(np.argmax(codes.ravel() == index))
        span = origin.span if origin.lines is None else Span(origin.span.file, int(origin.lines[row]))
        return InputError(f"{name}[{row + 1}] is {distinct[index][:60]!r}, {cause}", span, hint)

    numbers = [as_number(cell, mark or ".") for cell in distinct]
    texts = [index for index, number in enumerate(numbers) if number is None]
    values = np.array(numbers, dtype=float)[codes]
    if not texts:
        for index, cell in enumerate(distinct if mark is None else ()):
            if not np.isnan(numbers[index] or 0) and as_number(cell, ",") != numbers[index]:
                cause = "and nothing in the file shows whether that is a decimal mark or separates thousands"
                return refuse(index, cause, "Save the file with decimal points and no thousands separators.")
        return Variable(values, origin)
    if (mixed := next((index for index in texts if is_value(distinct[index])), None)) is not None:
        return refuse(mixed, f"but the decimal mark here is '{mark or '.'}'", "Use that mark throughout.")
    if np.count_nonzero(~np.isnan(values)) >= np.count_nonzero(np.isin(codes, texts)):
        return refuse(texts[0], "which is not a number", "Correct it, or write NA if it is missing.")

    cells = [normalize("NFC", cell.strip()) for cell in distinct]
    spellings: dict[str, str] = {}
    for index, cell in enumerate(cells):
        if cell not in ABSENT and (other := spellings.setdefault(cell.casefold(), cell)) != cell:
            return refuse(index, f"which differs from {other!r} only in case", "Spell each group one way.")
    labels = tuple(spellings[key] for key in sorted(spellings))
    position = {label: place for place, label in enumerate(labels, 1)}
    indices = np.array([position.get(cell, np.nan) for cell in cells], dtype=float)
    note = f"The text in {name} is coded 1 to {len(labels)} in alphabetical order."
    return Variable(indices[codes], origin, labels, coded=True, note=note)


def from_words(name: str, cells: Iterable[object], origin: Origin) -> Entry:
    """Cells of a format that always has decimal points. None is a missing value."""
    places: dict[str, int] = {}
    codes = [places.setdefault("" if cell is None else str(cell), len(places)) for cell in cells]
    distinct = list(places)
    return from_cells(name, distinct, np.array(codes, dtype=int), origin, "." if likely_mark(distinct) else None)
