"""All that a model has to score on one split: the examples, and each question with each of its answers."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.blanks import Blanks
from polyprep.curate.negative_sets import Examples
from polyprep.curate.settings import BENCHMARK
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import MIN_RESOLVED, Dataset
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import fingerprint

TAG_LENGTH = 8
_ROW_LISTS = pa.list_(pa.int32())
NO_ORIGINALS = pa.schema(
    {"label": pa.int8()} | dict.fromkeys(["item_rows", "question_rows", "answer_rows"], _ROW_LISTS)
).empty_table()


def is_benchmark(dataset: Dataset, name: str) -> bool:
    """A stored set that somebody gave that name comes first."""
    return name.lower() == BENCHMARK and name not in dataset.negative_sets


def has_benchmark(dataset: Dataset, split: str) -> bool:
    return any(dataset.benchmark(name, split)[0] is not None for name in ("compatibility", "blanks"))


def no_benchmark_error(dataset: Dataset, splits: list[str]) -> PolyprepError:
    share = max(dataset.benchmark(name, split)[1] for name in ("compatibility", "blanks") for split in splits)
    cause = "its source had none, or it has been split anew"
    if share:
        cause = f"it holds the items of only {share:.0%} of it, and {MIN_RESOLVED:.0%} are needed"
    return PolyprepError(f"{dataset.path}: has no original benchmark for {' or '.join(splits)}: {cause}")


def _blanks(table: pa.Table, sources: np.ndarray) -> Blanks:
    questions, answers = (RaggedArray.from_arrow(table[name]) for name in ("question_rows", "answer_rows"))
    return Blanks(questions, answers, np.asarray(table["label"]), sources)


def _numbered(prefix: str, *numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, *(pa.array(of + 1).cast(pa.string()) for of in numbers), "-")


class ExampleSet:
    """A split of a stored negative set, or of the original benchmark. There, each example is its own source."""

    def __init__(self, dataset: Dataset, name: str | None, split: str) -> None:
        """A `name` of None is the benchmark, even if a stored set has that name."""
        self.dataset = dataset
        self.split = split
        self.is_benchmark = name is None or is_benchmark(dataset, name)
        self.name = BENCHMARK if self.is_benchmark else str(name)
        self.examples, self.blanks = self._originals() if self.is_benchmark else self._stored()

    def _stored(self) -> tuple[Examples, Blanks]:
        examples = Examples.load(self.dataset, self.name, self.split)
        table = self.dataset.table(f"blanks/{self.name}", split=self.split)
        kept_set_ids = self.dataset.table("kept_outfits", ["set_id"], self.split)[0].combine_chunks()
        return examples, _blanks(table, np.asarray(pc.index_in(table["set_id"], kept_set_ids)))

    def _originals(self) -> tuple[Examples, Blanks]:
        if not has_benchmark(self.dataset, self.split):
            raise no_benchmark_error(self.dataset, [self.split])
        found = (self.dataset.benchmark(name, self.split)[0] for name in ("compatibility", "blanks"))
        lines, questions = (NO_ORIGINALS if table is None else table for table in found)
        outfits = RaggedArray.from_arrow(lines["item_rows"])
        sources = np.arange(len(lines))
        examples = Examples(outfits, np.array(lines["label"]), sources, np.zeros_like(sources))
        return examples, _blanks(questions, np.arange(len(questions)))

    @cached_property
    def outfits(self) -> RaggedArray:
        """The examples, and then the questions with their answers. Scores for the set come in this order."""
        return RaggedArray.join(self.examples.outfits, self.blanks.completed())

    @cached_property
    def labels(self) -> np.ndarray:
        """For each of `outfits`: 1 for a real one."""
        answers = self.blanks.answers
        is_right = answers.position == self.blanks.labels[answers.group_index]
        return np.concatenate([self.examples.labels, is_right]).astype(np.int8)

    @cached_property
    def _item_ids(self) -> np.ndarray:
        return np.asarray(self.dataset.table("items", ["item_id"])[0])

    @cached_property
    def fingerprint(self) -> str:
        """Of the examples. It is the same wherever they are."""
        outfits = self.examples.outfits
        return fingerprint(self._item_ids[outfits.rows].tolist(), outfits.sizes.tolist(), self.examples.labels.tolist())

    @cached_property
    def tag(self) -> str:
        """How each id begins. It covers the questions too, so no id of another draw can pass for one of these."""
        completed = self.blanks.completed()
        content = fingerprint(self.fingerprint, self._item_ids[completed.rows].tolist(), self.blanks.labels.tolist())
        return f"{self.split}-{content[:TAG_LENGTH]}"

    @cached_property
    def ids(self) -> pa.Array:
        """For each of `outfits`."""
        answers = self.blanks.answers
        of_examples = _numbered(f"{self.tag}-c", np.arange(len(self.examples.labels)))
        return pa.concat_arrays([of_examples, _numbered(f"{self.tag}-q", answers.group_index, answers.position)])

    def table(self) -> pa.Table:
        """A row for each item of each of `outfits`."""
        no_questions = pa.nulls(len(self.examples.labels), pa.string())
        question_ids = pa.concat_arrays([no_questions, _numbered(f"{self.tag}-q", self.blanks.answers.group_index)])
        by_outfit = pa.table({"example_id": self.ids, "question_id": question_ids, "label": self.labels})
        by_item = by_outfit.take(self.outfits.group_index)
        items = self.dataset.table("items", ["product_id", "item_id"]).take(self.outfits.rows)
        return pa.table([*by_item.columns, *items.columns], [*by_item.column_names, *items.column_names])
