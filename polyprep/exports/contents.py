"""What an export holds, whatever its layout."""

import html
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.example_sets import ExampleSet, has_benchmark, is_benchmark, no_benchmark_error
from polyprep.curate.settings import BY_PRODUCT, DEFAULT_NEGATIVES
from polyprep.curate.taxonomy import stored_kinds
from polyprep.dataset.converted import listed_items, use_names
from polyprep.dataset.ragged import RaggedArray, distinct
from polyprep.dataset.reading import Dataset
from polyprep.store.stage import Writer

NAMES = pa.list_(pa.string())


def first_uses(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Of these item rows, the first of each item id. Outside Maryland, all uses of a product have one id."""
    item_ids = np.asarray(dataset.table("items", ["item_id"])[0])
    return np.sort(rows[np.unique(item_ids[rows], return_index=True)[1]])


class ExportedSplit(NamedTuple):
    """The `outfits` as item rows, their rows of the outfits table as `labels`, and what is asked about them."""

    outfits: RaggedArray
    labels: pa.Table
    example_set: ExampleSet | None


class Contents:
    """A split whose original benchmark is exported is unfiltered. Any other has its kept outfits and a stored set."""

    def __init__(self, dataset: Dataset, negatives: str) -> None:
        self.dataset = dataset
        self.original_splits: list[str] = []
        self.stored_set: str | None = negatives
        if not is_benchmark(dataset, negatives):
            dataset.negative_set(negatives)
            return
        self.original_splits = [split for split in dataset.splits if has_benchmark(dataset, split)]
        if not self.original_splits:
            raise no_benchmark_error(dataset, dataset.splits)
        usable = [name for name in (DEFAULT_NEGATIVES, *dataset.negative_sets) if name in dataset.negative_sets]
        self.stored_set = usable[0] if usable and self.original_splits != dataset.splits else None

    @property
    def variant(self) -> str:
        source = self.dataset.source
        has_disjoint_splits = source.split.by == BY_PRODUCT if source.split else source.variant == "disjoint"
        is_filtered_so = self.dataset.step("filter").settings["disjoint"] and "train" not in self.original_splits
        return "disjoint" if has_disjoint_splits or is_filtered_so else "nondisjoint"

    def _outfits(self, split: str) -> RaggedArray:
        if split not in self.original_splits:
            return self.dataset.kept(split)
        items = self.dataset.table("items", ["set_id", "row"], split)
        sizes = listed_items(self.dataset.table("outfits", ["set_id"], split), items).sizes
        return RaggedArray(np.asarray(items["row"]), sizes[sizes > 0])

    @cached_property
    def set_ids(self) -> np.ndarray:
        """For each item row."""
        return np.asarray(self.dataset.table("items", ["set_id"])[0])

    def split(self, split: str, columns: Sequence[str] | None = None) -> ExportedSplit:
        outfits = self._outfits(split)
        labels = self.dataset.table("outfits", columns, split)
        own_labels = labels.take(
            pc.index_in(self.set_ids[outfits.rows[outfits.starts]], labels["set_id"].combine_chunks())
        )
        if split in self.original_splits:
            return ExportedSplit(outfits, own_labels, ExampleSet(self.dataset, None, split))
        example_set = ExampleSet(self.dataset, self.stored_set, split) if self.stored_set else None
        return ExportedSplit(outfits, own_labels, example_set)

    @cached_property
    def rows(self) -> np.ndarray:
        """Every item row that is exported, in order."""
        asked = [ExampleSet(self.dataset, None, split).outfits for split in self.original_splits]
        return distinct(RaggedArray.join(*map(self._outfits, self.dataset.splits), *asked).rows)

    def _own_descriptions(self, rows: np.ndarray) -> list[str]:
        """Never the outfit's description: items that share one would mark an outfit as real."""
        dataset = self.dataset
        if dataset.source.is_catalogue:
            if "description" not in dataset.source.attributes:
                return [""] * len(rows)
            product_rows = dataset.item_products()[rows]
            return dataset.texts(dataset.table("products", ["description"])[0].take(product_rows))
        extras = dataset.table("items", ["extra"])[0].take(rows).to_pylist()
        found = [json.loads(extra).get("description") if extra else None for extra in extras]
        return [html.unescape(text) if isinstance(text, str) else "" for text in found]

    def item_metadata(self) -> pa.Table:
        """A row for each item id, with the fields of Polyvore Outfits."""
        dataset = self.dataset
        rows = first_uses(self.dataset, self.rows)
        own_ids = ["product_id"] if dataset.source.is_catalogue else []
        items = dataset.table("items", ["item_id", "category_id", "semantic_category", "name", *own_ids]).take(rows)
        titles = dataset.texts(items["name"])
        category_names = dataset.category_names()
        categories = [
            [category_names[key]] if key in category_names else [] for key in items["category_id"].to_pylist()
        ]
        columns = {
            "item_id": items["item_id"],
            "url_name": titles,
            "title": titles,
            "description": self._own_descriptions(rows),
            "categories": pa.array(categories, NAMES),
            "related": pa.array([[name.lower() for name in names] for names in categories], NAMES),
            "category_id": items["category_id"],
            "semantic_category": stored_kinds(dataset, items)[1],
        }
        return pa.table(columns | {name: items[name] for name in own_ids})

    def use_names(self, set_ids: np.ndarray) -> pa.ChunkedArray:
        """`<set_id>_<index>` for each item row, given its set id."""
        return use_names(self.dataset.table("items", ["index"]).append_column("set_id", pa.array(set_ids)))


def write_compatibility_lines(writer: Writer, name: str, example_set: ExampleSet, names: pa.ChunkedArray) -> None:
    """As both dumps have them: a label and the items' `names` on each line."""
    examples = example_set.examples
    outfits = pc.binary_join(examples.outfits.to_arrow(names), " ").to_pylist()
    lines = (f"{label} {outfit}\n" for label, outfit in zip(examples.labels.tolist(), outfits, strict=True))
    writer.write(name, "".join(lines).encode())


def question_records(example_set: ExampleSet, names: pa.ChunkedArray) -> list[dict[str, Any]]:
    """As both dumps have them. The right answer is the one from the question's own outfit."""
    blanks = example_set.blanks
    positions = pa.array(1 + example_set.blanks.places)
    if example_set.is_benchmark and (original := example_set.dataset.benchmark("blanks", example_set.split)[0]):
        positions = pc.coalesce(original["blank_position"], positions)
    questions = blanks.questions.to_arrow(names)
    answers = blanks.answers.to_arrow(names)
    return pa.table({"question": questions, "answers": answers, "blank_position": positions}).to_pylist()
