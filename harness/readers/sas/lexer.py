"""A SAS program as statements of tokens, with comments dropped and `%let` variables put in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.errors import InputError, Span
from harness.readers.text import Text

MAX_EXPANSION = 1_000_000  # characters that macro variables may add to a program

_TOKEN = re.compile(
    r"""(?P<skip>\s+|/\*.*?\*/)
    |(?P<unclosed>/\*)
    |(?P<literal>(?:'[^']*'|"[^"]*")n\b)
    |(?P<text>'(?:[^']|'')*+'|"(?:[^"]|"")*+")
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)
    |(?P<name>[^\W\d]\w*(?:\.\w+)?)
    |(?P<macro>%\w+)
    |(?P<symbol>\*\*|[<>^~¬]=|<>|><|@@|--(?=\s)|.)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_REFERENCE = re.compile(r"&([^\W\d]\w*)\.?")
_WORD_WITH_REFERENCES = re.compile(r"\w*+(?:&[^\W\d]\w*+\.?\w*+)+")
_COMMENT = re.compile(r"%?\*[^;]*;?")
_LET = re.compile(r"%let\s+(\w+)\s*=([^;]*);", re.IGNORECASE)
_MACRO_DEFINITION = re.compile(r"%macro\b.*?(?:%mend\b[^;]*;|\Z)", re.IGNORECASE | re.DOTALL)
_DATA_LINES = re.compile(r"[^\n]*\n?((?:[^;\n]*(?:\n|\Z))*+)")
_ROW_WITH_SEMICOLON = re.compile(r"[^;=\n]*(?<!\S)[-+.\d]++[ \t]*+;")
_DATA_KEYWORDS = ("datalines", "cards", "lines")


@dataclass(frozen=True, slots=True)
class Token:
    kind: str  # name, number, text, symbol, macro or end
    text: str
    span: Span

    @property
    def key(self) -> str:
        """What keywords and names are matched by, since SAS ignores letter case."""
        return "" if self.kind == "text" else self.text.lower()


@dataclass(frozen=True)
class Line:
    """The tokens of one statement, the last of which is its end. `data` follows a `datalines` statement."""

    tokens: tuple[Token, ...]
    data: str = ""
    data_line: int = 0

    @property
    def keyword(self) -> str:
        """The first word, unless the statement assigns to a variable of that name."""
        first, second = (*self.tokens, self.tokens[-1])[:2]
        return "" if second.key in ("=", "[", "{") else first.key

    @property
    def span(self) -> Span:
        return self.tokens[0].span


def split_statements(text: Text) -> list[Line]:
    return list(_Lexer(text).lines())


class _Lexer:
    def __init__(self, text: Text) -> None:
        self.text, self.place = text, 0
        self.variables: dict[str, str] = {}
        self.expanded = 0

    def lines(self) -> Iterator[Line]:
        tokens: list[Token] = []
        while self.place < len(self.text.content):
            if not tokens and self._pass_over():
                continue
            for token in self._next_tokens():
                if token.key != ";":
                    tokens.append(token)
                elif tokens:
                    yield self._line(tokens, token.span)
                    tokens = []
        if tokens:
            raise InputError("this statement has no closing semicolon", tokens[0].span)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text.content, self.place)
        if found:
            self.place = found.end()
        return found

    def _pass_over(self) -> bool:
        """Consume a comment statement, a macro's definition or a `%let`."""
        if let := self._take(_LET):
            self.variables[let[1].lower()] = self._resolve(let[2].strip(), self.text.span(let.start()))
        return bool(let or self._take(_COMMENT) or self._take(_MACRO_DEFINITION))

    def _resolve(self, words: str, span: Span) -> str:
        def value(reference: re.Match[str]) -> str:
            found = self.variables.get(reference[1].lower(), reference[0])
            self.expanded += len(found)
            if self.expanded > MAX_EXPANSION:
                raise InputError(f"macro variables expand past the limit of {MAX_EXPANSION:,} characters", span)
            return found

        return _REFERENCE.sub(value, words)

    def _next_tokens(self) -> list[Token]:
        found = self._take(_WORD_WITH_REFERENCES) or self._take(_TOKEN)
        assert found
        if found.lastgroup == "skip":
            return []
        span = self.text.span(found.start(), len(found[0]))
        parts = [found] if found.lastgroup else _TOKEN.finditer(self._resolve(found[0], span))
        return [self._token(part, span) for part in parts if part.lastgroup != "skip"]

    def _token(self, found: re.Match[str], span: Span) -> Token:
        kind, word = str(found.lastgroup), found[0]
        if kind == "unclosed" or word in ("'", '"'):
            raise InputError(f"this {'comment' if kind == 'unclosed' else 'quote'} is never closed", span)
        if kind == "literal":
            return Token("name", word[1:-2], span)
        if kind == "text":
            inside = word[1:-1].replace(word[0] * 2, word[0])
            return Token(kind, self._resolve(inside, span) if word[0] == '"' else inside, span)
        return Token(kind, word, span)

    def _line(self, tokens: list[Token], end: Span) -> Line:
        whole = (*tokens, Token("end", ";", end))
        if len(tokens) > 1 or tokens[0].key not in _DATA_KEYWORDS:
            return Line(whole)
        data = self._take(_DATA_LINES)
        assert data
        if row := _ROW_WITH_SEMICOLON.match(self.text.content, self.place):
            cause = "SAS takes a line with a semicolon for the end of the data, and loses its values"
            raise InputError(cause, self.text.span(row.end() - 1), "Put the semicolon on a line of its own.")
        return Line(whole, data[1], end.line + 1)
