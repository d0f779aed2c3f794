"""Model text to a parse tree, with syntax errors in the user's terms."""

import re
from dataclasses import dataclass
from functools import cache
from textwrap import dedent

from lark import Lark, Token, Tree, UnexpectedInput

from harness.errors import InputError, Span
from harness.readers.text import Text, blank

MAX_CHARACTERS = 250_000
MAX_OPERATORS = 20_000  # in one statement
MAX_DEPTH = 100  # of brackets, and of operations in one expression; later stages recurse this deep

COMMENT = r"#[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_BRACKETS = re.compile(COMMENT + r"|[][(){}]")
_SIDE = re.compile(r"[^<~=]+")  # what lies between one statement's arrow and the next
_IF = re.compile(r"(?<![\w.])if\s*\(")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_EXPECTED = {"RPAR": "')'", "RSQB": "']'", "COMMA": "','", "TILDE": "'~' or '<-'", "IN": "'in'"}


@dataclass(frozen=True)
class Excerpt:
    """The part of a file that holds a model. `code` lines up with the file's text from `start` on."""

    text: Text
    start: int
    code: str

    @classmethod
    def whole(cls, text: Text) -> "Excerpt":
        return cls(text, 0, text.content)

    def span(self, offset: int, width: int = 1) -> Span:
        return self.text.span(self.start + offset, width)

    def at(self, token: Token) -> Span:
        return self.span(token.start_pos or 0, len(token))

    def shown(self) -> str:
        return dedent("\n".join(line.rstrip() for line in self.code.split("\n"))).strip("\n") + "\n"


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr")


def parse(excerpt: Excerpt) -> Tree:
    if len(excerpt.code) > MAX_CHARACTERS:
        raise InputError(f"the model is longer than the limit of {MAX_CHARACTERS:,} characters", excerpt.span(0))
    unclosed = _check_brackets(excerpt)
    for side in _SIDE.finditer(re.sub(COMMENT, blank, excerpt.code)):
        if sum(map(side[0].count, "+-*/^&|!%")) > MAX_OPERATORS:
            cause = f"this statement has more than the limit of {MAX_OPERATORS:,} operators"
            raise InputError(cause, excerpt.span(side.start()))
    try:
        return _parser().parse(excerpt.code)
    except UnexpectedInput as error:
        raise _explain(error, excerpt, unclosed) from None


def _check_brackets(excerpt: Excerpt) -> int | None:
    """Refuses deep nesting, and gives the offset of the first bracket found to lack its partner."""
    opened: list[int] = []
    unclosed = []
    for found in _BRACKETS.finditer(excerpt.code):
        if found[0] in _CLOSER:
            opened.append(found.start())
            if len(opened) > MAX_DEPTH:
                raise InputError(f"brackets are nested more than {MAX_DEPTH} deep", excerpt.span(found.start()))
        elif found[0] in _CLOSER.values() and opened:
            offset = opened.pop()
            if _CLOSER[excerpt.code[offset]] != found[0]:
                unclosed.append(offset)
        elif found[0].startswith("/*") and not found[0][2:].endswith("*/"):
            raise InputError("this comment is never closed", excerpt.span(found.start(), 2))
    return next(iter(unclosed + opened[::-1]), None)


def _explain(error: UnexpectedInput, excerpt: Excerpt, unclosed: int | None) -> InputError:
    token = getattr(error, "token", None)
    ended = token is not None and token.type == "$END"
    offset = len(excerpt.code.rstrip()) if ended else error.pos_in_stream or 0
    if ended and unclosed is not None:
        return InputError(f"this '{excerpt.code[unclosed]}' is never closed", excerpt.span(unclosed))
    if branch := _IF.search(re.sub(COMMENT, blank, excerpt.code), 0, offset + 1):
        hint = "Keep one branch, or use ifelse() or step()."
        return InputError("a model cannot hold an if statement", excerpt.span(branch.start(), 2), hint)
    if token is None:
        character = excerpt.code[offset]
        hint = "" if character.isascii() else "Word processors replace plain characters; type it again."
        return InputError(f"unexpected character {character!r}", excerpt.span(offset), hint)

    accepted = getattr(error, "accepts", None) or set()
    wanted = ["a value"] if "NUMBER" in accepted else [_EXPECTED[key] for key in _EXPECTED if key in accepted]
    cause = "the model ends too early" if ended else f"unexpected '{token[:40]}'"
    if wanted:
        cause += f": expected {' or '.join(wanted)}"
    hint = ""
    if unclosed is not None and unclosed < offset and excerpt.code[unclosed] != "{":
        place = excerpt.span(unclosed)
        hint = f"The '{excerpt.code[unclosed]}' at line {place.line}, column {place.column} is not closed."
    return InputError(cause, excerpt.span(offset, 1 if ended else len(token)), hint)
