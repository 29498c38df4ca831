"""Search logs: a row for each item shown."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.display.settings import TYPES, ClassifierSettings
from polyprep.store.columns import is_missing
from polyprep.store.errors import PolyprepError, suggestion
from polyprep.store.files import single_file
from polyprep.store.settings import PathLike
from polyprep.store.table_reader import read_table

MAX_TYPES = 50
MAX_PAGE = 20_000
NUMBER_COLUMNS = {"position", "clicked", "watched", "purchased", "shared", "gifted", "price"}
INITIALS = {name[0]: name for name in TYPES}
FLAGS = dict.fromkeys(["true", "yes", "y", "t", "x"], 1.0) | dict.fromkeys(["false", "no", "n", "f", ""], 0.0)
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or three decimals
_PLAIN = r"^-?(\d+|0\.\d+|\d+\.(\d\d?|\d{4,}))$"  # what Arrow can read at once, with no doubt about the mark


def label(text: str) -> str:
    """One spelling for all the ways in which a label is typed."""
    return unicodedata.normalize("NFKC", text).lower().strip(" .")


def type_name(text: str) -> str:
    return INITIALS.get(label(text), label(text))


def in_type_order(names: Sequence[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (TYPES.index(name) if name in TYPES else len(TYPES), name))


def _is_plain_text(values: pa.ChunkedArray) -> bool:
    return pa.types.is_string(values.type) and bool(pc.all(pc.match_substring_regex(values, _PLAIN)).as_py())


def _bare(text: str) -> str:
    return re.sub(r"[\s'$€£¥]", "", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")


def _decimal_mark(texts: Sequence[str]) -> str | None:
    """The mark that the column's own values prove."""
    for text in map(_bare, texts):
        marks = re.findall("[.,]", text)
        if len(marks) > 1 and len(set(marks)) == 1:
            return "," if marks[0] == "." else "."
        if marks and not _AMBIGUOUS.fullmatch(text):
            return str(marks[-1])
    return None


def _to_number(text: str, mark: str | None) -> float:
    bare = _bare(text)
    if mark is None and _AMBIGUOUS.fullmatch(bare):
        raise ValueError("could hold a decimal mark or a thousands separator; write it plainly, or give --decimal")
    grouping = "." if mark == "," else ","
    try:
        if grouping in bare and not re.fullmatch(rf"-?\d{{1,3}}(\{grouping}\d{{3}})+([.,]\d*)?", bare):
            raise ValueError
        return float(bare.replace(grouping, "").replace(",", ".") or "nan")
    except ValueError:
        raise ValueError("is not a number written like the column's others") from None


