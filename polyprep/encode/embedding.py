"""Features for a dataset's items, computed once for each distinct image or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np

from polyprep.curate.candidates import Candidates
from polyprep.dataset.reading import Dataset
from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device, cores_shared_by
from polyprep.encode.encoders import image_encoder, preprocessing_identity, text_encoder
from polyprep.encode.features import Features, image_keys, item_names, names_of, number_keys, number_photos, photos_of
from polyprep.encode.settings import EmbedSettings, EncoderSettings, medium_of
from polyprep.images.decoder import decode
from polyprep.images.normalization import Transform, transform_of
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import StoredFile
from polyprep.store.keywords import public
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import PathLike, Workers

IMAGES_PER_TASK = 64
TEXTS_PER_TASK = 2048


class EmbeddedCounts(TypedDict, total=False):
    """What `embed` returns: the distinct images and texts, for each encoder that had any."""

    images: int
    texts: int


def _embed_images(
    cache: FeatureCache,
    checkpoint: Checkpoint,
    transform: Transform | None,
    device: str,
    task: list[tuple[str, StoredFile]],
) -> None:
    keys, photos = zip(*task, strict=True)
    encoder = image_encoder(checkpoint, transform, choose_device(device))
    prepared = [encoder.prepare(decode(photo.read()).image) for photo in photos]
    cache.add(keys, encoder.encode_prepared(prepared))


def _embed_texts(cache: FeatureCache, checkpoint: Checkpoint, device: str, texts: list[str]) -> None:
    cache.add(texts, text_encoder(checkpoint, choose_device(device))(texts))


@dataclass(frozen=True)
class Embedder:
    """Fills a dataset's feature cache on demand, and reads from it."""

    dataset: Dataset
    device: str
    workers: Workers
    max_bytes: float = float("inf")

    def images(self, checkpoint: Checkpoint, transform: Transform | None, photos: np.ndarray) -> Features:
        """`photos` has each item's row in the photo tables, or -1."""
        cache, keys, item_numbers = self.cache_images(checkpoint, transform, photos)
        return Features(cache.matrix(keys, self.max_bytes), item_numbers)

    def texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> Features:
        cache, keys, item_numbers = self.cache_texts(checkpoint, texts)
        return Features(cache.matrix(keys, self.max_bytes), item_numbers)

    def features(
        self, encoders: dict[str, Checkpoint], transform: Transform | None, photos: np.ndarray, names: Sequence[str]
    ) -> dict[str, Features]:
        """By modality, for some items' `photos` and `names`."""
        return {
            modality: self.texts(checkpoint, names)
            if modality == "text"
            else self.images(checkpoint, transform, photos)
            for modality, checkpoint in encoders.items()
        }

    def cache_images(
        self, checkpoint: Checkpoint, transform: Transform | None, photos: np.ndarray
    ) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = FeatureCache.of(self.dataset.path, "image", checkpoint, preprocessing_identity(checkpoint, transform))
        distinct_photos, numbers = number_photos(photos)
        keys = image_keys(self.dataset, distinct_photos)
        cached = cache.keys()
        missing = [row for row, key in enumerate(keys) if key not in cached]
        if not missing:
            return cache, keys, numbers

        log.info("Encoding %s images with %s", f"{len(missing):,}", checkpoint.name)
        stored = self.dataset.stored_photos(distinct_photos[missing])
        tasks = in_tasks([(keys[row], photo) for row, photo in zip(missing, stored, strict=True)], IMAGES_PER_TASK)
        work = partial(_embed_images, cache, checkpoint, transform, self.device)
        with cores_shared_by(len(tasks), self.workers.jobs):
            list(parallel_map(work, tasks, self.workers, "Encoding images"))
        return cache, keys, numbers

    def cache_texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = FeatureCache.of(self.dataset.path, "text", checkpoint)
        keys, item_numbers = number_keys(texts)
        cached = cache.keys()
        if not cached.issuperset(keys):
            cache.adopt_earlier(lambda sample: text_encoder(checkpoint, choose_device(self.device))(sample))
            cached = cache.keys()
        if missing := sorted((key for key in keys if key not in cached), key=len):  # like lengths need no padding
            log.info("Encoding %s texts with %s", f"{len(missing):,}", checkpoint.name)
            tasks = in_tasks(missing, TEXTS_PER_TASK)
            # Threads cannot share a tokenizer, so on one machine torch has all the cores for one task.
            workers = self.workers if self.workers.scheduler else Workers(jobs=1)
            list(parallel_map(partial(_embed_texts, cache, checkpoint, self.device), tasks, workers, "Encoding texts"))
        return cache, keys, item_numbers


