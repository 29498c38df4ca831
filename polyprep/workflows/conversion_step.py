"""The step that every dataset begins with: read a source, convert its photos, split it and write the tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polyprep.curate.splitting import assign_splits
from polyprep.dataset.converted import (
    BENCHMARKS,
    CONVERTED_TABLES,
    ConvertedTables,
    count_values,
    listed_items,
    renumbered,
    write_converted,
)
from polyprep.dataset.photo_shards import PHOTO_TABLES
from polyprep.dataset.reading import Dataset
from polyprep.dataset.source import Origin, Source
from polyprep.dataset.tables import OWN_PHOTO, with_nulls
from polyprep.images.decoder import DECODER_VERSION
from polyprep.sources.catalogue_files import table_stamps
from polyprep.sources.conversion import read_labels
from polyprep.sources.labels import LabelFiles
from polyprep.sources.layouts import Matched, passed_over
from polyprep.sources.photo_pass import convert_photos
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError
from polyprep.store.files import FileTree
from polyprep.store.folder import STAGED
from polyprep.store.settings import PathLike, Workers, fingerprint
from polyprep.store.stage import Stage
from polyprep.workflows.settings import ConversionSettings

VERSION = f"2.{DECODER_VERSION}"
PATH_SETTINGS = ("images", "products", "outfits")  # they belong to this machine, so the origin note has them


def _stored_form(settings: ConversionSettings) -> dict[str, Any]:
    return {name: value for name, value in settings.plain().items() if name not in PATH_SETTINGS}


def _write_tables(
    stage: Stage, tables: ConvertedTables, source: Source, settings: ConversionSettings
) -> dict[str, Any]:
    assignment = assign_splits(tables, settings.splitting)
    return write_converted(stage, tables, assignment, source).model_dump()


def _photos_step(draft: Draft, matched: Matched, stamp: str, workers: Workers) -> pa.Table:
    """Stage the photo tables, and return OWN_PHOTO for each owner."""
    draft.drop("photos")  # so that it runs; it still reuses each shard that is unchanged
    own_photos = with_nulls({"photo": pa.nulls(len(matched.members), pa.int32())}, OWN_PHOTO)

    def make(stage: Stage) -> dict[str, Any]:
        nonlocal own_photos
        own_photos = convert_photos(stage, matched, workers)
        return {}

    if matched.layouts:
        draft.step("photos", make, version=VERSION, settings={}, needs={}, outputs=PHOTO_TABLES, stamp=stamp)
    return own_photos


def _loses_images(dataset: Dataset, matched: Matched, settings: ConversionSettings) -> bool:
    """Whether the stored images would go only because nobody said where they came from."""
    if settings.images or settings.no_images or "convert" not in dataset.folder.steps or not dataset.has_images:
        return False
    came_from_raw = dataset.origin.raw is not None and dataset.origin.images is None
    if came_from_raw:  # then a file that has gone was removed on purpose, unless all have
        return not matched.layouts
    return sum(matched.layouts.values()) < sum(dataset.source.image_layouts.values())


def _require_stored_conversion(dataset: Dataset, files: LabelFiles, settings: ConversionSettings) -> None:
    steps = [step for name, step in dataset.folder.steps.items() if name in ("convert", "photos")]
    stored = dataset.step("convert")
    same_labels = files.hashes == {name: sha256 for name, sha256 in stored.inputs.items() if name != "images"}
    same_columns = settings.column == stored.settings.get("column", {})
    is_whole = all((dataset.path / name).exists() for step in steps for name in step.files)
    if not (same_labels and same_columns and is_whole):
        raise PolyprepError(
            f"{files.path}: lacks the images that {dataset.path} stores, and converting it again would drop them; "
            "name them with --images, or pass --no-images to drop them"
        )


def _note_no_images(tree: FileTree, matched: Matched) -> None:
    others = passed_over(tree)
    remark = f" It passed over {others}." if others else ""
    if causes := set(matched.reasons.values()) - {"missing"}:
        remark += f" The image column has {'; '.join(sorted(causes))}."
    log.warning("Found no images in %s, so the dataset has none.%s Name them with --images.", tree.path, remark)


def _allow_no_outfits(dataset: Dataset, files: LabelFiles) -> None:
    lacks = f"{files.path}: has no outfits.* table"
    if "convert" in dataset.folder.steps and dataset.splits:
        raise PolyprepError(f"{lacks}, and {dataset.path} would lose its outfits; name one with --outfits")
    log.warning("%s, so the dataset only offers products to `complete`. To train, name one with --outfits.", lacks)


def _named_tables(raw: Path, settings: ConversionSettings) -> dict[str, Path]:
    """One within `raw` is noted relative to it, so that a later build from another folder reads that folder's."""
    named = {"products": settings.products, "outfits": settings.outfits}
    places = {table: path.resolve() if path.exists() else raw / path for table, path in named.items() if path}
    return {table: path.relative_to(raw) if path.is_relative_to(raw) else path for table, path in places.items()}


