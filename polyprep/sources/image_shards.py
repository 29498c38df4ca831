"""The one pass over the images: each is read, hashed, decoded and counted, and its bytes go into a shard."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polyprep.dataset.tables import HISTOGRAMS, HISTOGRAMS_OPTIONS, IMAGE_FACTS, IMAGES, IMAGES_OPTIONS, shard_name
from polyprep.images.decoder import BadImage, decode, read_image
from polyprep.images.statistics import LEVELS
from polyprep.store.files import MAX_IMAGE_BYTES, Member
from polyprep.store.parquet import from_parquet, to_parquet
from polyprep.store.settings import Workers, fingerprint
from polyprep.store.stage import Stage, Writer

SHARD_ITEMS = 512
SHARD_BYTES = 64 << 20


class Shard(NamedTuple):
    """The items of one image file of the dataset, and where their photos are."""

    split: str
    number: int
    labels: dict[str, list[Any]]
    members: list[Member | None]

    @property
    def size(self) -> int:
        return len(self.members)

    @property
    def key(self) -> str:
        files = [member and (member.name, member.stamp) for member in self.members]
        return fingerprint(self.split, self.number, self.labels, files)


def _plan(items: pa.Table, members: list[Member | None]) -> Iterator[Shard]:
    """Cut each split into shards by count and size alone, so that workers have no say in the bytes."""
    labels, splits = items.select(IMAGES.names[:-1]), items["split"].to_pylist()
    start = size = number = 0
    for end, (split, member) in enumerate(zip(splits, members, strict=True), 1):
        size += min(member.size, MAX_IMAGE_BYTES) if member else 0
        split_ends = end == len(splits) or splits[end] != split
        if split_ends or end - start == SHARD_ITEMS or size >= SHARD_BYTES:
            yield Shard(split, number, labels.slice(start, end - start).to_pydict(), members[start:end])
            start, size, number = end, 0, 0 if split_ends else number + 1


def _inspect(member: Member | None, histogram: np.ndarray) -> tuple[dict[str, Any], bytes | None]:
    """The facts about an image, and its bytes if it is usable. Its pixel counts go into `histogram` (768,)."""
    if member is None:
        return {"image_error": "missing"}, None
    facts: dict[str, Any] = {}
    try:
        data = read_image(member)
        facts["image_sha256"] = hashlib.sha256(data).hexdigest()
        image, facts["image_mode"], facts["plain_jpeg"] = decode(data)
    except BadImage as reason:
        return facts | {"image_error": str(reason)}, None
    histogram[:] = image.histogram()
    return facts | {"width": image.width, "height": image.height}, data


def _image_cell(data: bytes | None, member: Member | None, set_id: int, index: int) -> dict[str, Any] | None:
    """An image as Hugging Face `datasets` stores one."""
    if data is None or member is None:
        return None
    return {"bytes": data, "path": f"{set_id}_{index}{os.path.splitext(member.basename)[1]}"}


def _convert_shard(writer: Writer, shard: Shard) -> None:
    counts = np.zeros((len(shard.members), 768), np.int32)
    facts, contents = zip(*map(_inspect, shard.members, counts), strict=True)
    cells = list(map(_image_cell, contents, shard.members, shard.labels["set_id"], shard.labels["index"]))
    images = pa.table(shard.labels | {"image": cells}, IMAGES)
    writer.write(shard_name("images", shard.split, shard.number), to_parquet(images, **IMAGES_OPTIONS))

    columns = shard.labels | {name: [fact.get(name) for fact in facts] for name in IMAGE_FACTS.names}
    for moment, weights in (("sum", LEVELS), ("squares", LEVELS**2)):
        totals = counts.reshape(-1, 3, 256) @ weights  # (items, channels)
        columns |= {f"{moment}_{channel}": values for channel, values in zip("rgb", totals.T, strict=True)}
    columns["histogram"] = pa.FixedSizeListArray.from_arrays(counts.ravel(), 768)
    histograms = pa.table(columns, HISTOGRAMS)
    writer.write(shard_name("histograms", shard.split, shard.number), to_parquet(histograms, **HISTOGRAMS_OPTIONS))


def convert_images(
    stage: Stage, items: pa.Table, members: list[Member | None], workers: Workers
) -> tuple[pa.Table, list[int]]:
    """Write the shards. Return the facts about each item's image, and the rows in each shard."""
    shards = list(_plan(items, members))
    stage.run_shards(_convert_shard, {shard.key: shard for shard in shards}, workers, "Converting images")
    files = [stage.root / shard_name("histograms", shard.split, shard.number) for shard in shards]
    facts = pa.concat_tables(from_parquet(file.read_bytes(), IMAGE_FACTS.names) for file in files)
    return facts, [len(shard.members) for shard in shards]
