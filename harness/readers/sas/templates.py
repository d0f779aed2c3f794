"""Expressions of a source, built from short texts and changed name by name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from harness.errors import Span
from harness.readers.sas.cursor import Cursor
from harness.readers.sas.lexer import split_statements
from harness.readers.text import Text
from harness.syntax.nodes import Assign, Bounds, Call, Draw, Expr, Loop, Name, Range, Statement, Term


def map_names(expr: Expr, change: Callable[[Name], Expr], span: Span | None = None) -> Expr:
    """Change every name, subscripts first. Calls move to `span` if it is given."""
    if isinstance(expr, Call):
        arguments = tuple([map_names(part, change, span) for part in expr.arguments])
        keywords = tuple([(keyword, map_names(value, change, span)) for keyword, value in expr.keywords])
        return Call(expr.function, arguments, keywords, span=span or expr.span)
    if isinstance(expr, Name):
        if expr.subscripts:
            subscripts = tuple(part and map_names(part, change, span) for part in expr.subscripts)
            expr = Name(expr.name, subscripts, span=expr.span)
        return change(expr)
    if isinstance(expr, Range):
        return Range(map_names(expr.start, change, span), map_names(expr.stop, change, span), span=expr.span)
    return expr


def map_statement(statement: Statement, change: Callable[[Name], Expr]) -> Statement:
    def inside(part: Any) -> Any:  # each kind of node stays that kind
        return part and map_names(part, change)

    match statement:
        case Loop():
            return replace(statement, body=tuple(map_statement(inner, change) for inner in statement.body))
        case Assign():
            return replace(statement, target=inside(statement.target), value=inside(statement.value))
        case Term():
            return replace(statement, value=inside(statement.value))
    bounds = statement.bounds
    bounds = bounds and Bounds(bounds.kind, inside(bounds.lower), inside(bounds.upper))
    return Draw(inside(statement.target), inside(statement.distribution), bounds, span=statement.span)


def fill(text: str, values: Mapping[str, Expr], span: Span | None) -> Expr:
    """One of this reader's own texts, in SAS's syntax but with BUGS's functions, with values put in."""
    return map_names(_parse(text), lambda name: values[name.name], span)


@cache
def _parse(text: str) -> Expr:
    tokens = split_statements(Text("", f"{text};"))[0].tokens
    is_distribution = tokens[0].key.startswith("d") and tokens[1].key == "("
    return Cursor(tokens).reference(named=True) if is_distribution else Cursor(tokens).expression()