def convert_step(draft: Draft, raw: PathLike, settings: ConversionSettings, workers: Workers) -> Origin:
    """Stage the conversion, and return where its labels and images lie."""
    dataset = Dataset(draft)
    raw_path = Path(raw).resolve()
    labels = FileTree(raw, draft.path / STAGED / "archives")
    pictures = FileTree(settings.images, labels.work) if settings.images else labels
    origin = dataset.origin.model_copy(update={"raw": raw_path, "tables": _named_tables(raw_path, settings)})
    converted = origin.model_copy(update={"images": settings.images and settings.images.resolve()})
    stamp = fingerprint(labels.stamp, pictures.stamp, *table_stamps(settings))
    has_its_photos = "photos" not in draft.steps or draft.is_current("photos", VERSION, {}, {})
    if has_its_photos and draft.is_current("convert", VERSION, _stored_form(settings), {}, stamp):
        return converted

    files = LabelFiles(labels)
    labelled = read_labels(files, settings)
    if not labelled.has_outfits:
        _allow_no_outfits(dataset, files)
    matched = Matched([None] * labelled.owners, {}, {})
    if not settings.no_images:
        matched = labelled.match_images(pictures, required=settings.images is not None)
    if _loses_images(dataset, matched, settings):
        _require_stored_conversion(dataset, files, settings)
        log.info("%s lacks the images, so those that are stored stay as they are", raw)
        resplit_step(draft, settings)
        return origin if origin.images else dataset.origin
    if not (matched.layouts or settings.no_images):
        _note_no_images(pictures, matched)
    own_photos = _photos_step(draft, matched, stamp, workers)

    def make(stage: Stage) -> dict[str, Any]:
        stage.inputs = dict(sorted(files.hashes.items()))
        if matched.layouts:
            stage.inputs["images"] = fingerprint(own_photos["image_sha256"].to_pylist())
        images = {"image_layouts": matched.layouts, "image_errors": count_values(own_photos["image_error"])}
        return _write_tables(stage, labelled.converted(own_photos), labelled.source.model_copy(update=images), settings)

    stored = _stored_form(settings)
    draft.step("convert", make, version=VERSION, settings=stored, needs={}, outputs=CONVERTED_TABLES, stamp=stamp)
    return converted


def _stored_tables(dataset: Dataset) -> ConvertedTables:
    """They are put back in the source's order, so that a split does not depend on those before it."""
    outfits = dataset.table("outfits")
    items = dataset.table("items")
    source_order = np.argsort(outfits["source_order"])
    item_order = listed_items(outfits, items).take(source_order).rows
    categories = dataset.table("categories").to_pydict()
    benchmarks = [name for name in BENCHMARKS if dataset.folder.files(f"benchmark_{name}")]
    return ConvertedTables(
        outfits=outfits.take(source_order),
        items=items.take(item_order),
        products=dataset.table("products"),
        category_names=dict(zip(categories["category_id"], categories["name"], strict=True)),
        benchmarks={name: renumbered(dataset.table(f"benchmark_{name}"), item_order) for name in benchmarks},
    )


def resplit_step(draft: Draft, settings: ConversionSettings) -> None:
    """Stage what converting with these split settings would give, from the stored tables alone."""
    dataset = Dataset(draft)
    old = dataset.step("convert")
    stored = _stored_form(settings.model_copy(update={name: old.settings[name] for name in ("no_images", "variant")}))

    def make(stage: Stage) -> dict[str, Any]:
        stage.inputs = old.inputs
        return _write_tables(stage, _stored_tables(dataset), dataset.source, settings)

    stamp = draft.stamp_of("convert")
    draft.step("convert", make, version=old.version, settings=stored, needs={}, outputs=CONVERTED_TABLES, stamp=stamp)
