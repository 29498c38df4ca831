"""The one reader of the tables that users bring."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from csv import Error as CsvError
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polyprep.store.columns import HEADER_ROWS, BadTable, Wanted, column_name, typed_column
from polyprep.store.delimited import read_delimited, read_headless
from polyprep.store.errors import MissingColumn, PolyprepError
from polyprep.store.members import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import ESCAPED_TEXT

MAX_TEXT_BYTES = 4 << 30
BLOCK_BYTES = 1 << 26


def _text_bytes(path: Path) -> bytes:
    """The file's UTF-8 bytes, unpacked and without a byte order mark."""
    too_large = BadTable(f"holds more than the limit of {MAX_TEXT_BYTES >> 30} GB of text; save it as Parquet")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise too_large
    blocks = []
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while block := file.read(BLOCK_BYTES):
            blocks.append(block)
            if sum(map(len, blocks)) > MAX_TEXT_BYTES:
                raise too_large
    data = b"".join(blocks).removeprefix(codecs.BOM_UTF8)
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadTable(f"not UTF-8 text (line {line}); save it as UTF-8, which spreadsheets call CSV UTF-8") from None
    return data


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has one key twice")
    return record


def _parse_json(text: bytes, where: str = "") -> Any:
    try:
        return json.loads(text.decode(), object_pairs_hook=_json_object)
    except (ValueError, RecursionError) as error:
        raise BadTable(f"{where}not valid JSON ({error})") from None


def _from_records(records: Any, wanted: Wanted) -> pa.Table:
    if not isinstance(records, list):
        raise BadTable("expected a JSON list with an object for each row")
    columns: dict[str, list[Any]] = {}
    names: dict[str, str] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise BadTable(f"record {row + 1}: expected an object, got {record!r:.60}")
        for key, value in record.items():
            if key not in names:
                names[key] = column_name(key)
                columns.setdefault(names[key], [None] * len(records))
            column = columns[names[key]]
            if column[row] is not None:
                raise BadTable(f"record {row + 1}: has two keys called {names[key]!r}")
            column[row] = value
    wanted.check(list(columns))
    return pa.table({name: typed_column(values) for name, values in columns.items()})


def _read_json_lines(data: bytes, wanted: Wanted) -> pa.Table:
    lines = enumerate(data.splitlines(), 1)
    return _from_records([_parse_json(line, f"line {number}: ") for number, line in lines if line.strip()], wanted)


def _read_workbook(path: Path, wanted: Wanted) -> pa.Table:
    """The one sheet that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in workbook.sheet_names
            }
    except CalamineError as error:
        raise BadTable(f"not a workbook that can be read ({error})") from None
    headers = {}
    for sheet, rows in sheets.items():
        candidates = enumerate([column_name(cell) for cell in row] for row in rows[:HEADER_ROWS])
        headers[sheet] = max(candidates, key=lambda candidate: wanted.likeness(candidate[1]), default=(0, []))
    fitting = [sheet for sheet, (_, names) in headers.items() if not wanted.missing(names)]
    if len(fitting) > 1:
        raise BadTable(f"the sheets {fitting[0]!r} and {fitting[1]!r} both hold such a table; keep one")
    sheet = fitting[0] if fitting else max(headers, key=lambda sheet: wanted.likeness(headers[sheet][1]))
    number, names = headers[sheet]
    wanted.check(names)
    body = sheets[sheet][number + 1 :]
    return pa.table([typed_column([row[place] for row in body]) for place in range(len(names))], names)


def _read_parquet(path: Path, wanted: Wanted) -> pa.Table:
    table = pq.read_table(path)
    names = [column_name(name) for name in table.column_names]
    wanted.check(names)
    return table.rename_columns(names)


def _read_any(path: Path, wanted: Wanted) -> pa.Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir() or suffix in PARQUET_SUFFIXES:
        return _read_parquet(path, wanted)
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path, wanted)
    data = _text_bytes(path)
    if suffix == ".json":
        return _from_records(_parse_json(data), wanted)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(data, wanted)
    table = read_delimited(data, wanted)
    if b"'" not in data:
        return table
    unescaped = [pc.replace_substring_regex(column, ESCAPED_TEXT, r"\1") for column in table.columns]
    return pa.table(unescaped, table.column_names)


def _tidy(table: pa.Table) -> pa.Table:
    """Trim the text, and leave out unnamed columns and empty rows."""
    columns = {}
    is_filled = pa.repeat(False, len(table))
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not name:
            continue
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            columns[name] = pc.utf8_trim_whitespace(column).cast(pa.string())
            has_value = pc.not_equal(columns[name], "").fill_null(False)
        else:
            columns[name] = column
            has_value = column.is_valid()
        is_filled = pc.or_(is_filled, has_value)
    tidied = pa.table(columns)
    return tidied if pc.all(is_filled).as_py() else tidied.filter(is_filled)


@contextmanager
def _naming_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (BadTable, pa.ArrowException, CsvError, UnicodeError) as error:
        kind = error.kind if isinstance(error, BadTable) else PolyprepError
        raise kind(f"{path}: {' '.join(str(error).split()):.500}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PolyprepError(f"{path}: not a whole gzip file ({error})") from None


def read_table(
    file: PathLike, required: Sequence[str] = (), any_of: Sequence[str] = (), shown_as: PathLike | None = None
) -> pa.Table:
    """Read text with separators, JSON or JSON Lines (each also gzipped), a workbook, or a Parquet file or folder.

    Column names come back in lower case with underscores. Columns of a text file are strings; others keep their types.
    Errors name the file as `shown_as`, if it is a copy.
    """
    path = Path(file)
    if not path.exists():
        raise PolyprepError(f"{path}: no such file")
    with _naming_errors(shown_as or path):
        return _tidy(_read_any(path, Wanted(required, any_of)))


def read_list(file: PathLike, names: Sequence[str]) -> pa.ChunkedArray:
    """The column with one of these names or, from a text file that has one column and no such header, every line."""
    try:
        table = read_table(file, any_of=names)
    except MissingColumn:
        if Path(file).suffix.lower() not in ("", ".txt", ".csv", ".tsv"):
            raise
        text = _text_bytes(Path(file)).decode()
        if set(text) & set(",;\t|"):
            raise
        return pa.chunked_array([[line.strip().strip('"') for line in text.splitlines()]], pa.string())
    return table[next(name for name in names if name in table.column_names)]


def read_headless_table(text: str, origin: PathLike, names: Sequence[str]) -> pa.Table:
    """Read a text table whose first columns are `names`, by position."""
    with _naming_errors(origin):
        return _tidy(read_headless(text.encode(), names))


def texts(table: pa.Table, column: str) -> list[str]:
    """A column as text, whatever its type. It is all empty if the table lacks it."""
    values = table[column].to_pylist() if column in table.column_names else [None] * len(table)
    return ["" if value is None else str(value) for value in values]
