"""A table that a user brought, with its columns read as labels, numbers or counts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.store.columns import is_missing
from polyprep.store.errors import PolyprepError
from polyprep.store.numbers import PLAIN_NUMBER, decimal_mark, parse_count, parse_number
from polyprep.store.settings import PathLike
from polyprep.store.table_reader import read_table


class Labels(NamedTuple):
    """A column's distinct `texts`, and the `codes` (rows,) that pick each row's. A missing value is empty."""

    texts: list[str]
    codes: np.ndarray

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


def is_plain_number_text(values: pa.ChunkedArray) -> bool:
    return pa.types.is_string(values.type) and bool(pc.all(pc.match_substring_regex(values, PLAIN_NUMBER)).as_py())


class UserTable:
    """Columns are parsed when asked for, so that a command is not stopped by one that it does not use."""

    def __init__(
        self, path: PathLike, required: Sequence[str], any_of: Sequence[str] = (), shown_as: PathLike | None = None
    ) -> None:
        self.path = Path(shown_as or path)
        self.table = read_table(path, required, any_of, shown_as)
        if not len(self.table):
            raise PolyprepError(f"{self.path}: has no rows")

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def error(self, column: str, row: int, cause: str) -> PolyprepError:
        value = self.table[column][row].as_py()
        return PolyprepError(f"{self.path}: data row {row + 1}: {column} {value!r:.40} {cause}")

    def labels(self, column: str, complete: bool = False) -> Labels:
        """If the column must be `complete`, a missing value is an error."""
        values = self.table[column].combine_chunks()
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        encoded = values.dictionary_encode(null_encoding="encode")
        texts = ["" if is_missing(text) else text for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        labels = Labels(texts, np.asarray(encoded.indices))
        if complete and "" in texts:
            raise self.error(column, labels.first_row(texts.index("")), "is missing")
        return labels

    def _parse(self, column: str, parse: Callable[[str], float]) -> np.ndarray:
        labels = self.labels(column)
        values = []
        for code, text in enumerate(labels.texts):
            try:
                values.append(parse(text))
            except ValueError as cause:
                raise self.error(column, labels.first_row(code), str(cause)) from None
        return np.array(values)[labels.codes]

    def numbers(self, column: str, mark: str | None = None, complete: bool = False) -> np.ndarray:
        """Floats, with NaN for an empty cell unless the column must be `complete`. `mark` is the decimal mark."""
        values = self.table[column]
        if is_plain_number_text(values) or pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            numbers = np.asarray(values.cast(pa.float64(), safe=False))
        else:
            known_mark = mark or decimal_mark(self.labels(column).texts)
            numbers = self._parse(column, lambda text: parse_number(text, known_mark))
        is_bad = ~np.isfinite(numbers) if complete else np.isinf(numbers)
        if is_bad.any():
            raise self.error(column, int(is_bad.argmax()), "is not a number")
        return numbers

    def counts(self, column: str, empty: float = 0) -> np.ndarray:
        """Whole numbers from 0. Yes and no count as 1 and 0."""
        return self._parse(column, lambda text: parse_count(text) if text else empty)
