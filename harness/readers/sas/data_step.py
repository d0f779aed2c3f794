"""DATA steps that read `datalines` or one other data set, run for all rows at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.errors import InputError, Span
from harness.readers.data.loaded import check_size
from harness.readers.sas import functions
from harness.readers.sas.cursor import Cursor, Option, quoted
from harness.readers.sas.lexer import Line
from harness.readers.sas.program import (
    Array,
    Assignment,
    Budget,
    Do,
    If,
    Node,
    Step,
    commands,
    parse_array,
    parse_block,
    unroll,
)
from harness.syntax.nodes import Call, Expr, Name, Number

# The words after which a procedure names a data set that it changes, beside options such as `out=`.
_CHANGES = {
    "sql": ("create", "insert", "update", "delete", "alter"),
    "iml": ("create", "edit"),
    "datasets": ("modify", "change"),
}
_ANY = "_last_"  # what a PROC SORT with no data= changes
_TEXT_WIDTH = 8  # what `input name $` keeps, unless a length is declared


@dataclass
class Table:
    """Columns of floats or of text, under their names in lower case."""

    rows: int
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    spelling: dict[str, str] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Table":
        columns = {key: column[rows] for key, column in self.columns.items()}
        return Table(len(rows), columns, dict(self.spelling))


def set_name(cursor: Cursor) -> str:
    return cursor.name().key.removeprefix("work.")


def option_set(option: Option) -> str:
    """The data set of an option such as `data=`."""
    cursor = option.cursor()
    name = set_name(cursor)
    if not cursor.done:
        raise InputError("options on a data set are not read", option.name.span)
    return name


def find_table(name: str, steps: Sequence[Step]) -> Table | None:
    """The data set as the steps leave it, or None if none of them writes it."""
    chain: list[Step] = []
    wanted: str | None = name
    for step in reversed(steps):
        if wanted and {wanted, _ANY} & set(written_sets(step)):
            chain.append(step)
            wanted = _source(step)
    if wanted:
        return None
    table = Table(1)
    for step in reversed(chain):
        table = _DataStep(step, table).run() if step.kind == "data" else _sorted(step, table)
    return table


def written_sets(step: Step) -> list[str]:
    if step.kind == "data":
        return [token.key.removeprefix("work.") for token in step.head.tokens[1:] if token.kind == "name"]
    changes = _CHANGES.get(step.kind, ())
    found = [
        token.key.removeprefix("work.")
        for line in (step.head, *step.body)
        for first, second, third in zip(line.tokens, line.tokens[1:], line.tokens[2:], strict=False)
        for token in (second, third)
        if token.kind == "name" and token.key not in ("table", "into", "from")
        if first.key in changes or (first.key.startswith(("out", "design", "base")) and second.key == "=")
    ]
    if found or step.kind != "sort":
        return found
    options = Cursor(step.head.tokens, 2).options()
    return [set_name(option.cursor()) for option in options if option.name.key == "data"] or [_ANY]


def _source(step: Step) -> str | None:
    if step.kind == "data":
        return next((set_name(Cursor(line.tokens, 1)) for line in step.body if line.keyword == "set"), None)
    options = {option.name.key: option for option in Cursor(step.head.tokens, 2).options()}
    if step.kind != "sort" or "data" not in options or options.keys() - {"data", "out"}:
        raise InputError(f"the data come from this PROC {step.kind.upper()}, which is not run", step.head.span)
    return {key: option_set(option) for key, option in options.items()}["data"]


def _sorted(step: Step, table: Table) -> Table:
    if [line.keyword for line in step.body] != ["by"]:
        raise InputError("PROC SORT is read with one by statement only", step.head.span)
    cursor, keys = Cursor(step.body[0].tokens, 1), []
    while not cursor.done:
        sign, name = -1 if cursor.accept("descending") else 1, cursor.name()
        if name.key not in table.columns:
            raise InputError(f"the data set has no variable {name.text}", name.span)
        column = table.columns[name.key]
        ordered = column if column.dtype.kind == "U" else np.nan_to_num(column, nan=-np.inf)
        keys.append(sign * np.unique(ordered, return_inverse=True)[1])
    return table.take(np.lexsort(keys[::-1])) if keys else table


class _DataStep:
    def __init__(self, step: Step, source: Table) -> None:
        self.step, self.source = step, source
        self.arrays: dict[str, Array] = {}
        self.widths: dict[str, int] = {}
        self.table = Table(source.rows)
        self.outputs: list[tuple[np.ndarray, Table]] = []
        self.budget, self.cells = Budget(), 0

    def run(self) -> Table:
        head = Cursor(self.step.head.tokens, 1)
        set_name(head)
        head.finish()
        nodes = parse_block(self.step.body)
        reads = [line for line in commands(nodes) if line.keyword in ("input", "set")]
        if len(reads) > 1 or any(line not in nodes for line in reads):
            raise InputError("a DATA step is read with one input or set, outside any if or do", reads[-1].span)
        for line in commands(nodes):
            if line.keyword == "length":
                self._lengths(Cursor(line.tokens, 1))
        if reads:
            self.source = self._read(reads[0])
        for line in [line for line in commands(nodes) if line.keyword == "where"][-1:]:
            self.source = self._where(line)
        self.table = Table(self.source.rows, spelling=dict(self.source.spelling))
        self.alive = np.ones(self.table.rows, dtype=bool)
        self._execute(nodes, self.alive.copy())
        if not any(line.keyword == "output" for line in commands(nodes)):
            self._output(self.alive, self.step.head.span)
        return self._trimmed(self._gathered(), nodes) if self.outputs else Table(0)

    def _lengths(self, cursor: Cursor) -> None:
        while not cursor.done:
            names = cursor.names(())
            cursor.accept("$")
            self.widths |= dict.fromkeys((name.name.lower() for name in names), cursor.count())

    def _read(self, line: Line) -> Table:
        cursor = Cursor(line.tokens, 1)
        if line.keyword == "set":
            set_name(cursor)
            cursor.finish()
            return self.source
        fields: dict[str, bool] = {}  # whether each is text
        while cursor.peek().kind == "name":
            names = [name.name for name in cursor.name_list(())]
            modified, is_text = cursor.accept(":"), bool(cursor.accept("$"))
            fields |= dict.fromkeys(names, is_text)
            if modified and is_text:
                self.widths |= dict.fromkeys(map(str.lower, names), cursor.count())
        flowing = bool(cursor.accept("@@"))
        cursor.finish()
        for other in self.step.body:
            if other.keyword == "infile":
                raise InputError("infile is not read", other.span)
        if not fields or not self.step.body[-1].data_line:
            raise InputError("input needs variables, and datalines to read them from", line.span)
        return _read_lines(self.step.body[-1], fields, self.widths, flowing)

    def _where(self, line: Line) -> Table:
        """The last `where` chooses rows before the step runs, wherever it stands. In it, `<>` is "not equal"."""
        cursor = Cursor([replace(t, text="^=") if t.key == "<>" else t for t in line.tokens], 1)
        test = cursor.expression()
        cursor.finish()
        self.table = self.source
        self.alive = np.ones(self.source.rows, dtype=bool)
        return self.source.take(np.flatnonzero(self.alive & functions.truth(self._number(test))))

    def _execute(self, nodes: Sequence[Node], rows: np.ndarray) -> None:
        for node in nodes:
            self.budget.spend(node.span)
            match node:
                case Assignment():
                    self.budget.spend_on(node.value)
                    self._assign(node.target, self._value(node.value), rows & self.alive)
                case If():
                    test = functions.truth(self._number(node.test))
                    self._execute(node.then, rows & test)
                    self._execute(node.otherwise, rows & ~test)
                case Do():
                    self._loop(node, rows)
                case Line():
                    self._command(node, rows)

    def _loop(self, loop: Do, rows: np.ndarray) -> None:
        def set_counter(value: float) -> None:
            self._assign(loop.counter, np.array(value), rows)

        for body in unroll(loop, self._constant, self.budget, set_counter):
            self._execute(body, rows)

    def _command(self, line: Line, rows: np.ndarray) -> None:
        match line.keyword:
            case "input" | "set":
                self.table.columns |= self.source.columns
            case "array":
                array = parse_array(line, self.table.spelling.values())
                self.budget.spend(line.span, len(array.elements))
                self.arrays[array.name.lower()] = array
                for name, value in zip(array.elements, array.values, strict=False):
                    self._assign(Name(name), np.array(value), rows)
            case "output" if len(line.tokens) == 2:
                self._output(rows & self.alive, line.span)
            case "delete":
                self.alive &= ~rows
            case "where" | "keep" | "drop" | "rename" | "length" | "datalines" | "cards" | "lines":
                pass
            case _:
                raise InputError(f"{line.tokens[0].text} is not read in a DATA step", line.span)

    def _assign(self, target: Name, value: np.ndarray, rows: np.ndarray) -> None:
        for name, chosen in self._elements(target):
            key = name.lower()
            if any(array.values and name in array.elements for array in self.arrays.values()) and target.span:
                raise InputError(f"{name} would carry its value from one row to the next", target.span)
            old = self.table.columns.get(key, np.array("" if value.dtype.kind == "U" else np.nan))
            if (old.dtype.kind == "U") != (value.dtype.kind == "U"):
                raise InputError(f"{name} is given both text and numbers", target.span)
            check_size(self.table.rows * len(self.table.columns), target.span)
            self.table.spelling.setdefault(key, name)
            self.table.columns[key] = np.where(rows & chosen, value, old)

    def _elements(self, reference: Name) -> list[tuple[str, np.ndarray]]:
        """The variables that a reference stands for, each with the rows in which it does."""
        if not reference.subscripts:
            return [(reference.name, np.array(True))]
        if reference.name.lower() not in self.arrays:
            raise InputError(f"{reference.name} is not an array", reference.span)
        subscripts = [self._number(part) for part in reference.subscripts if part]
        places = np.stack([np.broadcast_to(part, self.table.rows) for part in subscripts], axis=1)
        array = self.arrays[reference.name.lower()]
        distinct = np.unique(places[self.alive], axis=0)
        return [(array.element(place, reference.span), (places == place).all(axis=1)) for place in distinct]

    def _value(self, expr: Expr) -> np.ndarray:
        if (text := quoted(expr)) is not None:
            return np.array(text.rstrip())
        match expr:
            case Number():
                return np.array(expr.value)
            case Name(name, ()) if name.lower() == "_n_":
                return np.arange(1.0, self.table.rows + 1)
            case Name(name, ()) if name.lower() in self.table.columns:
                return self.table.columns[name.lower()]
            case Name(name, ()):
                raise InputError(f"{name} has no value here", expr.span)
            case Name():
                result = np.array(np.nan)
                for name, chosen in self._elements(expr):
                    result = np.where(chosen, self._number(Name(name, span=expr.span)), result)
                return result
            case Call("dim", (Name(name),)) if name.lower() in self.arrays:
                return np.array(float(self.arrays[name.lower()].shape[0]))
        assert isinstance(expr, Call)
        functions.look_up(expr)
        return functions.compute(expr, [self._value(argument) for argument in expr.arguments])

    def _number(self, expr: Expr) -> np.ndarray:
        self.budget.spend_on(expr)
        value = self._value(expr)
        if value.dtype.kind == "U":
            raise InputError("a number is needed here, not text", expr.span)
        return value

    def _constant(self, expr: Expr) -> float:
        values = np.unique(self._number(expr))
        if len(values) != 1:
            raise InputError("a loop's limits must be the same in every row", expr.span)
        return float(values[0])

    def _output(self, rows: np.ndarray, span: Span) -> None:
        self.cells += self.table.rows * len(self.table.columns)
        check_size(self.cells, span)
        self.outputs.append((np.flatnonzero(rows), self.table.take(np.flatnonzero(rows))))

    def _gathered(self) -> Table:
        """What the output statements wrote, in the order of the rows that wrote it."""
        rows = np.concatenate([rows for rows, _ in self.outputs])
        columns = {}
        for key, last in self.table.columns.items():
            blank = "" if last.dtype.kind == "U" else np.nan
            parts = [table.columns.get(key, np.full(table.rows, blank)) for _, table in self.outputs]
            columns[key] = np.concatenate(parts)
        return Table(len(rows), columns, self.table.spelling).take(np.argsort(rows, kind="stable"))

    def _trimmed(self, table: Table, nodes: Sequence[Node]) -> Table:
        def listed(keyword: str) -> set[str]:
            cursors = [Cursor(line.tokens, 1) for line in commands(nodes) if line.keyword == keyword]
            names = {name.name.lower() for cursor in cursors for name in cursor.names(table.columns)}
            for cursor in cursors:
                cursor.finish()
            return names

        kept = (listed("keep") or table.columns.keys()) - listed("drop")
        renamed = {
            option.name.key: option.cursor().name().text
            for line in commands(nodes)
            if line.keyword == "rename"
            for option in Cursor(line.tokens, 1).options()
        }
        names = {key: renamed.get(key, table.spelling[key]) for key in table.columns if key in kept}
        columns = {name.lower(): table.columns[key] for key, name in names.items()}
        return Table(table.rows, columns, {name.lower(): name for name in names.values()})


def _read_lines(line: Line, fields: dict[str, bool], widths: dict[str, int], flowing: bool) -> Table:
    """List input. A row that runs out goes on in the next line, and without `@@` drops the rest of it."""
    texts = line.data.split("\n")
    words: list[str] = []
    places: list[int] = []
    for place, text in enumerate(texts):
        found = text.split() if flowing else text.split()[: len(fields) - len(words) % len(fields)]
        words += found
        places += [place] * len(found)

    def span(word: int) -> Span:
        text = texts[places[word]]
        return Span(line.span.file, line.data_line + places[word], text.find(words[word]) + 1, text)

    def number(word: int) -> float:
        try:
            return math.nan if words[word] == "." else float(words[word])
        except ValueError:
            raise InputError(f"{words[word]!r} is not a number", span(word)) from None

    if len(words) % len(fields):
        raise InputError(f"the data end in the middle of a row of {len(fields)} values", span(len(words) - 1))
    table = Table(len(words) // len(fields), spelling={name.lower(): name for name in fields})
    for first, (name, is_text) in enumerate(fields.items()):
        column, width = range(first, len(words), len(fields)), widths.get(name.lower(), _TEXT_WIDTH)
        table.columns[name.lower()] = (
            np.array(["" if words[k] == "." else words[k][:width] for k in column], dtype=str)
            if is_text
            else np.array([number(k) for k in column])
        )
    return table
