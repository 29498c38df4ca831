"""Working through loose image files in parallel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from polyprep.encode.devices import cores_shared_by
from polyprep.images.decoder import BadImage, decode, read_image
from polyprep.store.errors import PolyprepError
from polyprep.store.members import Member
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

PHOTOS_PER_TASK = 8
PhotoEncoder = Callable[[Sequence[Image.Image]], Any]


class EncodedPhotos(NamedTuple):
    """The features of the photos that could be decoded."""

    photos: list[Member]
    features: list[Any]  # one for each of `photos`
    skipped: list[str]  # the files that could not be decoded, each with its reason


def _encode_some(encode: PhotoEncoder, photos: Sequence[Member]) -> EncodedPhotos:
    usable, images, skipped = [], [], []
    for photo in photos:
        try:
            images.append(decode(read_image(photo)).image)
            usable.append(photo)
        except BadImage as reason:
            skipped.append(f"{photo.name}: {reason}")
    return EncodedPhotos(usable, list(encode(images)) if images else [], skipped)


def encode_photos(
    photos: list[Member], encode: PhotoEncoder, jobs: int | None = None, strict: bool = False
) -> EncodedPhotos:
    """Decode each file and encode it. A bad one is skipped or, if `strict`, an error."""
    tasks = in_tasks(photos, PHOTOS_PER_TASK)
    whole = EncodedPhotos([], [], [])
    with cores_shared_by(len(tasks), jobs):
        for part in parallel_map(partial(_encode_some, encode), tasks, Workers(jobs=jobs), "Reading photos"):
            if strict and part.skipped:
                raise PolyprepError(part.skipped[0])
            whole.photos.extend(part.photos)
            whole.features.extend(part.features)
            whole.skipped.extend(part.skipped)
    return whole
