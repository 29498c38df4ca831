"""Writing the kept items' images out: as RGB JPEGs, or as standardised arrays."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyprep.dataset.reading import Dataset, ShardPart
from polyprep.images.decoder import DECODER_VERSION, decode, square
from polyprep.images.normalization import Transform, transform_of
from polyprep.images.settings import NormalizeSettings
from polyprep.store.disk import file_size
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import Workers, fingerprint
from polyprep.store.stage import Stage, Writer

VERSION = f"1.{DECODER_VERSION}"
JPEG_QUALITY = 95
ARRAY_SIDE = 224


class Job(NamedTuple):
    """The images to write from one shard."""

    part: ShardPart
    folder: str
    item_ids: list[int]
    unchanged: list[str | None]  # the hash of each image that can keep its bytes
    transform: Transform | None

    @property
    def size(self) -> int:
        return len(self.item_ids)


def _write_jpegs(writer: Writer, job: Job) -> None:
    for data, item_id, sha256 in zip(job.part.images(), job.item_ids, job.unchanged, strict=True):
        name = f"{job.folder}/{item_id}.jpg"
        if sha256:
            writer.write(name, data, sha256)
            continue
        image = decode(data).image
        image = job.transform.apply(image) if job.transform else image
        with writer.create(name) as file:  # Pillow releases the GIL only when it saves to a real file
            image.save(file, "JPEG", quality=JPEG_QUALITY)


def _write_arrays(writer: Writer, job: Job) -> None:
    assert job.transform
    mean, std = np.array([job.transform.reference.mean, job.transform.reference.std])[..., None]
    lookup = ((np.arange(256) / 255 - mean) / std).astype(np.float16)
    name = f"{job.folder}/{job.part.file.path.parent.name}-{job.part.file.path.stem}"
    pixels = np.empty((len(job.item_ids), 3, ARRAY_SIDE, ARRAY_SIDE), np.float16)
    for planes, data in zip(pixels, job.part.images(), strict=True):
        for plane, values, band in zip(planes, lookup, square(decode(data).image, ARRAY_SIDE).split(), strict=True):
            values.take(np.asarray(band), out=plane, mode="clip")
    for suffix, array in ((".npy", pixels), (".ids.npy", np.array(job.item_ids))):
        with writer.create(name + suffix) as file:
            np.save(file, array)


def _jobs(dataset: Dataset, folder: str, transform: Transform | None) -> dict[str, Job]:
    rows = dataset.kept().rows
    items = dataset.table("items", ["item_id", "plain_jpeg", "image_sha256"]).take(rows)
    usable = np.flatnonzero(dataset.has_image()[rows])
    # Polyvore Outfits gives every use of a product the same id.
    chosen = usable[np.sort(np.unique(np.asarray(items["item_id"])[usable], return_index=True)[1])]
    items, jobs = items.take(chosen), {}
    keeps_pixels = transform is None or not transform.changes_pixels
    for part in dataset.shard_parts(rows[chosen]):
        ids, plain, hashes = items.take(part.picks).to_pydict().values()
        unchanged = [
            sha256 if is_plain and keeps_pixels else None for is_plain, sha256 in zip(plain, hashes, strict=True)
        ]
        key = fingerprint(folder, part.file.sha256, part.positions.tolist(), transform and transform.model_dump())
        jobs[key] = Job(part, folder, ids, unchanged, transform)
    return jobs


def pictures_step(draft: Draft, dataset: Dataset, folder: str, workers: Workers, arrays: bool = False) -> None:
    """Write one image for each kept item id into `folder` of the draft."""
    transform = transform_of(dataset)
    if transform and transform.mode == "standardize" and not arrays:
        transform = None
    work: Callable[[Writer, Job], None] = _write_arrays if arrays else _write_jpegs

    def make(stage: Stage) -> dict[str, Any]:
        jobs = _jobs(dataset, folder, transform)
        count = sum(len(job.item_ids) for job in jobs.values())
        stored = sum(file_size(job.part.file.path) or 0 for job in jobs.values())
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
        settings={"arrays": arrays},
        needs=dataset.folder.fingerprints("filter", "normalize"),
        outputs=[folder, f"{folder}.sha256"],
    )


def write_normalized_images(dataset: Dataset, settings: NormalizeSettings, folder: Path, workers: Workers) -> None:
    """Write the dataset's images, as its stored transform changes them, to a folder of their own."""
    dataset.refuse_in_dump(folder)
    if isinstance(settings.reference, Path):
        refuse_overlap(folder, settings.reference)
    arrays = settings.mode == "standardize"
    with edit(folder, "image set") as draft:
        pictures_step(draft, dataset, "arrays" if arrays else "images", workers, arrays)
