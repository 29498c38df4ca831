"""Writing the kept items' images out: as RGB JPEGs, or as standardised arrays."""

import shutil
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyprep.dataset.reading import Dataset
from polyprep.exports.contents import first_uses
from polyprep.images.decoder import DECODER_VERSION, decode, square
from polyprep.images.normalization import Transform, transform_of
from polyprep.images.settings import NormalizeSettings
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import StoredFile
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import Workers, fingerprint
from polyprep.store.stage import Stage, Writer

VERSION = f"1.{DECODER_VERSION}"
JPEG_QUALITY = 95
ARRAY_SIDE = 224
ITEM_ROWS_PER_JOB = 512


class Pictures(NamedTuple):
    """The item `rows` whose photos are written, in order, and each one's path without its suffix."""

    rows: np.ndarray
    names: list[int] | list[str]

    @classmethod
    def by_item_id(cls, dataset: Dataset, rows: np.ndarray) -> "Pictures":
        """One for each item id among the `rows`, which all have a photo."""
        first_rows = first_uses(dataset, rows)
        return cls(first_rows, dataset.table("items", ["item_id"])[0].take(first_rows).to_pylist())


class Job(NamedTuple):
    """Some images to write. As arrays, they make one file of this `name`."""

    name: str
    folder: str
    photos: list[StoredFile]
    item_ids: list[int] | list[str]
    keeps_bytes: list[bool]
    transform: Transform | None

    @property
    def size(self) -> int:
        return len(self.item_ids)


def _write_jpegs(writer: Writer, job: Job) -> None:
    for photo, item_id, keeps_bytes in zip(job.photos, job.item_ids, job.keeps_bytes, strict=True):
        name = f"{job.folder}/{item_id}.jpg"
        data = photo.read()
        if keeps_bytes:
            writer.write(name, data, photo.sha256)
            continue
        image = decode(data).image
        image = job.transform.apply(image) if job.transform else image
        with writer.create(name) as file:  # Pillow releases the GIL only when it saves to a real file
            image.save(file, "JPEG", quality=JPEG_QUALITY)


def _write_arrays(writer: Writer, job: Job) -> None:
    assert job.transform
    mean, std = np.array([job.transform.reference.mean, job.transform.reference.std])[..., None]
    lookup = ((np.arange(256) / 255 - mean) / std).astype(np.float16)
    name = f"{job.folder}/{job.name}"
    pixels = np.empty((len(job.item_ids), 3, ARRAY_SIDE, ARRAY_SIDE), np.float16)
    for planes, photo in zip(pixels, job.photos, strict=True):
        bands = square(decode(photo.read()).image, ARRAY_SIDE).split()
        for plane, values, band in zip(planes, lookup, bands, strict=True):
            values.take(np.asarray(band), out=plane, mode="clip")
    for suffix, array in ((".npy", pixels), (".ids.npy", np.array(job.item_ids))):
        with writer.create(name + suffix) as file:
            np.save(file, array)


def _jobs(dataset: Dataset, folder: str, pictures: Pictures, transform: Transform | None) -> dict[str, Job]:
    """Jobs are cut by item rows, so that a change to one item leaves the others' jobs as they were."""
    rows, ids = pictures
    is_plain, numbers = dataset.table("items", ["plain_jpeg", "photo"]).take(rows).columns
    photos = dataset.stored_photos(np.asarray(numbers))
    keeps_bytes = (np.asarray(is_plain) & (transform is None or not transform.changes_pixels)).tolist()
    jobs, first_row = {}, 0
    for split, count in dataset.source.items.items():
        edges = np.append(np.arange(0, count, ITEM_ROWS_PER_JOB), count) + first_row
        first_row += count
        for number, (start, end) in enumerate(pairwise(rows.searchsorted(edges))):
            if start < end:
                own = slice(start, end)
                job = Job(f"{split}-part-{number:05d}", folder, photos[own], ids[own], keeps_bytes[own], transform)
                hashes = [photo.sha256 for photo in job.photos]
                jobs[fingerprint(folder, job.name, hashes, job.item_ids, transform and transform.model_dump())] = job
    return jobs


def pictures_step(
    draft: Draft,
    dataset: Dataset,
    folder: str,
    pictures: Callable[[], Pictures],
    workers: Workers,
    settings: dict[str, Any],
) -> None:
    """Write images into `folder` of the draft. The `settings` stand for the choice of `pictures`, and for `arrays`."""
    transform = transform_of(dataset)
    arrays = settings.get("arrays", False)
    if transform and transform.mode == "standardize" and not arrays:
        transform = None
    work: Callable[[Writer, Job], None] = _write_arrays if arrays else _write_jpegs

    def make(stage: Stage) -> dict[str, Any]:
        jobs = _jobs(dataset, folder, pictures(), transform)
        count = sum(len(job.item_ids) for job in jobs.values())
        stored = sum(photo.size for job in jobs.values() for photo in job.photos)
        needed = count * 3 * ARRAY_SIDE**2 * 2 if arrays else stored * (1.5 if transform else 1)
        free = shutil.disk_usage(draft.path).free
        if needed > free + sum(file.stat().st_size for file in (stage.root / folder).glob("*")):
            raise PolyprepError(f"{draft.path}: the images need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")
        stage.run_shards(work, jobs, workers, "Writing images")
        stage.write_checksum_file(f"{folder}.sha256")
        return {"images": count}

    draft.step(
        "export/images",
        make,
        version=VERSION,
        settings={"arrays": arrays} | settings,
        needs=dataset.folder.fingerprints("filter", "normalize"),
        outputs=[folder, f"{folder}.sha256"],
    )


def write_normalized_images(dataset: Dataset, settings: NormalizeSettings, folder: Path, workers: Workers) -> None:
    """Write the dataset's images, as its stored transform changes them, to a folder of their own."""
    dataset.refuse_in_dump(folder)
    if isinstance(settings.reference, Path):
        refuse_overlap(folder, settings.reference)
    arrays = settings.mode == "standardize"
    rows = dataset.kept().rows
    pictures = partial(Pictures.by_item_id, dataset, rows[dataset.has_image()[rows]])
    with edit(folder, "image set") as draft:
        pictures_step(draft, dataset, "arrays" if arrays else "images", pictures, workers, {"arrays": arrays})
