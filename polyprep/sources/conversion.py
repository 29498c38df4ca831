"""From a raw dump to Parquet, losing nothing."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.reading import Dataset
from polyprep.dataset.source import Origin, Source
from polyprep.dataset.tables import CATEGORIES, IMAGE_FACTS, ITEMS, write_table
from polyprep.images.decoder import DECODER_VERSION
from polyprep.sources import benchmarks, maryland, polyvore_outfits
from polyprep.sources.image_shards import convert_images
from polyprep.sources.labels import Dump, LabelFiles, Reader
from polyprep.sources.layouts import Matched, match_images
from polyprep.sources.settings import ConvertSettings
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError
from polyprep.store.files import FileTree
from polyprep.store.folder import STAGED
from polyprep.store.settings import PathLike, Workers, fingerprint
from polyprep.store.stage import Stage

VERSION = f"1.{DECODER_VERSION}"
READERS: list[Reader] = [maryland.read, polyvore_outfits.read]
TABLES = ["outfits", "items", "categories", "images", "histograms", "benchmark_compatibility", "benchmark_blanks"]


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


def _convert(
    stage: Stage, files: LabelFiles, dump: Dump, originals: dict[str, pa.Table], matched: Matched, workers: Workers
) -> dict[str, Any]:
    size = len(dump.items)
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
    source = Source(
        name=dump.source,
        variant=dump.variant,
        max_items=dump.max_items,
        has_likes=dump.outfits["likes"].null_count < len(dump.outfits),
        outfits=outfit_counts,
        items=dict.fromkeys(splits, 0) | _counts(dump.items["split"]),
        image_layouts=matched.layouts,
        images=size - facts["width"].null_count,
        image_errors=_counts(facts["image_error"]),
        benchmarks={name: _counts(table["split"]) for name, table in originals.items() if len(table)},
        shard_rows=shard_rows,
    )
    return source.model_dump()


def _loses_images(dataset: Dataset, matched: Matched, settings: ConvertSettings) -> bool:
    """Whether the stored images would go only because nobody said where they came from."""
    if settings.images or settings.no_images or "convert" not in dataset.folder.steps or not dataset.has_images:
        return False
    came_from_raw = dataset.origin.raw is not None and dataset.origin.images is None
    if came_from_raw:  # then a file that has gone was removed on purpose, unless all have
        return not matched.layouts
    lacking = sum(member is None for member in matched.members)
    return not matched.layouts or lacking > dataset.source.image_errors.get("missing", 0)


def convert_step(draft: Draft, raw: PathLike, settings: ConvertSettings, workers: Workers) -> Origin:
    """Stage the conversion, and return where its labels and images lie."""
    dataset = Dataset(draft)
    labels = FileTree(raw, draft.path / STAGED / "archives")
    pictures = FileTree(settings.images, labels.work) if settings.images else labels
    origin = dataset.origin.model_copy(update={"raw": Path(raw).resolve()})
    converted = origin.model_copy(update={"images": settings.images and settings.images.resolve()})
    stored_settings, stamp = settings.model_dump(exclude={"images"}), fingerprint(labels.stamp, pictures.stamp)
    if draft.is_current("convert", VERSION, stored_settings, {}, stamp):
        return converted

    files = LabelFiles(labels)
    dump = read_dump(files, settings.variant)
    originals = {"compatibility": benchmarks.compatibility(files, dump), "blanks": benchmarks.blanks(files, dump)}
    matched = Matched([None] * len(dump.items), {})
    if not settings.no_images:
        matched = match_images(dump, pictures, required=settings.images is not None)
    if _loses_images(dataset, matched, settings):
        _require_stored_conversion(dataset, files)
        log.info("%s lacks the images, so those that are stored stay as they are", raw)
        return origin if origin.images else dataset.origin
    draft.step(
        "convert",
        lambda stage: _convert(stage, files, dump, originals, matched, workers),
        version=VERSION,
        settings=stored_settings,
        needs={},
        outputs=TABLES,
        stamp=stamp,
    )
    return converted


def _require_stored_conversion(dataset: Dataset, files: LabelFiles) -> None:
    step = dataset.step("convert")
    same_labels = files.hashes == {name: sha256 for name, sha256 in step.inputs.items() if name != "images"}
    if not (same_labels and all((dataset.path / name).exists() for name in step.files)):
        raise PolyprepError(
            f"{files.path}: lacks the images that {dataset.path} stores, and converting it again would drop them; "
            "name them with --images, or pass --no-images to drop them"
        )
