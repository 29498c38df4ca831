"""The names and cells of the tables that users bring, whatever their file format."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.store.errors import MissingColumn, PolyprepError, nearest

HEADER_ROWS = 20  # how far down the header may stand
# How R, pandas, spreadsheets, databases and people write that a value is absent.
MISSING = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}


class BadTable(Exception):
    """The message is the cause alone; the reader adds the file."""

    def __init__(self, cause: str, kind: type[PolyprepError] = PolyprepError) -> None:
        super().__init__(cause)
        self.kind = kind


def column_name(cell: object) -> str:
    return re.sub(r"[\s-]+", "_", str(cell).strip().lower())


def is_missing(text: str | None) -> bool:
    """For columns of labels and numbers. The reader leaves such text alone, since `NA` can be an id."""
    return text is None or text.lower() in MISSING


class Wanted(NamedTuple):
    """The columns that a table must have: all of `required`, and one or more of `any_of`."""

    required: Sequence[str]
    any_of: Sequence[str] = ()

    def likeness(self, names: Sequence[str]) -> tuple[int, int]:
        """Higher for a row that is more likely the header."""
        return len({*self.required, *self.any_of}.intersection(names)), len(set(names))

    def missing(self, names: Sequence[str]) -> list[str]:
        """The first column that is lacking, with its alternatives."""
        if self.any_of and not set(self.any_of).intersection(names):
            return list(self.any_of)
        return [name for name in self.required if name not in names][:1]

    def check(self, names: Sequence[str]) -> None:
        if missing := self.missing(names):
            lacking = " or ".join(map(repr, missing))
            header = ", ".join(names)
            hint = nearest(missing[0], names, least_likeness=0.75)  # many unrelated columns share a word
            cause = f"has no column {lacking}; its header reads: {header:.300}{hint}"
            raise BadTable(cause, MissingColumn)
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise BadTable(f"has two columns called {repeated[0]!r}")


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, list | dict) else str(value)


def text_column(column: pa.ChunkedArray) -> pa.Array:
    """A column of any type as text, with null for an empty cell."""
    if pa.types.is_nested(column.type):
        return pa.array([json.dumps(cell, default=str) if cell else None for cell in column.to_pylist()], pa.string())
    texts = column.cast(pa.string()).combine_chunks()
    return pc.if_else(pc.equal(texts, ""), None, texts)


def typed_column(values: Sequence[Any]) -> pa.Array:
    """Cells of a sheet or of JSON: numbers or booleans if all are, and otherwise text."""
    cells = [None if value == "" else value for value in values]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {bool}:
        return pa.array(cells, pa.bool_())
    numbers = [cell for cell in cells if cell is not None] if kinds and kinds <= {int, float} else []
    if numbers and all(abs(number) < 2**53 for number in numbers):
        # A sheet stores the id 7 as 7.0.
        are_whole = all(number == int(number) for number in numbers)
        return pa.array(cells, pa.float64()).cast(pa.int64() if are_whole else pa.float64())
    return pa.array(list(map(_as_text, cells)), pa.string())
