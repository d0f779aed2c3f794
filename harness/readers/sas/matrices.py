"""The `call` routines that fill one array from others."""

from collections.abc import Sequence

import numpy as np

from harness.errors import InputError
from harness.readers.sas.program import Array
from harness.readers.sas.scope import Scope, Value, combine, number, places, whole
from harness.syntax.nodes import Assign, Call, Expr, Name

# How many arguments each takes, and which of them it fills.
_ROUTINES = {
    "identity": (1, 0), "zeromatrix": (1, 0), "fillmatrix": (2, 0), "transpose": (2, 1), "inv": (2, 1), "mult": (3, 2),
}  # fmt: skip


def run_routine(scope: Scope, call: Name | Call) -> list[tuple[str, Value]]:
    """The symbols that a routine assigns, with their values."""
    if not isinstance(call, Call) or call.function not in _ROUTINES:
        raise InputError(f"call {getattr(call, 'function', '')} is not read in PROC MCMC", call.span)
    count, filled = _ROUTINES[call.function]
    if len(call.arguments) != count:
        raise InputError(f"call {call.function} takes {count} argument(s)", call.span)
    target, first = _as_array(scope, call.arguments[filled]), call.arguments[0]
    size = len(target.elements)
    scope.budget.spend(call.span, size)
    match call.function:
        case "identity":
            values = [number(value) for value in np.eye(target.shape[0], size // target.shape[0]).ravel().tolist()]
        case "zeromatrix" | "fillmatrix":
            values = [scope.numeric(call.arguments[1]) if count > 1 else number(0.0)] * size
        case "transpose":
            values = list(_matrix(scope, first).T.ravel())
        case "inv":
            values = _inverse(scope, scope.array(first), call)
        case _:
            values = _product(scope, _matrix(scope, first), _matrix(scope, call.arguments[1]), size, call)
    if len(values) != size:
        raise InputError(f"the arrays of call {call.function} do not fit together", call.span)
    return list(zip(target.elements, values, strict=True))


def _as_array(scope: Scope, reference: Expr) -> Array:
    if isinstance(reference, Name) and (reference.subscripts or reference.name.lower() not in scope.arrays):
        return Array(reference.name, (1,), (scope.symbol(reference),), ())
    return scope.array(reference)


def _matrix(scope: Scope, expr: Expr) -> np.ndarray:
    """The values of an array or a number. A vector is a column."""
    if not isinstance(expr, Name):
        return np.array([[scope.numeric(expr)]])
    array = _as_array(scope, expr)
    return np.array([scope.numeric(Name(name, span=expr.span)) for name in array.elements]).reshape(array.shape[0], -1)


def _inverse(scope: Scope, array: Array, call: Call) -> list[Value]:
    if array.shape != array.shape[:1] * 2:
        raise InputError("call inv takes a square array", call.span)
    block, name = scope.block(call.arguments[0]), scope.writer.version("inverse")
    leading = (scope.writer.row,) if block.per_row else ()
    statement = Assign(Name(name, (*leading, *whole(array.shape))), Call("inverse", (block.expr,)), span=call.span)
    scope.write(statement, block.per_row)
    return [combine(Name(name, (*leading, *at)), [block]) for at in places(array.shape)]


def _product(scope: Scope, left: np.ndarray, right: np.ndarray, size: int, call: Call) -> list[Value]:
    def apply(function: str, parts: Sequence[Value]) -> Value:
        return scope.apply(Call(function, tuple(part.expr for part in parts), span=call.span), parts)

    def total(terms: Sequence[Value]) -> Value:
        half = len(terms) // 2
        return apply("+", [total(terms[:half]), total(terms[half:])]) if half else terms[0]

    if 1 in (left.size, right.size):
        return [apply("*", pair) for pair in np.broadcast(left, right)]
    left = left.T if left.shape[1] == 1 and len(left) == len(right) else left
    if left.shape[1] != len(right) or len(left) * right.shape[1] != size:
        return []
    scope.budget.spend(call.span, size * len(right))
    return [total([apply("*", pair) for pair in zip(row, column, strict=True)]) for row in left for column in right.T]
