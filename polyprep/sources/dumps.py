"""Choosing the reader for a download of Polyvore data, and checking what it read."""

from typing import Any

import numpy as np
import pyarrow as pa

from polyprep.sources import marqo, maryland, polyvore_outfits
from polyprep.sources.labels import Dump, LabelFiles
from polyprep.store.errors import PolyprepError, some_of

READERS = {"the Maryland dump": maryland, "Polyvore Outfits": polyvore_outfits}


def holds_dump(files: LabelFiles) -> bool:
    return any(reader.outfit_files(files) for reader in READERS.values())


def _nothing_to_read(files: LabelFiles) -> PolyprepError:
    seen = [f"{member.name} ({kind})" if kind else member.name for member, kind in files.kinds.items()]
    seen += files.tree.other_names
    if images := sum(member.is_image for member in files.tree.members):
        seen.insert(0, f"{images:,} images")
    return PolyprepError(
        f"{files.path}: holds neither the Maryland dump's <split>_no_dup.json, nor Polyvore Outfits' "
        "<variant>/<split>.json, nor a catalogue's products.* and outfits.*; name the folder or archive that does, or "
        f"a catalogue's tables with --products and --outfits. It holds {some_of(seen, 12) or 'nothing'}"
    )


def _read_any(files: LabelFiles, variant: str | None) -> Dump:
    present = {name: found[0] for name, reader in READERS.items() if (found := reader.outfit_files(files))}
    if variant and "Polyvore Outfits" in present:  # only that one has variants
        return polyvore_outfits.read(files, variant)
    if len(present) > 1:
        both = " and ".join(f"{name} ({member.name})" for name, member in present.items())
        raise PolyprepError(
            f"{files.path}: holds both {both}; name the folder of one, or give --variant for the latter"
        )
    if present:
        return READERS[next(iter(present))].read(files, variant)
    if marqo.outfit_files(files):  # beside label files, it is only their photos
        return marqo.read(files, variant)
    raise _nothing_to_read(files)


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


def read_dump(files: LabelFiles, variant: str | None) -> Dump:
    dump = _read_any(files, variant)
    if not len(dump.items):
        raise PolyprepError(f"{files.path}: its label files list no items")
    _refuse_repeats(files, dump)
    return dump
