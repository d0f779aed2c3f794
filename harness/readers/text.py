"""Users' files as text, and places in that text."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import InputError, Span

MAX_FILE_BYTES = 2**30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference, since almost any bytes are valid Windows-1252


@dataclass(frozen=True)
class Text:
    """A file's name and content. Every line ends in a single line feed."""

    file: str
    content: str

    @classmethod
    def of(cls, file: str, content: str) -> "Text":
        return cls(file, content.replace("\r\n", "\n").replace("\r", "\n"))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer("\n", self.content))]

    @cached_property
    def _lines(self) -> list[str]:
        return self.content.split("\n")

    def span(self, offset: int, width: int = 1) -> Span:
        line = bisect_right(self._starts, offset)
        return Span(self.file, line, offset - self._starts[line - 1] + 1, self._lines[line - 1], width)

    def line_span(self, line: int) -> Span:
        shown = self._lines[min(line, len(self._lines)) - 1]
        return Span(self.file, line, 1, shown, len(shown))


def blank(found: re.Match[str]) -> str:
    """Spaces in place of a match, so that all else keeps its line and column."""
    return "\n".join(" " * len(line) for line in found[0].split("\n"))


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES or path.is_char_device():
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes", Span(str(path)))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", Span(str(path))) from None
    except ValueError:
        raise InputError(f"{str(path)!r} is not a valid path") from None


def read_text(path: Path) -> Text:
    from charset_normalizer import from_bytes

    matches = from_bytes(read_bytes(path), cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    decoded = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise InputError(
            "this is not a text file in UTF-8, UTF-16 or Windows-1252",
            Span(str(path)),
            "Save it as plain text. WinBUGS's .odc documents must be saved as .txt first.",
        )
    return Text.of(str(path), str(decoded))
