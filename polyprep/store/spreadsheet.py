"""Tables as people save them, and as spreadsheets may safely open them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from polyprep.store.errors import PolyprepError
from polyprep.store.settings import PathLike
from polyprep.store.stage import write_atomically

HEADER_LINES = 20  # how far down the header may stand
SEPARATORS = ",;\t|"


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _find_header(path: Path, required: Sequence[str]) -> tuple[int, str, list[str]]:
    with path.open(encoding="utf-8-sig") as file:
        lines = [file.readline(1 << 16) for _ in range(HEADER_LINES)]
    readings = [
        (number, separator, [_column_name(cell) for cell in next(csv.reader([line], delimiter=separator), [])])
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    return max(readings, key=lambda reading: (len(set(required) & set(reading[2])), len(set(reading[2]))))


def _read_text_table(path: Path, required: Sequence[str]) -> pa.Table:
    number, separator, names = _find_header(path, required)
    _require_columns(path, names, required)
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=number + 1, column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f' \t"{separator}') else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    columns = {name: pc.utf8_trim_whitespace(table[name]) for name in names if name}
    filled = pc.greater(pc.max_element_wise(*map(pc.binary_length, columns.values())), 0)
    return pa.table(columns).filter(filled)


def _require_columns(path: Path, names: list[str], required: Sequence[str]) -> None:
    if missing := [name for name in required if name not in names]:
        raise PolyprepError(f"{path}: has no column {missing[0]!r}; its header reads: {', '.join(names):.200}")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise PolyprepError(f"{path}: has two columns called {repeated[0]!r}")


def read_spreadsheet(file: PathLike, required: Sequence[str]) -> pa.Table:
    """Read CSV, TSV or Parquet. Column names come back in lower case, and text cells as trimmed strings."""
    path = Path(file)
    if not path.is_file():
        raise PolyprepError(f"{path}: no such file")
    try:
        if path.suffix.lower() != ".parquet":
            return _read_text_table(path, required)
        table = pq.read_table(path)
        names = [_column_name(name) for name in table.column_names]
        _require_columns(path, names, required)
        return table.rename_columns(names)
    except UnicodeDecodeError:
        raise PolyprepError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise PolyprepError(f"{path}: {' '.join(str(error).split()):.300}") from None


def as_text_cell(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula and not re.fullmatch(r"[+-]?[\d.,]+", value) else value


def csv_bytes(columns: Mapping[str, Sequence[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text_cell, columns))
    writer.writerows(zip(*(map(as_text_cell, column) for column in columns.values()), strict=True))
    return text.getvalue().encode()


def write_csv(file: PathLike, columns: Mapping[str, Sequence[Any]]) -> None:
    write_atomically(Path(file), csv_bytes(columns))
