"""From a raw dump to Parquet, losing nothing."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.sources import benchmarks, maryland, polyvore_outfits
from polyprep.sources.image_shards import convert_images
from polyprep.sources.labels import Dump, LabelFiles, Reader
from polyprep.sources.layouts import Matched, match_images
from polyprep.sources.settings import ConvertSettings
from polyprep.store.draft import STAGED, Draft
from polyprep.store.errors import PolyprepError
from polyprep.store.files import FileTree
from polyprep.store.settings import PathLike, Workers, fingerprint
from polyprep.store.stage import Stage
from polyprep.store.tables import CATEGORIES, IMAGE_FACTS, ITEMS, write_table

READERS: list[Reader] = [maryland.read, polyvore_outfits.read]
TABLES = ["outfits", "items", "categories", "images", "histograms", "benchmark_compatibility", "benchmark_blanks"]


def refuse_overlap(output: PathLike, *inputs: PathLike | None) -> None:
    target = Path(output).resolve()
    for given in filter(None, inputs):
        source = Path(given).resolve()
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise PolyprepError(f"{output}: overlaps the input {given}, which is never written to; name another folder")


def read_dump(files: LabelFiles, variant: str | None) -> Dump:
    for reader in READERS:
        if dump := reader(files, variant):
            if not len(dump.items):
                raise PolyprepError(f"{files.path}: its label files list no items")
            _refuse_repeats(files, dump)
            return dump
    raise PolyprepError(
        f"{files.path}: holds neither the Maryland dump's <split>_no_dup.json nor Polyvore Outfits' "
        "<variant>/<split>.json; name the folder or archive that does"
    )


def _first_repeat(table: pa.Table, keys: np.ndarray) -> list[dict[str, Any]]:
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    return table.take(order[repeats[0] : repeats[0] + 2]).to_pylist() if len(repeats) else []


def _refuse_repeats(files: LabelFiles, dump: Dump) -> None:
    items = dump.items
    if pair := _first_repeat(dump.outfits, np.asarray(dump.outfits["set_id"])):
        cause = f"set id {pair[0]['set_id']} appears twice, first in {dump.split_files[pair[0]['split']].name}"
    elif pair := _first_repeat(items, np.asarray(items["set_id"]) * 1000 + np.asarray(items["index"])):
        cause = f"set {pair[0]['set_id']} has two items with index {pair[0]['index']}"
    elif dump.source == "maryland" and (pair := _first_repeat(items, np.asarray(items["item_id"]))):
        both = " and ".join(f"item {item['index']} of set {item['set_id']}" for item in pair)
        cause = f"{both} collide on item id {pair[0]['item_id']}"
    else:
        return
    raise files.error(dump.split_files[pair[1]["split"]], f"{cause}; remove or renumber one")


def _counts(column: pa.ChunkedArray) -> dict[str, int]:
    return {entry["values"]: entry["counts"] for entry in pc.value_counts(column.drop_null()).to_pylist()}


def _item_table(dump: Dump, matched: Matched, facts: pa.Table) -> pa.Table:
    def tagged(tag: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(tag, values.cast(pa.string()), ":")

    product = pc.coalesce(
        tagged("tid", dump.tids), tagged("sha256", facts["image_sha256"]), tagged("item", dump.items["item_id"])
    )
    # The last two parts name the file, and are the same however deep the dump lies.
    names = [member and os.fsencode("/".join(member.name.split("/")[-2:])) for member in matched.members]
    files = pa.array([name and name.decode(errors="replace") for name in names], pa.string())
    return pa.table([np.arange(len(facts), dtype=np.int32), *dump.items.columns, product, files, *facts.columns], ITEMS)


def _convert(stage: Stage, raw: FileTree, pictures: FileTree, settings: ConvertSettings, workers: Workers) -> Any:
    files = LabelFiles(raw)
    dump = read_dump(files, settings.variant)
    originals = {"compatibility": benchmarks.compatibility(files, dump), "blanks": benchmarks.blanks(files, dump)}
    size = len(dump.items)
    matched = Matched([None] * size, {})
    if not settings.no_images:
        matched = match_images(dump, pictures, required=settings.images is not None)

    facts, shard_rows = pa.table([pa.nulls(size, kind) for kind in IMAGE_FACTS.types], IMAGE_FACTS), list[int]()
    stage.inputs = dict(sorted(files.hashes.items()))
    if matched.layouts:
        facts, shard_rows = convert_images(stage, dump.items, matched.members, workers)
        stage.inputs["images"] = fingerprint(facts["image_sha256"].to_pylist())

    outfit_counts = _counts(dump.outfits["split"])
    splits = list(outfit_counts)
    write_table(stage, "outfits", dump.outfits, splits)
    write_table(stage, "items", _item_table(dump, matched, facts), splits)
    names = dump.category_names
    write_table(stage, "categories", pa.table([list(names), list(names.values())], CATEGORIES))
    for name, table in originals.items():
        if len(table):
            write_table(stage, f"benchmark_{name}", table)
    return {
        "source": dump.source,
        "variant": dump.variant,
        "max_items": dump.max_items,
        "has_likes": dump.outfits["likes"].null_count < len(dump.outfits),
        "outfits": outfit_counts,
        "items": dict.fromkeys(splits, 0) | _counts(dump.items["split"]),
        "image_layouts": matched.layouts,
        "images": size - facts["width"].null_count,
        "image_errors": _counts(facts["image_error"]),
        "benchmarks": {name: _counts(table["split"]) for name, table in originals.items() if len(table)},
        "shard_rows": shard_rows,
    }


def convert_step(draft: Draft, raw: PathLike, settings: ConvertSettings, workers: Workers) -> None:
    labels = FileTree(raw, draft.path / STAGED / "archives")
    pictures = FileTree(settings.images, labels.work) if settings.images else labels
    draft.step(
        "convert",
        lambda stage: _convert(stage, labels, pictures, settings, workers),
        settings=settings.model_dump(exclude={"images"}),
        needs={},
        outputs=TABLES,
        stamp=fingerprint(labels.stamp, pictures.stamp),
    )
