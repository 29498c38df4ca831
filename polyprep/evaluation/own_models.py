"""Scores from a model that is not polyprep's: a file of them, or a function."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.example_sets import ExampleSet, has_benchmark
from polyprep.curate.settings import BENCHMARK
from polyprep.dataset.ragged import PADDING, RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.store.columns import text_column
from polyprep.store.console import log, progress
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.numbers import decimal_mark, parse_number
from polyprep.store.table_reader import read_table

OUTFITS_PER_CALL = 4096


@dataclass(frozen=True)
class Outfits:
    """Some outfits for your function to score. It returns a number for each, higher for a better one."""

    _products: RaggedArray
    _product_ids: pa.Array  # for each entry
    _item_ids: pa.Array

    def __len__(self) -> int:
        return len(self._products)

    @cached_property
    def mask(self) -> np.ndarray:
        """(outfits, places): true where there is an item."""
        return self._products.padded() != PADDING

    @cached_property
    def product_rows(self) -> np.ndarray:
        """(outfits, places): rows of the products table, and of `polyprep.features`. Padding is 0."""
        return self._products.padded().clip(0)

    def _lists(self, by_entry: pa.Array) -> list[list]:
        return RaggedArray(np.arange(len(by_entry)), self._products.sizes).to_arrow(by_entry).to_pylist()

    @cached_property
    def product_ids(self) -> list[list[str]]:
        return self._lists(self._product_ids)

    @cached_property
    def item_ids(self) -> list[list[int]]:
        """As the exports have them."""
        return self._lists(self._item_ids)


ScoreFunction = Callable[[Outfits], Any]  # whatever NumPy can make an array of


def function_name(function: ScoreFunction) -> str:
    return getattr(function, "__name__", type(function).__name__)


class FunctionModel:
    """Calls a user's function on outfits, a few thousand at a time, and checks what it returns."""

    def __init__(self, function: ScoreFunction, dataset: Dataset) -> None:
        self.function = function
        self.items = dataset.table("items", ["product_row", "item_id"]).combine_chunks()
        self.products = dataset.table("products", ["product_id", "item_id"]).combine_chunks()

    def _scores(self, products: RaggedArray, item_ids: pa.ChunkedArray, label: str | None = None) -> np.ndarray:
        """`item_ids` has one for each entry of `products`."""
        entries = RaggedArray(np.arange(len(item_ids)), products.sizes)
        starts = range(0, len(products), OUTFITS_PER_CALL)
        scores = np.zeros(len(products))
        for start in progress(starts, label, len(starts)):
            numbers = np.arange(start, min(start + OUTFITS_PER_CALL, len(products)))
            some = products.take(numbers)
            outfits = Outfits(
                some, self.products["product_id"].take(some.rows), item_ids.take(entries.take(numbers).rows)
            )
            returned = np.asarray(self.function(outfits), float)
            if returned.shape not in ((len(some),), (len(some), 1)):
                raise PolyprepError(
                    f"{function_name(self.function)}: returned the shape {returned.shape} for {len(some):,} outfits; "
                    "it must return one number for each"
                )
            if len(bad := np.flatnonzero(~np.isfinite(returned.ravel()))):
                raise PolyprepError(
                    f"{function_name(self.function)}: returned {returned.ravel()[bad[0]]} for the outfit of the "
                    f"products {some_of(outfits.product_ids[bad[0]], 20)}"
                )
            scores[numbers] = returned.ravel()
        return scores

    def scores(self, outfits: RaggedArray) -> np.ndarray:
        """For outfits of item rows."""
        items = self.items.take(outfits.rows)
        return self._scores(RaggedArray(np.asarray(items["product_row"]), outfits.sizes), items["item_id"], "Scoring")

    def rank(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        """(questions, candidates): the score of each question with each candidate added. Both are product rows."""
        scores = np.zeros((len(questions), len(candidates)))
        per_call = max(1, OUTFITS_PER_CALL // len(candidates))
        for start in range(0, len(questions), per_call):
            numbers = np.arange(start, min(start + per_call, len(questions)))
            repeated = questions.take(numbers.repeat(len(candidates)))
            rows = np.insert(repeated.rows, repeated.starts + repeated.sizes, np.tile(candidates, len(numbers)))
            found = self._scores(RaggedArray(rows, repeated.sizes + 1), self.products["item_id"].take(rows))
            scores[numbers] = found.reshape(len(numbers), -1)
        return scores


def _foreign_id_error(path: Path, example_id: str, count: int, example_set: ExampleSet) -> PolyprepError:
    dataset = example_set.dataset
    split = example_id.partition("-")[0]
    problem = f"{path}: {example_id!r}" + (f" and {count - 1:,} more are" if count > 1 else " is")
    problem += f" not among the {example_set.split} examples of {example_set.name}"
    if split not in dataset.splits or example_id.startswith(example_set.tag):
        return PolyprepError(f"{problem}; take the ids from `polyprep examples`")
    for name in (*dataset.negative_sets, *[BENCHMARK] * has_benchmark(dataset, split)):
        if example_id.startswith(ExampleSet(dataset, name, split).tag):
            return PolyprepError(f"{problem}; that is another set, so pass --negatives {name} --split {split}")
    return PolyprepError(
        f"{problem}: the scores were made for another draw, which {dataset.path} does not hold. "
        "Run `polyprep examples` again, and score those"
    )


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    """NaN for a cell that is no number."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return np.asarray(column.cast(pa.float64(), safe=False))
    texts = text_column(column).fill_null("").to_pylist()
    numbers = np.full(len(texts), np.nan)
    mark = decimal_mark(texts) or ("," if "," in "".join(texts) else ".")
    for row, text in enumerate(texts):
        with suppress(ValueError):
            numbers[row] = parse_number(text, mark)
    return numbers


def read_scores(path: Path, example_set: ExampleSet) -> np.ndarray:
    """In the order of the set's outfits. A file that has no question at all gives the examples' scores alone."""
    table = read_table(path, ["example_id", "score"])
    ids = text_column(table["example_id"]).fill_null("")
    places = np.asarray(pc.index_in(pc.utf8_lower(ids), example_set.ids).fill_null(-1))
    if len(foreign := np.flatnonzero(places < 0)):
        raise _foreign_id_error(path, ids[foreign[0]].as_py(), len(foreign), example_set)
    if len(repeats := np.flatnonzero(integer_codes(pa.array(places)) != np.arange(len(places)))):
        raise PolyprepError(f"{path}: {ids[repeats[0]].as_py()!r} has more than one row; give each example one")
    numbers = _numbers(table["score"])
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        cell = table["score"][bad[0]].as_py()
        others = f", and so do {len(bad) - 1:,} more" if len(bad) > 1 else ""
        raise PolyprepError(f"{path}: {ids[bad[0]].as_py()!r} has no finite score, but {cell!r:.40}{others}")

    examples = len(example_set.examples.labels)
    has_questions = places.max(initial=-1) >= examples or not examples
    scores = np.full(len(example_set.ids) if has_questions else examples, np.nan)
    scores[places] = numbers
    if len(missing := np.flatnonzero(np.isnan(scores))):
        raise PolyprepError(f"{path}: has no score for {some_of(example_set.ids.take(missing).to_pylist())}")
    if len(scores) < len(example_set.ids):
        log.warning("%s scores none of the questions, so it has no fill-in-the-blank figure", path)
    return scores
