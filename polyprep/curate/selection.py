"""The filter: a selection on top of the converted tables, with a reason for every row left out."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.settings import FilterSettings, Taxonomy
from polyprep.curate.taxonomy import BUILT_IN, read_taxonomy
from polyprep.dataset.ragged import RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.dataset.tables import write_table
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.settings import fingerprint
from polyprep.store.stage import Stage

VERSION = "1"
ITEM_COLUMNS = ["row", "set_id", "index", "item_id", "split", "name", "category_id", "product"]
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

    def rejected(self, table: pa.Table, kind: str) -> pa.Table:
        out = ~self.kept
        reasons = pa.array(self.reasons).take(self.codes[out])
        return table.filter(out).append_column("reason", reasons).add_column(0, "kind", pa.repeat(kind, len(reasons)))


def classify_items(items: pa.Table, overrides: Taxonomy) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Each item's group ('unknown' for an id that no table has) and semantic category."""

    def look_up(taxonomy: Taxonomy) -> list[pa.ChunkedArray]:
        found = pc.index_in(items["category_id"], pa.array(list(taxonomy), pa.int64()))
        return [pa.array([kind[part] for kind in taxonomy.values()], pa.string()).take(found) for part in (0, 1)]

    own = items["semantic_category"]
    stated = [pc.if_else(own.is_valid(), "fashion", None), own]  # a source that states one holds only fashion
    sources = zip(look_up(overrides), stated, look_up(read_taxonomy(BUILT_IN)), strict=True)
    group, semantic = (pc.coalesce(*choices, "unknown") for choices in sources)
    return group, semantic


def _is_in(column: pa.ChunkedArray, values: Any) -> np.ndarray:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())))


class _Selection:
    """One run of the filter. Masks and rejections have an entry for each item row, or for each converted outfit."""

    def __init__(self, dataset: Dataset, settings: FilterSettings, overrides: Taxonomy) -> None:
        self.dataset, self.settings = dataset, settings
        self.outfits = dataset.table("outfits", ["set_id", "split", "name", "description", "likes"])
        self.items = dataset.table(
            "items", [*ITEM_COLUMNS, "semantic_category", "image_error", "image_file", "image_sha256"]
        )
        self.group, self.semantic = classify_items(self.items, overrides)
        self.outfit_of_item = np.asarray(pc.index_in(self.items["set_id"], self.outfits["set_id"].combine_chunks()))
        self.listed = RaggedArray(
            np.arange(len(self.items)), np.bincount(self.outfit_of_item, minlength=len(self.outfits))
        )
        self.item_rejections, self.outfit_rejections = Rejections(len(self.items)), Rejections(len(self.outfits))

    def decide(self) -> None:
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
                f"--max-missing {self.settings.max_missing:g}: {_likely_cause(self.items.filter(unusable))}. "
                "Fix the images, raise --max-missing, or pass --missing-images keep"
            )
        absent = _is_in(self.items["image_error"], ["missing"])
        self.item_rejections.reject(unusable & absent, "missing image")
        self.item_rejections.reject(unusable, "unusable image")
        if self.settings.missing_images == "drop-outfit":
            self.outfit_rejections.reject(self.listed.count(unusable) > 0, "an item has no image")

    def _reject_overlap(self, in_train: np.ndarray) -> None:
        held_out = self.item_rejections.kept & ~in_train
        for column in ("product", "image_sha256"):
            values = integer_codes(self.items[column])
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

    def tables(self) -> dict[str, pa.Table]:
        items, kept = self.items, self.listed.keep(self.item_rejections.kept)
        outfits = (
            self.outfits.append_column("item_ids", kept.to_arrow(items["item_id"]))
            .append_column("item_rows", kept.to_arrow())
            .append_column("altered", pa.array(kept.sizes != self.listed.sizes))
        )
        labelled = items.select(ITEM_COLUMNS).append_column("group", self.group)
        named = items.select([*ITEM_COLUMNS[:-1], "image_file", "image_error"])
        rejects = [
            self.item_rejections.rejected(named, "item"),
            self.outfit_rejections.rejected(self.outfits.select(["set_id", "split", "name"]), "outfit"),
        ]
        return {
            "kept_outfits": outfits.filter(self.outfit_rejections.kept),
            "kept_items": labelled.append_column("semantic_category", self.semantic).filter(self.item_rejections.kept),
            "rejects": pa.concat_tables(rejects, promote_options="default"),
        }

    def summary(self) -> dict[str, Any]:
        altered = self.outfit_rejections.kept & (self.listed.count(~self.item_rejections.kept) > 0)
        splits = {}
        for split in self.dataset.splits:
            outfits = _is_in(self.outfits["split"], [split])
            splits[split] = {
                "outfits": _tally(self.outfit_rejections, outfits),
                "items": _tally(self.item_rejections, outfits[self.outfit_of_item]),
                "altered_share": round(
                    float(altered[outfits].sum() / max(1, self.outfit_rejections.kept[outfits].sum())), 4
                ),
            }
        unknown, counts = np.unique(
            np.asarray(self.items["category_id"])[_is_in(self.group, ["unknown"])], return_counts=True
        )
        return {"splits": splits, "unknown_categories": dict(zip(unknown.tolist(), counts.tolist(), strict=True))}


