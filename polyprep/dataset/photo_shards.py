"""Writing the photo tables: each distinct photo once, in such a way that it can be read alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polyprep.dataset.tables import HISTOGRAM_SIZE, PHOTO_FACTS, PHOTO_HISTOGRAMS, PHOTOS, shard_name, write_table
from polyprep.store.parquet import from_parquet, to_parquet
from polyprep.store.stage import Writer

PHOTO_TABLES = ["photos", "photo_histograms", "photo_facts"]
SHARD_OWNERS = 512
SHARD_BYTES = 64 << 20
# Photos are compressed already. Stored plainly, each is one run of the file's bytes.
PHOTOS_OPTIONS = {"compression": "none", "use_dictionary": False, "write_statistics": False, "row_group_size": 64}
HISTOGRAMS_OPTIONS = {"use_dictionary": False, "column_encoding": {"histogram.list.element": "BYTE_STREAM_SPLIT"}}


class PhotoPlan(NamedTuple):
    """Where the photos of some owners go. An owner is an item or, in a catalogue, a product."""

    numbers: pa.Array  # (owners,): each one's row in the photo tables, or null
    shards: list[list[int]]  # for each shard, the first owner of each of its photos


def plan_shards(hashes: Sequence[str | None], sizes: Sequence[int]) -> PhotoPlan:
    """Shards are cut by owners and not by photos, so that one new photo does not move all those after it."""
    numbers: dict[str, int] = {}
    shards: list[list[int]] = [[]]
    owners_seen = bytes_taken = 0
    for owner, (sha256, size) in enumerate(zip(hashes, sizes, strict=True)):
        if sha256 and sha256 not in numbers:
            numbers[sha256] = len(numbers)
            shards[-1].append(owner)
            bytes_taken += size
        owners_seen += 1
        if owners_seen == SHARD_OWNERS or bytes_taken >= SHARD_BYTES:
            shards.append([])
            owners_seen = bytes_taken = 0
    rows = pa.array([numbers[sha256] if sha256 else None for sha256 in hashes], pa.int32())
    return PhotoPlan(rows, list(filter(None, shards)))


def _offsets(file: bytes, photos: Sequence[bytes]) -> list[int]:
    """Where each photo begins. Searching for all its bytes at once would be far slower."""
    offsets, position = [], 0
    for photo in photos:
        while not file.startswith(photo, position):
            position = file.index(photo[:16], position + 1)
        offsets.append(position)
        position += len(photo)
    return offsets


def write_shard(writer: Writer, part: int, photos: list[bytes], facts: dict[str, Any], histograms: np.ndarray) -> None:
    """`facts` has the image facts and `backdrop`, and `histograms` is (photos, 768). An unusable photo is empty."""
    cells = [{"bytes": photo, "path": None} if photo else None for photo in photos]
    file = bytes(to_parquet(pa.table([facts["image_sha256"], cells], PHOTOS), **PHOTOS_OPTIONS))
    writer.write(shard_name("photos", number=part), file)

    places = {"part": [part] * len(photos), "offset": _offsets(file, photos), "bytes": list(map(len, photos))}
    counts = pa.FixedSizeListArray.from_arrays(histograms.ravel(), HISTOGRAM_SIZE)
    table = pa.table(facts | places | {"histogram": counts}, PHOTO_HISTOGRAMS)
    writer.write(shard_name("photo_histograms", number=part), to_parquet(table, **HISTOGRAMS_OPTIONS))


def write_photo_facts(writer: Writer, parts: int) -> pa.Table:
    """Gather the facts of all the shards into one small table."""
    files = [writer.root / shard_name("photo_histograms", number=part) for part in range(parts)]
    by_part = [from_parquet(file.read_bytes(), PHOTO_FACTS.names) for file in files]
    facts = pa.concat_tables([PHOTO_FACTS.empty_table(), *by_part])
    write_table(writer, "photo_facts", facts)
    return facts
