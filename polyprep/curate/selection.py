"""The filter: a selection on top of the converted tables, with a reason for every row left out."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.settings import FilterSettings
from polyprep.curate.taxonomy import Kinds, built_in_version, classify_categories, kinds_by_id, read_taxonomy
from polyprep.dataset.converted import listed_items
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.dataset.tables import shard_name
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.parquet import to_parquet
from polyprep.store.stage import Stage

VERSION = "1"
ITEM_COLUMNS = ["row", "set_id", "index", "item_id", "split", "name", "category_id", "product"]
OUTFIT_COLUMNS = ["set_id", "split", "name", "description", "likes"]
PHOTO_COLUMNS = ["image_file", "image_error"]
DECIDING_COLUMNS = [
    "set_id",
    "category_id",
    "semantic_category",
    "image_error",
    "product_row",
    "photo",
    "outside_split",
]
KEPT_GROUPS = {"fashion": ["fashion"], "fashion+beauty": ["fashion", "beauty"], "all": ["fashion", "beauty", "other"]}


class Rejections:
    """The first reason for which each row was rejected."""

    def __init__(self, rows: int) -> None:
        self.reasons = [""]
        self.codes = np.zeros(rows, np.int8)

    @property
    def kept(self) -> np.ndarray:
        return self.codes == 0

    def reject(self, rows: np.ndarray, reason: str) -> None:
        self.codes[rows & self.kept] = len(self.reasons)
        self.reasons.append(reason)

    def rejected(self, table: pa.Table, rows: np.ndarray, kind: str) -> pa.Table:
        """Those of `table` that were rejected. It holds these `rows`."""
        codes = self.codes[rows]
        reasons = pa.array(self.reasons).take(codes[codes > 0])
        return (
            table.filter(codes > 0)
            .append_column("reason", reasons)
            .add_column(0, "kind", pa.repeat(kind, len(reasons)))
        )


def _is_in(column: pa.ChunkedArray, values: Any) -> np.ndarray:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())))


class _Selection:
    """One run of the filter. Masks and rejections have an entry for each item row, or for each converted outfit."""

    def __init__(self, dataset: Dataset, settings: FilterSettings, overrides: Kinds) -> None:
        self.dataset, self.settings = dataset, settings
        self.outfits = dataset.table("outfits", ["set_id", "split"])
        self.items = dataset.table("items", DECIDING_COLUMNS)
        self.group, self.semantic = classify_categories(self.items, overrides)
        self.listed = listed_items(self.outfits, self.items)
        self.outfit_of_item = self.listed.group_index
        self.item_rejections = Rejections(len(self.items))
        self.outfit_rejections = Rejections(len(self.outfits))

    def decide(self) -> None:
        self.item_rejections.reject(np.asarray(self.items["outside_split"]), "belongs to another split")
        for group in KEPT_GROUPS["all"]:
            if group not in KEPT_GROUPS[self.settings.keep]:
                self.item_rejections.reject(_is_in(self.group, [group]), f"{group} category")
        if self.settings.missing_images != "keep":
            self._reject_missing_images()
        if self.settings.display_type:
            types = self.dataset.table("display_types", ["display_type"])[0]
            self.item_rejections.reject(~_is_in(types, self.settings.display_type), "display type")
        in_train = _is_in(self.outfits["split"], ["train"])
        self._limit_sizes(~in_train)
        if self.settings.disjoint:
            self._reject_overlap(in_train[self.outfit_of_item])
        self._limit_sizes(in_train)

    def _reject_missing_images(self) -> None:
        wanted = self.item_rejections.kept
        unusable = wanted & np.asarray(self.items["image_error"].is_valid())
        if unusable.sum() > self.settings.max_missing * wanted.sum():
            raise PolyprepError(
                f"{self.dataset.path}: {unusable.sum():,} of {wanted.sum():,} items have no usable image, more than "
                f"--max-missing {self.settings.max_missing:g}: {_likely_cause(self.dataset, unusable)}. "
                "Fix the images, raise --max-missing, or pass --missing-images keep"
            )
        absent = _is_in(self.items["image_error"], ["missing"])
        self.item_rejections.reject(unusable & absent, "missing image")
        self.item_rejections.reject(unusable, "unusable image")
        if self.settings.missing_images == "drop-outfit":
            self.outfit_rejections.reject(self.listed.count(unusable) > 0, "an item has no image")

    def _reject_overlap(self, in_train: np.ndarray) -> None:
        held_out = self.item_rejections.kept & ~in_train
        for column in ("product_row", "photo"):
            values = np.asarray(self.items[column].fill_null(-1))
            shared = np.isin(values, values[held_out]) & (values >= 0)
            self.item_rejections.reject(in_train & shared, "also in valid or test")

    def _limit_sizes(self, outfits: np.ndarray) -> None:
        kept = self.listed.keep(self.item_rejections.kept)
        self.outfit_rejections.reject(outfits & (kept.sizes < self.settings.min_items), "too few items")
        self.item_rejections.reject((outfits & ~self.outfit_rejections.kept)[self.outfit_of_item], "outfit rejected")
        if limit := self.settings.max_items or self.dataset.source.max_items:
            beyond = np.zeros(len(self.items), bool)
            beyond[kept.rows[kept.position >= max(limit, self.settings.min_items)]] = True
            self.item_rejections.reject(outfits[self.outfit_of_item] & beyond, "beyond max items")

    def tables(self, split: str) -> dict[str, pa.Table]:
        """They are made split by split, since the items' texts take far more memory than deciding does."""
        # Polyvore's ids are the integers. A catalogue's own stand beside them.
        outfit_ids, product_ids = (["outfit_id"], ["product_id"]) if self.dataset.source.is_catalogue else ([], [])
        outfits = self.dataset.table("outfits", [*OUTFIT_COLUMNS, *outfit_ids], split)
        items = self.dataset.table("items", [*ITEM_COLUMNS, *outfit_ids, *product_ids, *PHOTO_COLUMNS], split)
        rows = np.asarray(items["row"])
        own_outfits = _is_in(self.outfits["split"], [split])
        kept = self.listed.keep(self.item_rejections.kept).take(own_outfits)
        kept_in_split = RaggedArray(rows.searchsorted(kept.rows), kept.sizes)

        lists = {
            "item_ids": kept_in_split.to_arrow(items["item_id"]),
            "item_rows": kept.to_arrow(),
            "altered": pa.array(kept.sizes != self.listed.sizes[own_outfits]),
        }
        if product_ids:
            lists["product_ids"] = kept_in_split.to_arrow(items["product_id"])
        with_items = pa.table([*outfits.columns, *lists.values()], [*outfits.column_names, *lists])
        labelled = items.drop_columns(PHOTO_COLUMNS).append_column("group", self.group.take(rows))
        labelled = labelled.append_column("semantic_category", self.semantic.take(rows))
        rejects = [
            self.item_rejections.rejected(items.drop_columns("product"), rows, "item"),
            self.outfit_rejections.rejected(outfits.drop_columns(["description", "likes"]), own_outfits, "outfit"),
        ]
        return {
            "kept_outfits": with_items.filter(self.outfit_rejections.kept[own_outfits]),
            "kept_items": labelled.filter(self.item_rejections.kept[rows]),
            "rejects": pa.concat_tables(rejects, promote_options="default"),
        }

    def summary(self) -> dict[str, Any]:
        altered = self.outfit_rejections.kept & (self.listed.count(~self.item_rejections.kept) > 0)
        splits = {}
        for split in self.dataset.splits:
            outfits = _is_in(self.outfits["split"], [split])
            kept_count = self.outfit_rejections.kept[outfits].sum()
            splits[split] = {
                "outfits": _tally(self.outfit_rejections, outfits),
                "items": _tally(self.item_rejections, outfits[self.outfit_of_item]),
                "altered_share": round(float(altered[outfits].sum() / max(1, kept_count)), 4),
            }
        is_unknown = _is_in(self.group, ["unknown"])
        unknown, counts = np.unique(np.asarray(self.items["category_id"])[is_unknown], return_counts=True)
        return {"splits": splits, "unknown_categories": dict(zip(unknown.tolist(), counts.tolist(), strict=True))}