def _tally(rejections: Rejections, rows: np.ndarray) -> dict[str, Any]:
    kept, *counts = np.bincount(rejections.codes[rows], minlength=len(rejections.reasons)).tolist()
    rejected: dict[str, int] = {}
    for reason, count in zip(rejections.reasons[1:], counts, strict=True):
        if count:
            rejected[reason] = rejected.get(reason, 0) + count
    return {"in": int(rows.sum()), "kept": kept, "rejected": rejected}


def _likely_cause(unusable: pa.Table) -> str:
    error = max(pc.value_counts(unusable["image_error"]).to_pylist(), key=lambda entry: entry["counts"])["values"]
    first = unusable.filter(pc.equal(unusable["image_error"], error)).slice(0, 1).to_pylist()[0]
    if error == "missing":
        splits = ", ".join(pc.unique(unusable["split"]).to_pylist())
        return f"the images are likely a partial copy (gaps in {splits}, first at {first['set_id']}/{first['index']})"
    return f"the download likely failed ({error}, first at {first['image_file']})"


def filter_step(draft: Draft, settings: FilterSettings) -> None:
    dataset = Dataset(draft)
    dataset.step("convert")
    if settings.display_type and ("display" not in draft.steps or draft.is_stale("display")):
        raise PolyprepError(
            f"{draft.path}: has no display types for these items; run `polyprep display classify --store` on it first, "
            "or drop the filter's --display-type with --reset"
        )
    overrides = read_taxonomy(settings.taxonomy) if isinstance(settings.taxonomy, Path) else settings.taxonomy

    def make(stage: Stage) -> dict[str, Any]:
        selection = _Selection(dataset, settings, overrides or {})
        selection.decide()
        if not selection.outfit_rejections.kept.any():
            raise PolyprepError(f"{draft.path}: the filter keeps no outfit; loosen --keep or --min-items")
        for name, table in selection.tables().items():
            write_table(stage, name, table, dataset.splits)
        summary = selection.summary()
        if unknown := summary["unknown_categories"]:
            log.warning("Kept %d items of unknown categories: %s", sum(unknown.values()), some_of(list(unknown), 20))
        return summary

    draft.step(
        "filter",
        make,
        version=f"{VERSION}.{fingerprint(BUILT_IN.read_text().split())}",
        # The manifest holds the user's table itself, so that the step can be redone without the file.
        settings=settings.model_copy(update={"taxonomy": overrides}).plain(),
        needs=draft.fingerprints("convert", *["display"] * bool(settings.display_type)),
        outputs=["kept_outfits", "kept_items", "rejects"],
    )