def chosen_checkpoints(dataset: Dataset, settings: EncoderSettings) -> dict[str, Checkpoint]:
    """The encoders, by modality, that are asked for and have something to encode."""
    image_names = [name for name in (settings.image_encoder, *settings.more_image_encoders) if name.lower() != "none"]
    names = {f"image{number}" if number > 1 else "image": name for number, name in enumerate(image_names, 1)}
    names |= {"text": settings.text_encoder} if settings.text_encoder.lower() != "none" else {}
    if dataset.splits:
        present = {"image": bool(dataset.source.images), "text": any(item_names(dataset))}
    else:
        present = {
            "image": bool((dataset.photo_numbers("products") >= 0).any()),
            "text": any(item_names(dataset, "products")),
        }
    return {
        modality: locate(name, medium_of(modality)) for modality, name in names.items() if present[medium_of(modality)]
    }


def _required_checkpoints(dataset: Dataset, settings: EncoderSettings) -> dict[str, Checkpoint]:
    if not (checkpoints := chosen_checkpoints(dataset, settings)):
        raise PolyprepError(f"{dataset.path}: the chosen encoders leave neither images nor item names to encode")
    return checkpoints


def _photos_and_names(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Those of the kept items. In a catalogue, those of all that `complete` may suggest, which covers them."""
    if not dataset.source.is_catalogue:
        rows = dataset.kept().rows
        return photos_of(dataset, rows), names_of(dataset, rows)
    rows, names = np.flatnonzero(Candidates.of(dataset).is_offered), item_names(dataset, "products")
    return dataset.photo_numbers("products")[rows], [names[row] for row in rows]


@public
def embed(dataset: PathLike, *, settings: EmbedSettings) -> EmbeddedCounts:
    """Cache the features of the kept items' images and names, and those of a catalogue's other products.

    Args:
        dataset: A filtered dataset.

    Returns:
        The counts of distinct images and texts.

    Example:
        >>> counts = polyprep.embed("out/dataset", text_encoder="none")
    """
    source = Dataset(dataset)
    photos, names = _photos_and_names(source)
    embedder = Embedder(source, settings.device, settings.part(Workers))
    checkpoints, counts = _required_checkpoints(source, settings), EmbeddedCounts()
    for modality, checkpoint in checkpoints.items():
        if medium_of(modality) == "image":
            _, keys, _ = embedder.cache_images(checkpoint, transform_of(source), photos)
            counts["images"] = len(keys)
    if "text" in checkpoints:
        _, keys, _ = embedder.cache_texts(checkpoints["text"], names)
        counts["texts"] = len(keys)
    return counts


@public
def features(dataset: PathLike, *, settings: EmbedSettings) -> dict[str, np.ndarray]:
    """Get the features of every product as arrays. Those that are not cached are computed first.

    Args:
        dataset: A dataset.

    Returns:
        `product_id`, and `image` and `text` as (products, size), all in the order of the products table. A row is
        zeros only if its product has no photo, or no name.

    Example:
        >>> found = polyprep.features("out/dataset", image_encoder="none")
        >>> vector_by_id = dict(zip(found["product_id"], found["text"]))
    """
    source = Dataset(dataset)
    embedder, checkpoints = (
        Embedder(source, settings.device, settings.part(Workers)),
        _required_checkpoints(source, settings),
    )
    photos, names = source.photo_numbers("products"), item_names(source, "products")
    arrays = {"product_id": np.asarray(source.table("products", ["product_id"])[0])}
    for modality, table in embedder.features(checkpoints, transform_of(source), photos, names).items():
        arrays[modality] = table.vectors[table.numbers]
    return arrays
