"""Features for a dataset's items, computed once for each distinct image or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypedDict

import numpy as np
import pyarrow.compute as pc

from polyprep.curate.candidates import Candidates
from polyprep.dataset.ragged import distinct
from polyprep.dataset.reading import Dataset
from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device, cores_shared_by
from polyprep.encode.encoders import image_encoder, preprocessing_identity, text_encoder
from polyprep.encode.settings import EmbedSettings, EncoderSettings, medium_of
from polyprep.images.decoder import DECODER_VERSION, decode
from polyprep.images.normalization import Transform, transform_of
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import StoredFile
from polyprep.store.keywords import public
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import PathLike, Workers

IMAGES_PER_TASK = 64
TEXTS_PER_TASK = 2048


class Features(NamedTuple):
    """`vectors[numbers[row]]` is the feature of an item row. Number 0 is all zeros: the item has none."""

    vectors: np.ndarray
    numbers: np.ndarray

    @classmethod
    def absent(cls, size: int, items: int) -> "Features":
        """For items of which none has the feature."""
        return cls(np.zeros((1, size), np.float32), np.zeros(items, np.int64))

    def of(self, rows: np.ndarray) -> np.ndarray:
        """(rows, size): the features of these item rows."""
        return self.vectors[self.numbers[rows]]


class EmbeddedCounts(TypedDict, total=False):
    """What `embed` returns: the distinct images and texts, for each encoder that had any."""

    images: int
    texts: int


def number_keys(keys: Sequence[str | None]) -> tuple[list[str], np.ndarray]:
    """The distinct keys, and each key's number among them, from 1. An empty key gets 0."""
    numbers: dict[str, int] = {}
    item_numbers = [numbers.setdefault(key, len(numbers) + 1) if key else 0 for key in keys]
    return list(numbers), np.array(item_numbers, np.int64)


def number_photos(photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows among `photos`, and each one's number among them, from 1. A row of -1 gets 0."""
    rows = distinct(photos[photos >= 0])
    return rows, np.where(photos >= 0, 1 + rows.searchsorted(photos), 0)


def photos_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """A photo's row for every item row, and -1 outside `rows`."""
    every_photo = dataset.photo_numbers()
    photos = np.full(len(every_photo), -1)
    photos[rows] = every_photo[rows]
    return photos


def item_names(dataset: Dataset, table: str = "items") -> list[str]:
    return [name.strip() for name in dataset.texts(dataset.table(table, ["name"])[0])]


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

    def _image_keys(self, photos: np.ndarray) -> list[str]:
        """An image's key is its hash and, unless every decoder agrees on its pixels, the decoder's version."""
        if not len(photos):
            return []
        hashes, is_plain = self.dataset.table("photo_facts", ["image_sha256", "plain_jpeg"]).take(photos).columns
        return pc.if_else(is_plain, hashes, pc.binary_join_element_wise(hashes, DECODER_VERSION, "/")).to_pylist()

    def cache_images(
        self, checkpoint: Checkpoint, transform: Transform | None, photos: np.ndarray
    ) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = FeatureCache(self.dataset.path, "image", checkpoint, preprocessing_identity(checkpoint, transform))
        distinct_photos, numbers = number_photos(photos)
        keys = self._image_keys(distinct_photos)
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
        cache = FeatureCache(self.dataset.path, "text", checkpoint)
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


def names_of(dataset: Dataset, rows: np.ndarray) -> list[str]:
    """A name for every item row, left empty outside `rows`."""
    names = item_names(dataset)
    return np.where(np.isin(np.arange(len(names)), rows), np.array(names, object), "").tolist()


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
    checkpoints = chosen_checkpoints(source, settings)
    counts = EmbeddedCounts()
    if not checkpoints:
        raise PolyprepError(f"{source.path}: the chosen encoders leave neither images nor item names to encode")
    for modality, checkpoint in checkpoints.items():
        if medium_of(modality) == "image":
            _, keys, _ = embedder.cache_images(checkpoint, transform_of(source), photos)
            counts["images"] = len(keys)
    if "text" in checkpoints:
        _, keys, _ = embedder.cache_texts(checkpoints["text"], names)
        counts["texts"] = len(keys)
    return counts
