"""Search logs: a row for each item shown."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.display.settings import TYPES, ClassifierSettings
from polyprep.display.type_names import in_type_order, type_name
from polyprep.store.errors import PolyprepError
from polyprep.store.members import single_file
from polyprep.store.settings import PathLike
from polyprep.store.user_table import Labels, UserTable, is_plain_number_text

MAX_TYPES = 50
MAX_PAGE = 20_000
SCORE_PREFIX = "score_"
NUMBER_COLUMNS = {"position", "clicked", "watched", "purchased", "shared", "gifted", "price"}


class SearchLog(UserTable):
    """A log's searches, clicks and display types. Types that it lacks come from its scores, or from its photos."""

    def __init__(self, path: PathLike, required: Sequence[str], classifier: ClassifierSettings) -> None:
        super().__init__(path, ["session_id", "clicked", *required])
        self.classifier = classifier
        if not self.has("display_type") and not self._score_columns():
            self._add_scores_of_photos()

    @property
    def caveat(self) -> str:
        is_simulated = str(self.table["session_id"][0]).startswith("simulated-")
        return "This log is simulated: its results say nothing about real shoppers." if is_simulated else ""

    @cached_property
    def clicked(self) -> np.ndarray:
        return self.counts("clicked") > 0

    @cached_property
    def sessions(self) -> np.ndarray:
        """(rows,): each row's search, numbered from 0."""
        ids = self.labels("session_id", complete=True)
        page_sizes = np.bincount(ids.codes)
        if page_sizes.max() > MAX_PAGE:
            largest = ids.texts[page_sizes.argmax()]
            raise PolyprepError(f"{self.path}: search {largest} has over {MAX_PAGE:,} items, the limit")
        return ids.codes.astype(np.int64)

    @property
    def types(self) -> list[str]:
        return self._display_types.texts

    @property
    def kinds(self) -> np.ndarray:
        """(rows,): each row's display type, as a position in `types`."""
        return self._display_types.codes

    @cached_property
    def scores(self) -> np.ndarray | None:
        """(rows, types): the classifier's scores, if the log has them or has photos."""
        if self._score_columns().keys().isdisjoint(self.types):
            if not self.has("image"):
                return None
            self._add_scores_of_photos()
        return None if self._score_columns().keys().isdisjoint(self.types) else self._scores_of(self.types)

    def tally(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(searches, types): how many of these rows each search has of each type."""
        searches = int(self.sessions.max()) + 1
        types = len(self.types)
        cells = self.sessions[rows] * types + self.kinds[rows]
        return np.bincount(cells, minlength=searches * types).reshape(searches, types)

    def typed_table(self) -> pa.Table:
        """The log with numbers in place of text, in those of its own columns that are plainly written."""
        table = self.table
        for place, name in enumerate(table.column_names):
            if (name in NUMBER_COLUMNS or name.startswith(SCORE_PREFIX)) and is_plain_number_text(table[name]):
                has_fractions = pc.any(pc.match_substring(table[name], ".")).as_py()
                table = table.set_column(place, name, table[name].cast(pa.float64() if has_fractions else pa.int64()))
        return table

    @cached_property
    def _display_types(self) -> Labels:
        if not self.has("display_type"):
            types = in_type_order(self._score_columns())
            return Labels(types, self._scores_of(types).argmax(axis=1))
        written = self.labels("display_type", complete=True)
        names = [type_name(text) for text in written.texts]
        types = in_type_order(names)
        if len(types) > MAX_TYPES:
            raise PolyprepError(f"{self.path}: has {len(types):,} display types, more than the limit of {MAX_TYPES}")
        usual_types = [name for name in types if name in TYPES]
        for code, name in enumerate(names):
            # Short names are close to one another by chance.
            if name not in TYPES and len(name) > 4 and (close := get_close_matches(name, usual_types, n=1)):
                raise self.error("display_type", written.first_row(code), f"looks mistyped; did you mean {close[0]!r}?")
        type_of_code = np.array([types.index(name) for name in names])
        return Labels(types, type_of_code[written.codes])

    def _score_columns(self) -> dict[str, str]:
        """The name of each type's column."""
        columns = [name for name in self.table.column_names if name.startswith(SCORE_PREFIX)]
        return {type_name(name.removeprefix(SCORE_PREFIX)): name for name in columns}

    def _scores_of(self, types: Sequence[str]) -> np.ndarray:
        columns = self._score_columns()
        if missing := [name for name in types if name not in columns]:
            raise PolyprepError(f"{self.path}: has scores, but no column '{SCORE_PREFIX}{missing[0]}'")
        return np.stack([self.numbers(columns[name], complete=True) for name in types], axis=1)

    def _add_scores_of_photos(self) -> None:
        if not self.has("image"):
            raise PolyprepError(f"{self.path}: has no column 'display_type', and no 'image' to classify")
        from polyprep.display.classifier import score_photos  # only this needs torch

        paths = self.labels("image", complete=True)
        photos = [single_file(self.path.parent / path.replace("\\", "/")) for path in paths.texts]
        types, scores = score_photos(photos, self.classifier)
        for name, column in zip(types, scores[paths.codes].T, strict=True):
            self.table = self.table.append_column(SCORE_PREFIX + name, [column])
