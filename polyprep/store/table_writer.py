"""Tables for users: Parquet, or CSV that a spreadsheet may safely open."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polyprep.store.outputs import OutputFile
from polyprep.store.parquet import to_parquet

# Leading apostrophes count, so that text which only looks escaped comes back as it was.
_FORMULA_START = "'*[=+\\-@\t\r]"
ESCAPED_TEXT = f"^'({_FORMULA_START})"
_FORMULA = re.compile(_FORMULA_START)
_NUMBER = re.compile(r"[+-] ?[$€£¥]?[\d.,'\s]*\d[.,]?([eE][+-]?\d+)?\s?[%$€£¥]?|-inf", re.IGNORECASE)


def _escape(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cells(column: pa.ChunkedArray) -> tuple[pa.Array | pa.ChunkedArray, bool]:
    """The column as it is written, and whether it needs quotes. Each distinct text is looked at once."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False"), False
    if column.type not in (pa.string(), pa.large_string()):
        return column, False
    encoded = column.combine_chunks().dictionary_encode()
    texts = list(map(_escape, encoded.dictionary.to_pylist()))
    return pa.array(texts, column.type).take(encoded.indices), not set(',"\r\n').isdisjoint("".join(texts))


def csv_bytes(columns: pa.Table | Mapping[str, Sequence[Any]]) -> bytes:
    table = pa.table(columns)
    header = io.StringIO()
    rows = io.BytesIO()
    csv.writer(header, lineterminator="\n").writerow(map(_escape, table.column_names))
    cells = list(map(_cells, table.columns))
    quoting = "needed" if any(needs_quotes for _, needs_quotes in cells) else "none"
    written = pa.table([column for column, _ in cells], table.column_names)
    pyarrow.csv.write_csv(written, rows, pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting))
    return header.getvalue().encode() + rows.getvalue()


def save_table(output: OutputFile, table: pa.Table) -> None:
    """Write Parquet if the name ends in .parquet, and CSV otherwise."""
    output.write(to_parquet(table.replace_schema_metadata()) if output.is_parquet else csv_bytes(table))
