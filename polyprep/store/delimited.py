"""Text tables as people save them: any common separator, a title above the header, and the odd stray quote."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polyprep.store.columns import HEADER_ROWS, BadTable, Wanted, column_name

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a table of one column, whose text may hold commas
MAX_HEADER_BYTES = 1 << 16
CONVINCING_ROWS = 4  # so many lines within one cell do not look like rows by chance
_QUOTED = '"(?:[^"]|"")*"'


def _top_rows(data: bytes, separator: str) -> list[list[str]]:
    lines = data[: HEADER_ROWS * MAX_HEADER_BYTES].splitlines()[:HEADER_ROWS]
    texts = (line[:MAX_HEADER_BYTES].decode(errors="ignore") for line in lines)
    return [next(csv.reader([text], delimiter=separator), []) for text in texts]


def _find_header(data: bytes, wanted: Wanted) -> tuple[int, str, list[str]]:
    """The header's line (from 0), its separator and its names."""
    readings = [
        (number, separator, [column_name(cell) for cell in row])
        for separator in SEPARATORS
        for number, row in enumerate(_top_rows(data, separator))
    ]
    number, separator, names = max(readings, key=lambda reading: wanted.likeness(reading[2]), default=(0, ",", []))
    return number, separator if len(names) > 1 else NO_SEPARATOR, names


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _cells_of_line(line: str, separator: str) -> list[str]:
    """A line read by itself. A quote is plain text unless it encloses a whole cell."""
    mark = re.escape(separator)
    cells = re.findall(f"(?:({_QUOTED})[ ]*|([^{mark}]*)){mark}", line + separator)
    return [quoted[1:-1].replace('""', '"') if quoted else plain for quoted, plain in cells]


def _record_length(lines: list[str], start: int, separator: str, width: int) -> int:
    """How many lines a well-formed record that begins at `start` takes, or 0 if none begins there."""
    following = (lines[number] + "\n" for number in range(start, len(lines)))
    reader = csv.reader(following, delimiter=separator, strict=True)
    try:
        return reader.line_num if len(next(reader)) == width else 0
    except csv.Error:
        return 0


def _mend_quotes(data: bytes, separator: str, width: int, first_line: int) -> bytes:
    """Escape stray quotes, each of which would swallow the rows below it. Cells with line breaks stay as they are."""
    text = pa.array([data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")], pa.large_binary()).cast(pa.large_string())
    line_array = pc.split_pattern(text, "\n").flatten()
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:{_QUOTED}|[^"{mark}][^{mark}]*|)'
    is_whole_row = pc.match_substring_regex(line_array, f"^{cell}(?:{mark}{cell})*$")
    suspects = np.flatnonzero(~np.asarray(is_whole_row))
    if not len(suspects):
        return data

    lines = line_array.to_pylist()
    next_record = first_line
    for start in suspects.tolist():
        if start < next_record:
            continue
        length = _record_length(lines, start, separator, width)
        spanned = [line for line in lines[start : start + max(length, 1)] if line.strip()]
        rows = [_cells_of_line(line, separator) for line in spanned]
        are_rows = sum(len(row) == width for row in rows) >= min(len(rows), CONVINCING_ROWS)
        if length > 1 and are_rows:
            raise BadTable(
                f"line {start + 1}: a quote opens here and closes on line {start + length}, yet those lines "
                "read as rows; remove the quotes, or the line breaks between them"
            )
        if not length and not are_rows:
            raise BadTable(f"line {start + 1}: a quote does not enclose its cell: {lines[start]!r:.80}")
        if not length:
            lines[start] = separator.join(map(_quote, rows[0]))
        next_record = start + length
    return "\n".join(lines).encode()


def _parse(data: bytes, first_line: int, separator: str, names: Sequence[str]) -> pa.Table:
    if b'"' in data:
        data = _mend_quotes(data, separator, len(names), first_line)
    misfits = []

    def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{separator}'):
            return "skip"
        misfits.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
            pyarrow.csv.ReadOptions(skip_rows=first_line, column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_misfit),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise
    row = misfits[0]
    text = row.text.splitlines()[0].encode()
    lines = enumerate(io.BytesIO(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")), 1)
    number = next((number for number, line in lines if number > first_line and line.rstrip(b"\n") == text), "?")
    raise BadTable(f"line {number}: has {row.actual_columns} cells, not {len(names)}: {row.text!r:.80}")


def read_delimited(data: bytes, wanted: Wanted) -> pa.Table:
    """A table of text columns, from UTF-8 bytes."""
    number, separator, names = _find_header(data, wanted)
    wanted.check(names)
    return _parse(data, number + 1, separator, names)


def read_headless(data: bytes, names: Sequence[str]) -> pa.Table:
    """The first columns of a table that need have no header. A header, if there is one, comes back as a row."""
    readings = [(separator, list(map(len, _top_rows(data, separator)))) for separator in SEPARATORS]
    separator, widths = max(readings, key=lambda reading: sum(width > 1 for width in reading[1]))
    width = max(widths, default=0)
    if width < len(names):
        raise BadTable(f"expected the columns {', '.join(names)}")
    first_line = next(number for number, found in enumerate(widths) if found > 1)
    return _parse(data, first_line, separator, [*names, *[""] * (width - len(names))]).select(list(names))
