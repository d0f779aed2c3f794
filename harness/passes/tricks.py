"""Find the constant of a zeros or ones trick, which belongs to neither the model nor its deviance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.analysis.rows import instances
from harness.analysis.symbols import Symbols
from harness.ir.statements import Draw, Statement, node_name
from harness.passes.signatures import match_distribution
from harness.passes.site import Site
from harness.passes.translate import translate
from harness.syntax import nodes
from harness.syntax.walk import descend, flatten

_SMALLEST = 5.0  # a constant below this is more likely part of the density, such as log(2 pi) / 2


def trick_offsets(statements: Sequence[Statement], source: nodes.Source, symbols: Symbols) -> dict[int, float]:
    """For each statement that is a trick, what its constant adds to the log density of each row.

    A trick observes only zeros from `dpois(C - log_likelihood)`, or only ones from `dbern(likelihood / C)`.
    The constant is sought in the source, where it has not yet been merged with the density's own.
    """
    search, offsets = _Search(source, symbols), {}
    for place, draw in enumerate(statements):
        if not (isinstance(draw, Draw) and draw.observed and not draw.bounds):
            continue
        if draw.distribution == "dpois" and _is_always(0, node_name(draw), symbols):
            constants = [sign * value for sign, value in search.in_first_argument(draw, ("+", "-"))]
            if max(constants, default=0) >= _SMALLEST:
                offsets[place] = -max(constants)
        elif _is_bernoulli(draw, symbols) and _is_always(1, node_name(draw), symbols):
            constants = [value**-sign for sign, value in search.in_first_argument(draw, ("*", "/")) if value > 0]
            if max(constants, default=0) >= _SMALLEST:
                offsets[place] = -math.log(max(constants))
    return offsets


def _is_always(value: float, name: str, symbols: Symbols) -> bool:
    return bool((symbols.constants[name].ravel()[symbols.known(name)] == value).all())


def _is_bernoulli(draw: Draw, symbols: Symbols) -> bool:
    if draw.distribution != "dbin":
        return draw.distribution == "dbern"
    return bool((symbols.folder.value(draw.arguments[1], instances(draw.loops, symbols.constants)) == 1).all())


@dataclass
class _Search:
    source: nodes.Source
    symbols: Symbols

    def in_first_argument(self, draw: Draw, operators: tuple[str, str]) -> Iterator[tuple[int, float]]:
        """The scalar constants among the terms of a sum or the factors of a product, each with its sign or power."""
        for loops, node in flatten(self.source.statements):
            if isinstance(node, nodes.Draw) and node.span == draw.span and node.target.name == node_name(draw):
                argument = match_distribution(node.distribution, self.source.dialect)[1][0]
                yield from self._constants(argument, operators, loops, 1, follow=True)

    def _constants(
        self, expr: nodes.Expr, operators: tuple[str, str], loops: Sequence[nodes.Loop], sign: int, follow: bool
    ) -> Iterator[tuple[int, float]]:
        if isinstance(expr, nodes.Call) and expr.function in operators:
            *left, right = expr.arguments
            for part in left:
                yield from self._constants(part, operators, loops, sign, follow)
            yield from self._constants(
                right, operators, loops, sign if expr.function == operators[0] else -sign, follow
            )
        elif all(self._is_scalar_data(node, loops) for node in descend(expr) if isinstance(node, nodes.Name)):
            site = Site(self.symbols, self.source.dialect, None)
            yield sign, float(np.ravel(self.symbols.folder.value(translate(expr, site), site.scope))[0])
        elif isinstance(expr, nodes.Name) and follow:
            found = [
                (own, node.value)
                for own, node in flatten(self.source.statements)
                if isinstance(node, nodes.Assign) and node.target.name == expr.name
            ]
            if len(found) == 1:
                yield from self._constants(found[0][1], operators, found[0][0], sign, follow=False)

    def _is_scalar_data(self, node: nodes.Name, loops: Sequence[nodes.Loop]) -> bool:
        is_counter = any(loop.counter == node.name for loop in loops)
        return not is_counter and node.name in self.symbols.constants and not self.symbols.shapes[node.name]
