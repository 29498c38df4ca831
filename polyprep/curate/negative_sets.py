"""A stored negative set: labelled examples and fill-in-the-blank questions for every split."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.blanks import draw_blanks
from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.sampler import Negatives, Sampler
from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.ragged import RaggedArray, distinct, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.dataset.splits import SPLITS
from polyprep.dataset.tables import shard_name
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import SettingsError
from polyprep.store.parquet import to_parquet
from polyprep.store.stage import Stage

VERSION = "1"


class Examples(NamedTuple):
    """Each positive followed by its negatives."""

    outfits: RaggedArray
    labels: np.ndarray
    sources: np.ndarray  # the kept outfit of the split that each is, or was made from
    replaced: np.ndarray

    @classmethod
    def pair(cls, positives: RaggedArray, negatives: Negatives) -> Self:
        """A positive with no negative is left out: otherwise its size would give its label away."""
        paired = distinct(negatives.sources)
        sources = np.concatenate([paired, negatives.sources])
        replaced = np.concatenate([np.zeros_like(paired), negatives.replaced])
        order = np.argsort(sources, kind="stable")
        outfits = RaggedArray.join(positives.take(paired), negatives.outfits).take(order)
        is_positive = order < len(paired)
        return cls(outfits, is_positive.astype(np.int8), sources[order], replaced[order])

    @classmethod
    def load(cls, dataset: Dataset, name: str, split: str) -> Self:
        dataset.negative_set(name)
        table = dataset.table(f"negatives/{name}", ["set_id", "label", "item_rows", "replaced"], split)
        kept_set_ids = dataset.table("kept_outfits", ["set_id"], split)[0].combine_chunks()
        return cls(
            outfits=RaggedArray.from_arrow(table["item_rows"]),
            labels=np.array(table["label"]),
            sources=np.array(pc.index_in(table["set_id"], kept_set_ids)),
            replaced=np.array(table["replaced"]),
        )


def _draw_split(
    stage: Stage, dataset: Dataset, item_codes: ItemCodes, ids: pa.Table, split: str, settings: NegativeSettings
) -> dict[str, Any]:
    is_catalogue = dataset.source.is_catalogue
    origin_columns = ["set_id", "split", "likes", *["outfit_id"] * is_catalogue]
    kept = dataset.table("kept_outfits", [*origin_columns, "item_rows"], split)
    positives = RaggedArray.from_arrow(kept["item_rows"])
    sampler = Sampler(item_codes, positives, settings.strategy, settings.k)
    # Questions have a stream of their own, so all sets of one seed share them.
    negative_rng, blank_rng = np.random.default_rng([settings.seed, SPLITS.index(split)]).spawn(2)
    negatives = sampler.draw(negative_rng, settings.per_outfit)
    examples = Examples.pair(positives, negatives)
    blanks = draw_blanks(sampler, blank_rng)

    def write(table: str, sources: np.ndarray, labels: np.ndarray, columns: dict[str, Any]) -> None:
        origin = {name: kept[name].take(sources) for name in origin_columns}
        rows = pa.table(origin | {"label": labels.astype(np.int8)} | columns)
        stage.write(shard_name(f"{table}/{settings.set_name}", split), to_parquet(rows))

    def lists(prefix: str, groups: RaggedArray) -> dict[str, Any]:
        columns = {f"{prefix}_ids": groups.to_arrow(ids["item_id"]), f"{prefix}_rows": groups.to_arrow()}
        if is_catalogue:
            columns[f"{prefix}_product_ids".removeprefix("item_")] = groups.to_arrow(ids["product_id"])
        return columns

    replaced = {"replaced": examples.replaced.astype(np.int16)}
    write("negatives", examples.sources, examples.labels, lists("item", examples.outfits) | replaced)
    write(
        "blanks", blanks.sources, blanks.labels, lists("question", blanks.questions) | lists("answer", blanks.answers)
    )
    return {
        "positives": int(examples.labels.sum()),
        "negatives": len(negatives.sources),
        "without_negative": len(positives) - int(examples.labels.sum()),
        "mean_replaced": round(float(negatives.replaced.mean()), 3) if len(negatives.sources) else None,
        "questions": len(blanks.sources),
    }


def _note_if_types_are_categories(dataset: Dataset) -> None:
    kept = dataset.table("kept_items", ["category_id", "semantic_category"])
    if np.array_equal(integer_codes(kept[0]), integer_codes(kept[1])):
        log.warning(
            "Each category is a type of its own here; --column semantic_category=NAME or --taxonomy groups them"
        )


def negatives_step(draft: Draft, settings: NegativeSettings) -> None:
    dataset = Dataset(draft)
    name = settings.set_name
    dataset.step("filter")
    for other in dataset.negative_sets:
        if other != name and other.lower() == name.lower():  # one folder, on most Mac and Windows disks
            raise SettingsError(f"{draft.path}: the name {name!r} differs from the set {other!r} only in letter case")

    def make(stage: Stage) -> dict[str, Any]:
        item_codes = ItemCodes.of(dataset).pooled_by(dataset, settings)
        ids = dataset.table("items", ["item_id", *["product_id"] * dataset.source.is_catalogue]).combine_chunks()
        if settings.same == "type" and dataset.source.is_catalogue:
            _note_if_types_are_categories(dataset)
        return {split: _draw_split(stage, dataset, item_codes, ids, split, settings) for split in dataset.splits}

    draft.step(
        f"negatives/{name}",
        make,
        version=VERSION,
        settings=settings.plain() | {"name": name},
        needs=draft.fingerprints("filter"),
        outputs=[f"negatives/{name}", f"blanks/{name}"],
    )
