"""Checks that a dataset's tables agree, and that each negative set obeys its strategy. Each yields its faults."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.negative_sets import Examples
from polyprep.curate.sampler import wanted_replacements
from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset


def _same(first: object, second: object) -> bool:
    return np.array_equal(np.asarray(first), np.asarray(second))


def _points_at(dataset: Dataset, table: str, row_column: str, target: str, key: str) -> bool:
    """Whether each row of `table` has the `key` of the row of `target` that it names."""
    rows, keys = dataset.table(table, [row_column, key]).columns
    target_keys = dataset.table(target, [key])[0]
    return bool(
        rows.fill_null(0).to_numpy().max(initial=0) < max(1, len(target_keys)) and target_keys.take(rows).equals(keys)
    )


def conversion_faults(dataset: Dataset) -> Iterator[str]:
    items = dataset.table("items", ["row", "set_id", "index"])
    for table, counts in (("outfits", dataset.source.outfits), ("items", dataset.source.items)):
        for split, count in counts.items():
            if (found := len(dataset.table(table, ["set_id"], split))) != count:
                yield f"{table}/{split}: has {found} rows, the manifest says {count}"
    if not _same(items["row"], np.arange(len(items))):
        yield "items: its rows are not numbered in order"
    if not np.isin(items["set_id"], dataset.table("outfits", ["set_id"])[0]).all():
        yield "items: names a set that outfits lacks"
    if not _points_at(dataset, "items", "product_row", "products", "product_id"):
        yield "items: its product rows and product ids disagree"
    if not dataset.folder.files("photos"):
        return
    for table in ("items", "products"):
        if not _points_at(dataset, table, "photo", "photo_facts", "image_sha256"):
            yield f"{table}: its photo rows and image hashes disagree"
    for table in ("photos", "photo_histograms"):
        if not dataset.table(table, ["image_sha256"]).equals(dataset.table("photo_facts", ["image_sha256"])):
            yield f"{table}: its rows are not those of photo_facts"


def filter_faults(dataset: Dataset) -> Iterator[str]:
    item_ids = np.asarray(dataset.table("items", ["item_id"])[0])
    for split in dataset.splits:
        rejects = dataset.table("rejects", ["kind", "row", "set_id"], split)
        for kind, key in (("item", "row"), ("outfit", "set_id")):
            every, kept = (np.asarray(dataset.table(name, [key], split)[0]) for name in (f"{kind}s", f"kept_{kind}s"))
            rejected = np.asarray(rejects[key].filter(np.asarray(rejects["kind"]) == kind))
            if not _same(np.sort(every), np.sort(np.concatenate([kept, rejected]))):
                yield f"kept_{kind}s/{split}: kept and rejected {kind}s are not exactly those converted"
            if len(kept) != dataset.step("filter").summary["splits"][split][f"{kind}s"]["kept"]:
                yield f"kept_{kind}s/{split}: its row count differs from the manifest's"
        rows = dataset.kept(split).rows
        if not _same(rows, dataset.table("kept_items", ["row"], split)[0]):
            yield f"kept_outfits/{split}: its items are not those of kept_items"
        elif not _same(
            item_ids[rows], RaggedArray.from_arrow(dataset.table("kept_outfits", ["item_ids"], split)[0]).rows
        ):
            yield f"kept_outfits/{split}: its item ids and rows disagree"


class NegativeRules:
    """Written outfit by outfit with sets, unlike the sampler, so that the two do not share a mistake."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.item_codes = item_codes = ItemCodes.of(dataset)
        self.product = item_codes.product.tolist()
        self.category: list[int] = []  # of the set that is being checked
        self.item_ids = np.asarray(dataset.table("items", ["item_id"])[0])
        self.real = {
            frozenset(self.product[row] for row in outfit) for outfit in item_codes.real.to_arrow().to_pylist()
        }

    def faults(self, name: str) -> Iterator[str]:
        settings = NegativeSettings(**self.dataset.negative_set(name).settings)
        self.category = self.item_codes.pooled_by(self.dataset, settings).category.tolist()
        for split in self.dataset.splits:
            kept = self.dataset.kept(split)
            for table, check in (("negatives", self._examples), ("blanks", self._questions)):
                fault = self._references(f"{table}/{name}", split, kept) or next(check(name, split, kept), None)
                if fault:
                    yield f"{table}/{name}/{split}: {fault}"

    def _references(self, name: str, split: str, kept: RaggedArray) -> str | None:
        table = self.dataset.table(name, split=split)
        if not np.isin(table["set_id"], self.dataset.table("kept_outfits", ["set_id"], split)[0]).all():
            return "names an outfit that this split does not keep"
        for prefix in (column.removesuffix("_rows") for column in table.column_names if column.endswith("_rows")):
            rows = RaggedArray.from_arrow(table[f"{prefix}_rows"]).rows
            if not np.isin(rows, kept.rows).all():
                return "holds an item that this split does not keep"
            if not _same(self.item_ids[rows], RaggedArray.from_arrow(table[f"{prefix}_ids"]).rows):
                return "its item ids and rows disagree"
        return None

    def _examples(self, name: str, split: str, kept: RaggedArray) -> Iterator[str]:
        step = self.dataset.negative_set(name)
        examples = Examples.load(self.dataset, name, split)
        strategy, counts = step.settings["strategy"], step.summary[split]
        expected = np.tile([1] + [0] * step.settings["per_outfit"], counts["positives"])
        if not _same(examples.labels, expected):
            yield "its rows are not the manifest's count of positives, each followed by its negatives"
        pools: dict[int, set[int]] = defaultdict(set)
        for row in kept.rows.tolist():
            pools[self.category[row]].add(self.product[row])
        positives = kept.to_arrow().to_pylist()
        wanted = wanted_replacements(kept.sizes, strategy, step.settings["k"]).tolist()
        columns = (examples.labels.tolist(), examples.sources.tolist(), examples.replaced.tolist())
        for number, (outfit, label, source, replaced) in enumerate(
            zip(examples.outfits.to_arrow().to_pylist(), *columns, strict=True)
        ):
            positive = positives[source]
            first = len(positive) - wanted[source] if strategy == "k**" else 0
            if label and outfit != positive:
                yield f"row {number} differs from its kept outfit"
            if not label and (fault := self._negative(positive, outfit, pools, first, wanted[source], replaced)):
                yield f"row {number} {fault}"

    def _negative(
        self, positive: list[int], negative: list[int], pools: dict[int, set[int]], first: int, wanted: int, stated: int
    ) -> str | None:
        categories = [self.category[row] for row in positive]
        if [self.category[row] for row in negative] != categories:
            return "differs from its positive in size or categories"
        own = {self.product[row] for row in positive}
        drawn = [self.product[new] for old, new in zip(positive, negative, strict=True) if old != new]
        if len(own.union(drawn)) != len(own) + len(drawn):
            return "repeats a product"
        if negative[:first] != positive[:first]:
            return "replaces an item that the strategy keeps"
        places = Counter(categories[first:]).items()
        possible = sum(min(count, len(pools[category]) - len(pools[category] & own)) for category, count in places)
        if not len(drawn) == stated == min(wanted, possible):
            return f"replaces {len(drawn)} items, not {min(wanted, possible)}"
        return "is a real outfit" if frozenset(self.product[row] for row in negative) in self.real else None

    def _questions(self, name: str, split: str, kept: RaggedArray) -> Iterator[str]:
        outfits = {frozenset(outfit) for outfit in kept.to_arrow().to_pylist()}
        table = self.dataset.table(f"blanks/{name}", ["question_rows", "answer_rows", "label"], split)
        for number, (question, answers, label) in enumerate(zip(*table.to_pydict().values(), strict=True)):
            if len({self.product[row] for row in answers}) != 4 or len({self.category[row] for row in answers}) != 1:
                yield f"row {number} lacks four different products of one category"
            if frozenset(question + answers[label : label + 1]) not in outfits:
                yield f"row {number} and its answer are not a kept outfit"