class Log:
    """Columns are parsed when asked for, so that a command is not stopped by one that it does not use."""

    def __init__(self, path: PathLike, required: Sequence[str], classifier: ClassifierSettings) -> None:
        self.path, self.classifier = Path(path), classifier
        self.table = read_table(path, ["session_id", "clicked", *required])
        if not len(self.table):
            raise PolyprepError(f"{path}: has no rows")
        if not self.has("display_type") and not self.score_types:
            self._classify()

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    @property
    def caveat(self) -> str:
        is_simulated = str(self.table["session_id"][0]).startswith("simulated-")
        return "This log is simulated: its results say nothing about real shoppers." if is_simulated else ""

    def typed_table(self) -> pa.Table:
        """The log with numbers in place of text, in those of its own columns that are plainly written."""
        table = self.table
        for place, name in enumerate(table.column_names):
            if (name in NUMBER_COLUMNS or name.startswith("score_")) and _is_plain_text(table[name]):
                has_fractions = pc.any(pc.match_substring(table[name], ".")).as_py()
                table = table.set_column(place, name, table[name].cast(pa.float64() if has_fractions else pa.int64()))
        return table

    def _classify(self) -> None:
        if not self.has("image"):
            raise PolyprepError(f"{self.path}: has no column 'display_type', and no 'image' to classify")
        from polyprep.display.classifier import score_photos  # only this needs torch

        names, numbers = self.distinct("image")
        if "" in names:
            raise self._error("image", int(np.argmax(numbers == names.index(""))), "is missing")
        photos = [single_file(self.path.parent / name.replace("\\", "/")) for name in names]
        types, scores = score_photos(photos, self.classifier)
        for name, column in zip(types, scores[numbers].T, strict=True):
            self.table = self.table.append_column(f"score_{name}", [column])

    def distinct(self, column: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct values as text, and each row's number among them. A missing value is empty."""
        values = self.table[column].combine_chunks()
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        encoded = values.dictionary_encode(null_encoding="encode")
        names = encoded.dictionary.cast(pa.string()).to_pylist()
        return ["" if is_missing(name) else name for name in names], np.asarray(encoded.indices)

    def _error(self, column: str, row: int, cause: str) -> PolyprepError:
        return PolyprepError(
            f"{self.path}: data row {row + 1}: {column} {self.table[column][row].as_py()!r:.40} {cause}"
        )

    def _parse(self, column: str, parse: Callable[[str], float]) -> np.ndarray:
        (texts, numbers), values = self.distinct(column), []
        for number, text in enumerate(texts):
            try:
                values.append(parse(text))
            except ValueError as cause:
                raise self._error(column, int(np.argmax(numbers == number)), str(cause)) from None
        return np.array(values)[numbers]

    def numbers(self, column: str, mark: str | None = None, complete: bool = False) -> np.ndarray:
        """Floats, with NaN for an empty cell unless the column must be `complete`."""
        values = self.table[column]
        if _is_plain_text(values) or pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            numbers = np.asarray(values.cast(pa.float64(), safe=False))
        else:
            known = mark or _decimal_mark(self.distinct(column)[0])
            numbers = self._parse(column, lambda text: _to_number(text, known))
        if (bad := ~np.isfinite(numbers) if complete else np.isinf(numbers)).any():
            raise self._error(column, int(bad.argmax()), "is not a number")
        return numbers

    def counts(self, column: str) -> np.ndarray:
        """Whole numbers from 0. Yes and no, and an empty cell, count as 1 and 0."""

        def parse(text: str) -> float:
            if text.lower() in FLAGS:
                return FLAGS[text.lower()]
            if match := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[,.\s]\d{3})+)(?:[.,]00?)?", text):
                return float(re.sub(r"\D", "", match[1]))
            raise ValueError("is neither yes, no nor a count")

        return self._parse(column, parse)

    @cached_property
    def clicked(self) -> np.ndarray:
        return self.counts("clicked") > 0

    @cached_property
    def sessions(self) -> np.ndarray:
        names, numbers = self.distinct("session_id")
        if "" in names:
            raise self._error("session_id", int(np.argmax(numbers == names.index(""))), "is missing")
        if (sizes := np.bincount(numbers)).max() > MAX_PAGE:
            raise PolyprepError(f"{self.path}: search {names[sizes.argmax()]} has over {MAX_PAGE:,} items, the limit")
        return numbers.astype(np.int64)

    @property
    def score_types(self) -> list[str]:
        return in_type_order([type_name(name[6:]) for name in self.table.column_names if name.startswith("score_")])

    @cached_property
    def _typed(self) -> tuple[list[str], np.ndarray]:
        if not self.has("display_type"):
            return self.score_types, self._scores_of(self.score_types).argmax(axis=1)
        texts, numbers = self.distinct("display_type")
        names = [type_name(text) for text in texts]
        if "" in names:
            raise self._error("display_type", int(np.argmax(numbers == names.index(""))), "is missing")
        types = in_type_order(names)
        if len(types) > MAX_TYPES:
            raise PolyprepError(f"{self.path}: has {len(types):,} display types, more than the limit of {MAX_TYPES}")
        for name in set(types) - set(TYPES):
            if (hint := suggestion(name, set(TYPES) & set(types))).startswith("did") and len(name) > 4:
                raise self._error(
                    "display_type", int(np.argmax(numbers == names.index(name))), f"looks mistyped; {hint}"
                )
        return types, np.array([types.index(name) for name in names])[numbers]

    @property
    def types(self) -> list[str]:
        return self._typed[0]

    @property
    def kinds(self) -> np.ndarray:
        """Each row's display type, as a position in `types`."""
        return self._typed[1]

    def _scores_of(self, types: Sequence[str]) -> np.ndarray:
        columns = {type_name(name[6:]): name for name in self.table.column_names if name.startswith("score_")}
        if missing := [name for name in types if name not in columns]:
            raise PolyprepError(f"{self.path}: has scores, but no column 'score_{missing[0]}'")
        return np.stack([self.numbers(columns[name], complete=True) for name in types], axis=1)

    @cached_property
    def scores(self) -> np.ndarray | None:
        types = set(self.types)
        if not types & set(self.score_types) and self.has("image"):
            self._classify()
        return self._scores_of(self.types) if types & set(self.score_types) else None

    def tally(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of these rows each search has of each type."""
        shape = (int(self.sessions.max()) + 1, len(self.types))
        cells = self.sessions[rows] * shape[1] + self.kinds[rows]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
