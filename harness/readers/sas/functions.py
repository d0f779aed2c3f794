"""SAS's operators and functions of numbers: how BUGS writes each, and what it gives on data."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from harness.errors import InputError
from harness.readers.sas.templates import fill
from harness.syntax.nodes import Call, Expr


class Function(NamedTuple):
    """`template` is in a, b and c. A function with no `arity` folds any number of arguments in pairs."""

    arity: int | None
    template: str
    numpy: Callable[..., Any]


def truth(values: Any) -> np.ndarray:
    """Missing counts as false."""
    return np.nan_to_num(np.asarray(values, dtype=float)) != 0


def _compare(test: Callable[..., Any]) -> Callable[..., Any]:
    def ordered(values: np.ndarray) -> np.ndarray:  # missing sorts before every number
        return values if values.dtype.kind == "U" else np.where(np.isnan(values), -np.inf, values)

    return lambda a, b: test(ordered(a), ordered(b))


def _special(name: str) -> Callable[..., Any]:
    def function(values: np.ndarray) -> np.ndarray:
        from scipy import special

        return getattr(special, name)(values)

    return function


def _log_gamma(values: np.ndarray) -> np.ndarray:
    return _special("gammaln")(values)


_COMPARISONS = {
    "==": ("=", np.equal), "!=": ("^=", np.not_equal), "<": ("<", np.less), "<=": ("<=", np.less_equal),
    ">": (">", np.greater), ">=": (">=", np.greater_equal),
}  # fmt: skip
_SAME_NAME = ("abs", "exp", "log", "log10", "sqrt", "floor", "sin", "cos", "tan", "sinh", "cosh", "tanh")

FUNCTIONS: Mapping[str, Function] = {
    "+": Function(2, "a + b", np.add),
    "-": Function(2, "a - b", np.subtract),
    "*": Function(2, "a * b", np.multiply),
    "/": Function(2, "a / b", np.divide),
    "^": Function(2, "a ** b", np.power),
    "negative": Function(1, "-a", np.negative),
    **{name: Function(2, f"a {sign} b", _compare(test)) for name, (sign, test) in _COMPARISONS.items()},
    "&&": Function(2, "a and b", lambda a, b: truth(a) & truth(b)),
    "||": Function(2, "a or b", lambda a, b: truth(a) | truth(b)),
    "!": Function(1, "not a", lambda a: ~truth(a)),
    **{name: Function(1, f"{name}(a)", getattr(np, name)) for name in _SAME_NAME},
    "arsin": Function(1, "asin(a)", np.arcsin),
    "arcos": Function(1, "acos(a)", np.arccos),
    "atan": Function(1, "atan(a)", np.arctan),
    "log2": Function(1, "log(a) / log(2)", np.log2),
    "log1px": Function(1, "log1p(a)", np.log1p),
    "ceil": Function(1, "ceiling(a)", np.ceil),
    "int": Function(1, "trunc(a)", np.trunc),
    "round": Function(1, "trunc(a + (a >= 0) - 0.5)", lambda a: np.trunc(a + np.copysign(0.5, a))),
    "sign": Function(1, "(a > 0) - (a < 0)", np.sign),
    "mod": Function(2, "a - b * trunc(a / b)", np.fmod),
    "min": Function(None, "pmin(a, b)", np.fmin),
    "max": Function(None, "pmax(a, b)", np.fmax),
    "sum": Function(None, "a + b", lambda a, b: np.where(np.isnan(a), b, a + np.nan_to_num(b))),
    "ifn": Function(3, "ifelse(a, b, c)", lambda a, b, c: np.where(truth(a), b, c)),
    "missing": Function(1, "a ^= a", np.isnan),
    "logistic": Function(1, "ilogit(a)", _special("expit")),
    "probnorm": Function(1, "phi(a)", _special("ndtr")),
    "probit": Function(1, "probit(a)", _special("ndtri")),
    "lgamma": Function(1, "lgamma(a)", _log_gamma),
    "gamma": Function(1, "gamma(a)", _special("gamma")),
    "lfact": Function(1, "logfact(a)", lambda a: _log_gamma(a + 1)),
    "fact": Function(1, "factorial(a)", lambda a: _special("gamma")(a + 1)),
    "logbeta": Function(
        2, "lgamma(a) + lgamma(b) - lgamma(a + b)", lambda a, b: _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)
    ),
    "lcomb": Function(
        2,
        "logfact(a) - logfact(b) - logfact(a - b)",
        lambda a, b: _log_gamma(a + 1) - _log_gamma(b + 1) - _log_gamma(a - b + 1),
    ),
}

CONSTANTS = {"pi": math.pi, "e": math.e, "euler": float(np.euler_gamma)}


def look_up(call: Call) -> Function:
    name = "negative" if call.function == "-" and len(call.arguments) == 1 else call.function
    if name not in FUNCTIONS:
        raise InputError(f"the function {name} is not read", call.span)
    function = FUNCTIONS[name]
    if len(call.arguments) != (function.arity or max(1, len(call.arguments))):
        raise InputError(f"{name} is read with {function.arity or 'one or more'} argument(s)", call.span)
    return function


def spell(call: Call, arguments: Sequence[Expr]) -> Expr:
    function = look_up(call)

    def apply(*parts: Expr) -> Expr:
        return fill(function.template, dict(zip("abc", parts, strict=False)), call.span)

    return apply(*arguments) if function.arity else reduce(apply, arguments)


def compute(call: Call, arguments: Sequence[np.ndarray]) -> np.ndarray:
    """The call on data. As in SAS, a result that is not finite is missing."""
    function = look_up(call)
    texts = sum(argument.dtype.kind == "U" for argument in arguments)
    if texts and not (call.function in _COMPARISONS and texts == 2):
        raise InputError("text can only be compared with text", call.span)
    with np.errstate(all="ignore"):
        result = function.numpy(*arguments) if function.arity else reduce(function.numpy, arguments)
    return np.where(np.isfinite(result), result, np.nan)
