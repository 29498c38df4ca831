"""From image files to the photo tables. Every file is hashed, and each distinct photo is then decoded once."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.photo_shards import plan_shards, write_photo_facts, write_shard
from polyprep.dataset.tables import HISTOGRAM_SIZE, IMAGE_FACTS, OWN_PHOTO
from polyprep.images.colour import backdrop_colour
from polyprep.images.decoder import BadImage, decode, read_image
from polyprep.images.statistics import LEVELS
from polyprep.sources.layouts import Matched
from polyprep.store.errors import PolyprepError
from polyprep.store.members import Member
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers, fingerprint
from polyprep.store.stage import Stage, Writer

FILES_PER_TASK = 256
DECODED_FACTS = ("image_error", "image_mode", "width", "height", "plain_jpeg", "backdrop")


class Hashed(NamedTuple):
    """A file's hash, or why it cannot be read."""

    sha256: str | None
    error: str | None = None


class Shard(NamedTuple):
    """The photos of one file of the photos table."""

    part: int
    members: list[Member]
    hashes: list[str | None]

    @property
    def size(self) -> int:
        return len(self.members)


def _hash_file(member: Member) -> Hashed:
    try:
        data = read_image(member)
    except BadImage as reason:
        return Hashed(None, str(reason))
    return Hashed(member.sha256 or hashlib.sha256(data).hexdigest())


def _hash_files(members: list[Member]) -> list[Hashed]:
    return list(map(_hash_file, members))


def _hash_each(matched: Matched, workers: Workers) -> list[Hashed]:
    distinct = [member for member in dict.fromkeys(matched.members) if member]
    by_task = parallel_map(_hash_files, in_tasks(distinct, FILES_PER_TASK), workers, "Hashing images", len(distinct))
    hashes = dict(zip(distinct, (hashed for task in by_task for hashed in task), strict=True))
    return [
        hashes[member] if member else Hashed(None, matched.reasons.get(owner, "missing"))
        for owner, member in enumerate(matched.members)
    ]


def _inspect(member: Member, sha256: str | None, histogram: np.ndarray) -> tuple[dict[str, Any], bytes]:
    """The facts about a photo, and its bytes if it is usable. Its pixel counts go into `histogram` (768,)."""
    data = member.read()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise PolyprepError(f"{member.file}: changed while it was being read; run the command again")
    try:
        image, mode, is_plain = decode(data)
    except BadImage as reason:
        return {"image_error": str(reason)}, b""
    histogram[:] = image.histogram()
    size = {"width": image.width, "height": image.height}
    return size | {"image_mode": mode, "plain_jpeg": is_plain, "backdrop": backdrop_colour(image)}, data


def _convert_shard(writer: Writer, shard: Shard) -> None:
    counts = np.zeros((shard.size, HISTOGRAM_SIZE), np.int32)
    found, photos = zip(*map(_inspect, shard.members, shard.hashes, counts), strict=True)
    facts = {"image_sha256": shard.hashes} | {name: [each.get(name) for each in found] for name in DECODED_FACTS}
    for moment, weights in (("sum", LEVELS), ("squares", LEVELS**2)):
        totals = counts.reshape(-1, 3, 256) @ weights  # (photos, channels)
        facts |= {f"{moment}_{channel}": values for channel, values in zip("rgb", totals.T, strict=True)}
    write_shard(writer, shard.part, list(photos), facts, counts)


def _file_name(member: Member | None) -> str | None:
    """The last two parts name the file, and are the same however deep the source lies."""
    if member is None:
        return None
    return "/".join(member.name.split("/")[-2:]).encode(errors="surrogateescape").decode(errors="replace")


def convert_photos(stage: Stage, matched: Matched, workers: Workers) -> pa.Table:
    """Write the photo tables. Return OWN_PHOTO, with a row for each item or product that was matched."""
    members = matched.members
    hashes, read_errors = map(list, zip(*_hash_each(matched, workers), strict=True))
    plan = plan_shards(hashes, [member.size if member else 0 for member in members])
    shards = [
        Shard(part, list(filter(None, (members[owner] for owner in owners))), [hashes[owner] for owner in owners])
        for part, owners in enumerate(plan.shards)
    ]
    keyed = {fingerprint(shard.part, shard.hashes): shard for shard in shards}
    stage.run_shards(_convert_shard, keyed, workers, "Converting images")

    facts = write_photo_facts(stage, len(shards)).take(plan.numbers)
    columns = {name: facts[name] for name in IMAGE_FACTS.names}
    columns["image_error"] = pc.coalesce(columns["image_error"], pa.array(read_errors, pa.string()))
    for name in IMAGE_FACTS.names:
        if name.startswith(("sum_", "squares_")):  # no pixels were counted for one without a file
            columns[name] = columns[name].fill_null(0)
    return pa.table(columns | {"image_file": list(map(_file_name, members)), "photo": plan.numbers}, OWN_PHOTO)