def _tally(rejections: Rejections, rows: np.ndarray) -> dict[str, Any]:
    kept, *counts = np.bincount(rejections.codes[rows], minlength=len(rejections.reasons)).tolist()
    rejected: dict[str, int] = {}
    for reason, count in zip(rejections.reasons[1:], counts, strict=True):
        if count:
            rejected[reason] = rejected.get(reason, 0) + count
    return {"in": int(rows.sum()), "kept": kept, "rejected": rejected}


def photo_label(row: dict[str, Any]) -> str:
    """How a user finds the photo of an item or, in a catalogue, a product."""
    owner = f"product {row['product_id']}" if "product_id" in row else "{set_id}/{index}".format_map(row)
    return row["image_file"] or owner


def _likely_cause(dataset: Dataset, is_unusable: np.ndarray) -> str:
    ids = ["product_id"] if dataset.source.is_catalogue else ["set_id", "index"]
    unusable = dataset.table("items", [*ids, "split", *PHOTO_COLUMNS]).filter(is_unusable)
    error = max(pc.value_counts(unusable["image_error"]).to_pylist(), key=lambda entry: entry["counts"])["values"]
    first = unusable.filter(pc.equal(unusable["image_error"], error)).slice(0, 1).to_pylist()[0]
    if error == "missing":
        splits = ", ".join(pc.unique(unusable["split"]).to_pylist())
        return f"the images are likely a partial copy (gaps in {splits}, first at {photo_label(first)})"
    guess = "the commonest fault" if dataset.source.is_catalogue else "the download likely failed"
    return f"{guess} ({error}, first at {photo_label(first)})"


def filter_step(draft: Draft, settings: FilterSettings) -> None:
    dataset = Dataset(draft)
    dataset.require_outfits()
    if settings.display_type and ("display" not in draft.steps or draft.is_stale("display")):
        raise PolyprepError(
            f"{draft.path}: has no display types for these items; run `polyprep display classify --store` on it first, "
            "or drop the filter's --display-type with --reset"
        )
    overrides = read_taxonomy(settings.taxonomy) if isinstance(settings.taxonomy, Path) else settings.taxonomy

    def make(stage: Stage) -> dict[str, Any]:
        origin = settings.taxonomy if isinstance(settings.taxonomy, Path) else "taxonomy"
        selection = _Selection(dataset, settings, kinds_by_id(overrides or {}, dataset, origin))
        selection.decide()
        if not selection.outfit_rejections.kept.any():
            raise PolyprepError(f"{draft.path}: the filter keeps no outfit; loosen --keep or --min-items")
        for split in dataset.splits:
            for name, table in selection.tables(split).items():
                stage.write(shard_name(name, split), to_parquet(table))
        summary = selection.summary()
        if unknown := summary["unknown_categories"]:
            log.warning("Kept %d items of unknown categories: %s", sum(unknown.values()), some_of(list(unknown), 20))
        return summary

    draft.step(
        "filter",
        make,
        version=f"{VERSION}.{built_in_version()}",
        # The manifest holds the user's table itself, so that the step can be redone without the file.
        settings=settings.model_copy(update={"taxonomy": overrides}).plain(),
        needs=draft.fingerprints("convert", *["display"] * bool(settings.display_type)),
        outputs=["kept_outfits", "kept_items", "rejects"],
    )
