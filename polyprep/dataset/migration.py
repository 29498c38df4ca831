"""Opening a dataset of an earlier format. This is the only code that knows format 1.

That format stored a photo for each item, in `images` and `histograms`, had no products, and cached features as Parquet.
Every step keeps its fingerprint through the upgrade, so runs still know their dataset.
"""

import errno
import hashlib
import os
import re
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml

from polyprep.dataset.converted import BENCHMARKS, CONVERTED_TABLES, ConvertedTables, write_converted
from polyprep.dataset.photo_shards import PHOTO_TABLES, plan_shards, write_photo_facts, write_shard
from polyprep.dataset.source import Source
from polyprep.dataset.tables import HISTOGRAM_SIZE, IMAGE_FACTS, unsplit_config
from polyprep.store.console import log, progress
from polyprep.store.disk import file_size
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import JOURNAL, STAGED, Folder, Step
from polyprep.store.parquet import from_parquet
from polyprep.store.settings import PathLike
from polyprep.store.stage import Stage
from polyprep.store.vectors import vector_file

UPGRADE_STAGE = f"{STAGED}/upgrade"


def _read(old: Folder, table: str, columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables(from_parquet(file.read(), columns) for file in old.files(table))


def _rewritten(step: Step, stage: Stage, outputs: list[str], **changes: object) -> Step:
    written = [output for output in outputs if (stage.root / output).exists()]
    return step.model_copy(update={"outputs": written, "files": stage.records(), **changes})


def _write_photos(stage: Stage, old: Folder, items: pa.Table) -> pa.Array:
    """Return the row of each item's photo."""
    shard_rows = old.steps["convert"].summary["shard_rows"]
    shard_of_item = np.repeat(np.arange(len(shard_rows)), shard_rows)
    shard_starts = np.cumsum(shard_rows) - shard_rows
    image_files = old.files("images")
    histogram_files = old.files("histograms")

    @lru_cache(maxsize=1)
    def old_shard(number: int) -> tuple[list[bytes], np.ndarray]:
        cells = from_parquet(image_files[number].read(), ["image"])[0].to_pylist()
        counts = from_parquet(histogram_files[number].read(), ["histogram"])[0].combine_chunks().flatten()
        return [cell["bytes"] if cell else b"" for cell in cells], np.asarray(counts).reshape(-1, HISTOGRAM_SIZE)

    def old_photo(item: int) -> tuple[bytes, np.ndarray]:
        photos, histograms = old_shard(shard_of_item[item])
        position = item - shard_starts[shard_of_item[item]]
        return photos[position], histograms[position]

    mean_sizes = np.array([file_size(file.path) or 0 for file in image_files]) // shard_rows
    plan = plan_shards(items["image_sha256"].to_pylist(), mean_sizes[shard_of_item].tolist())
    for part, owners in enumerate(progress(plan.shards, "Upgrading photos", len(plan.shards))):
        photos, histograms = zip(*map(old_photo, owners), strict=True)
        facts = items.select(IMAGE_FACTS.names).take(owners).to_pydict() | {"backdrop": [None] * len(owners)}
        write_shard(stage, part, list(photos), facts, np.stack(histograms))
    write_photo_facts(stage, len(plan.shards))
    return plan.numbers


def _upgraded_card(text: str, has_photos: bool) -> str:
    """The card or the Croissant record with the new tables in it. Whatever a user wrote there stays."""
    new_tables = ["products", "photos"] if has_photos else ["products"]
    new_configs = [unsplit_config(table) for table in new_tables if f"config_name: {table}" not in text]
    if new_configs:
        listed = yaml.safe_dump(new_configs, sort_keys=False)
        text = re.sub(r"^configs:\r?\n(?=- )", lambda heading: heading[0] + listed, text, count=1, flags=re.MULTILINE)
    text = re.sub(r"\bimages(/(train|valid|test)/\*\.parquet)", r"items\1", text)
    text = text.replace("| items | `images` |", "| items | `items` |")
    return text.replace('"images/*/*.parquet"', '"photos/*.parquet"').replace('"images-files"', '"photos-files"')


def _stage_card(draft: Draft, old: Folder, stage: Stage, has_photos: bool) -> None:
    card = old.steps["card"]
    for name in card.outputs:
        if (old.path / name).is_file():
            text = (old.path / name).read_bytes().decode(errors="surrogateescape")
            stage.write(name, _upgraded_card(text, has_photos).encode(errors="surrogateescape"))
    draft.adopt("card", _rewritten(card, stage, card.outputs), stage.root, editable=True)


def _stage_features(draft: Draft, old: Folder, stage: Stage) -> None:
    for chunk in sorted(old.path.glob("features/*/[!.]*.parquet")):
        data = chunk.read_bytes()
        if hashlib.sha256(data).hexdigest() != chunk.stem:  # damaged, or not polyprep's
            continue
        table = from_parquet(data)
        vectors = np.asarray(table["features"].combine_chunks().flatten()).reshape(len(table), -1)
        name, content = vector_file(table["key"].to_pylist(), vectors)
        folder = f"features/{chunk.parent.name}"
        stage.write(f"{folder}/{name}", content)
        draft.cache_changes[f"{folder}/{name}"] = stage.root / folder / name
        draft.cache_changes[f"{folder}/{chunk.name}"] = None


def stage_upgrade(draft: Draft, old: Folder) -> None:
    """Stage the steps whose files differ in the current format. `old` may be the draft's own folder."""
    log.info("Upgrading %s to the current format, once", old.path)
    root = draft.path / UPGRADE_STAGE
    new_stage = partial(Stage, committed=draft.path, step="upgrade", version="")
    convert = old.steps["convert"]
    items = _read(old, "items")

    photos_stage = new_stage(root / "photos")
    has_photos = bool(old.files("images"))
    numbers = _write_photos(photos_stage, old, items) if has_photos else pa.nulls(len(items), pa.int32())

    categories = _read(old, "categories").to_pydict()
    tables = ConvertedTables.of_uses(
        outfits=_read(old, "outfits"),
        items=items.append_column("photo", numbers),
        category_names=dict(zip(categories["category_id"], categories["name"], strict=True)),
        benchmarks={name: _read(old, f"benchmark_{name}") for name in BENCHMARKS if old.files(f"benchmark_{name}")},
    )
    stage = new_stage(root / "convert")
    source = write_converted(stage, tables, tables.own_splits(), Source.model_validate(convert.summary))
    _stage_features(draft, old, new_stage(root / "features"))

    if "card" in old.steps:
        _stage_card(draft, old, new_stage(root / "card"), has_photos)
    draft.adopt("convert", _rewritten(convert, stage, CONVERTED_TABLES, summary=source.model_dump()), stage.root)
    if has_photos:
        photos = _rewritten(convert, photos_stage, PHOTO_TABLES, settings={}, inputs={}, summary={})
        draft.adopt("photos", photos, photos_stage.root)


def upgrade_draft(draft: Draft) -> None:
    """Bring a locked dataset to the current format, in a commit of its own."""
    if draft.needs_upgrade:
        stage_upgrade(draft, Folder(draft.path))
        draft.commit(keep_report=True)


def _upgrade_in_place(path: Path) -> None:
    read_only = PolyprepError(
        f"{path}: has an earlier format, and cannot be written here; run `polyprep upgrade {path} DEST`, and use DEST"
    )
    if not os.access(path, os.W_OK):
        raise read_only
    try:
        with edit(path, "dataset", wait=True) as draft:  # several readers may come at once
            upgrade_draft(draft)
    except OSError as error:
        raise read_only if error.errno in (errno.EACCES, errno.EROFS) else error from None


def open_folder(path: PathLike, kind: str | None = None) -> Folder:
    """Any folder of polyprep's, in the current format."""
    # A reader may have begun an upgrade that was cut short, so a reader must be able to finish it.
    if file_size(Path(path, JOURNAL)) and Path(path, UPGRADE_STAGE).exists():
        _upgrade_in_place(Path(path))
    folder = Folder(path, kind)
    if not folder.needs_upgrade:
        return folder
    _upgrade_in_place(Path(path))
    return Folder(path, kind)
