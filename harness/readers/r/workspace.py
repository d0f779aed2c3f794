"""The data that a script hands to its sampler, where they are written out in it.

Nothing is run. Literal assignments are followed from the top, and a name that any other code might change
loses its value. The data are taken whole or not at all, since a response left out would still give a posterior.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.errors import InputError
from harness.readers.data.lists import from_list
from harness.readers.data.loaded import Loaded, merge
from harness.readers.r.literals import CONSTANTS, NAME, Literals
from harness.readers.r.values import Item, List, flat
from harness.readers.text import Text
from harness.syntax.nodes import Dialect

# The first parameters of each function that fits a model.
_PARAMETERS = {
    **dict.fromkeys(("jags", "jags.parallel", "jags.basic", "autojags", "bugs", "openbugs"), ("data",)),
    "jags.model": ("file", "data"),
    "run.jags": ("model", "monitor", "data"),
    **dict.fromkeys(("nimbleModel", "nimbleMCMC"), ("code", "constants", "data")),
}
FIT = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, _PARAMETERS))})\s*+\(")

_ASSIGNED = re.compile(rf"\s*+({NAME})\s*+(?:<-|=(?!=))")
_CHANGES = re.compile(r"<-|%<>%|:=|->|\bin\b|(?<![=!<>])=(?!=)")
_CHANGES_ANYTHING = re.compile(r"(?<![\w.])(?:load|source|assign|eval|list2env|rm|data|set\w*+(?<!setwd))\s*+\(|<<-")
_UNEVALUATED = re.compile(r"\s*+(?:function|nimbleCode|quote)\b")
_CONTINUED = re.compile(r"[-+*/^,=<>%|&~$:]")
_NEAR = 200  # characters beside an operator in which its name is looked for
_HEADER = re.compile(r"\s*+(?:if|for|while|else|repeat)\b")


def script_data(text: Text, fit: re.Match[str], dialect: Dialect | None) -> Loaded:
    """The data of the call `fit`, which was found in the script with its comments and strings blanked out.

    Raises InputError if only R could work them out.
    """
    code = fit.string
    known: dict[str, Any] = {}
    reader = Literals(text, known)
    for start, stop in _statements(text, code):
        assigned = _ASSIGNED.match(code, start, stop)
        if stop > fit.start() and not _HEADER.match(code, start) and "{" not in code[start : fit.start()]:
            break
        computed = InputError("this is R code, which is never run", text.span(start))
        if not (assigned and _UNEVALUATED.match(code, assigned.end()) and "<<-" not in code[start:stop]):
            value = _evaluate(reader, assigned.end(), stop, code) if assigned else None
            if assigned and value is not None:
                known[assigned[1]] = value
                continue
            if _CHANGES_ANYTHING.search(code[start:stop].replace("set.seed", "")):
                hiding = known.keys() & CONSTANTS.keys()  # such as T, which must not fall back to TRUE
                known.clear()
                known.update(dict.fromkeys(hiding, computed))
            known.update(dict.fromkeys(_changed(code[start:stop]), computed))
        if assigned:
            known[assigned[1]] = computed
        if stop > fit.start():
            break
    lists = [_as_list(reader, start, stop, code) for start, stop in _data_arguments(code, fit)]
    loaded = merge(part for value in lists for part in from_list(value, True, dialect, bare=False))
    return Loaded(loaded.entries)


def _statements(text: Text, code: str) -> Iterator[tuple[int, int]]:
    """Where each statement outside all brackets starts and stops. A line after `if (...)` stays with it."""
    depth = start = line = 0
    for mark in re.finditer(r"[][(){}\n;]|\Z", code):
        depth += (mark[0] in ("(", "[", "{")) - (mark[0] in (")", "]", "}"))
        if depth > 0 or mark[0] not in ("\n", ";", ""):
            continue
        blanked, written = code[line : mark.start()].rstrip(), text.content[line : mark.start()]
        after = written[len(blanked) :].lstrip()[:1]  # a string that ends the line is blank in the code
        governs = blanked.endswith(")") and _HEADER.match(blanked)
        goes_on = (_CONTINUED.fullmatch(blanked[-1:]) or blanked.endswith(("else", "repeat"))) and after in ("", "#")
        line = mark.end()
        if not (governs or goes_on or not written.partition("#")[0].strip()) or not mark[0]:
            yield start, mark.start()
            start, depth = line, 0


def _evaluate(reader: Literals, start: int, stop: int, code: str) -> Any:
    """The value that fills `start:stop`, or None."""
    try:
        value = reader.value_at(start)
    except InputError:
        return None
    return value if reader.offset <= stop and not code[reader.offset : stop].strip() else None


def _changed(statement: str) -> Iterator[str]:
    """The names that a statement might assign to, and some that it does not."""
    for line in re.split(r"[{};]", statement):
        done = 0
        for operator in _CHANGES.finditer(line):
            near = line[max(done, operator.start() - _NEAR) : operator.start()]
            if operator[0] == "=" and re.search(rf"[(,]\s*+(?:{NAME})?\s*+$", near):
                continue  # a named argument
            start, stop = (operator.end(), operator.end() + _NEAR) if operator[0] == "->" else (done, operator.start())
            yield from re.findall(NAME, line[start:stop])
            done = operator.end()


def _data_arguments(code: str, fit: re.Match[str]) -> Iterator[tuple[int, int]]:
    named: dict[str, tuple[int, int]] = {}
    positional = []
    depth, start = 1, fit.end()
    for mark in re.compile(r"[][(){},]").finditer(code, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            if keyword := _ASSIGNED.match(code, start, mark.start()):
                named[keyword[1]] = keyword.end(), mark.start()
            else:
                positional.append((start, mark.start()))
            start = mark.end()
        if depth == 0:
            break
    named |= zip((name for name in _PARAMETERS[fit[1]] if name not in named), positional, strict=False)
    return (named[name] for name in ("constants", "data") if name in named)


def _as_list(reader: Literals, start: int, stop: int, code: str) -> List:
    """A named list, or the names of variables, as R2jags and R2WinBUGS also take."""
    value, span = reader.value_at(start), reader.text.span(start)
    if code[reader.offset : stop].strip():
        raise InputError("this is R code, which is never run", span)
    if isinstance(value, List) and all(item.name for item in value.items):
        return value
    parts = [item.value for item in value.items] if isinstance(value, List) else [value]
    names = [name for part in parts if isinstance(part, np.ndarray) for name in flat(part).tolist()]
    items = [Item(name, reader.known.get(name), span) for name in names]
    if len(names) < len(parts) or any(isinstance(item.value, InputError | None) for item in items):
        raise InputError("these data come from R code, which is never run", span)
    return List(tuple(items))
