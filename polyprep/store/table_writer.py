"""Tables for users: Parquet, or CSV that a spreadsheet may safely open."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from polyprep.store.outputs import OutputFile
from polyprep.store.parquet import to_parquet

# Leading apostrophes count, so that text which only looks escaped comes back as it was.
_FORMULA_START = "'*[=+\\-@\t\r]"
ESCAPED_TEXT = f"^'({_FORMULA_START})"
_FORMULA = re.compile(_FORMULA_START)
_NUMBER = re.compile(r"[+-] ?[$€£¥]?[\d.,'\s]*\d[.,]?([eE][+-]?\d+)?\s?[%$€£¥]?|-inf", re.IGNORECASE)


def _escape(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def csv_bytes(columns: Mapping[str, Sequence[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escape, columns))
    writer.writerows(zip(*(map(_escape, column) for column in columns.values()), strict=True))
    return text.getvalue().encode()


def save_table(output: OutputFile, table: pa.Table) -> None:
    """Write Parquet if the name ends in .parquet, and CSV otherwise."""
    if output.is_parquet:
        output.write(to_parquet(table.replace_schema_metadata()))
    else:
        output.write(csv_bytes(table.to_pydict()))
