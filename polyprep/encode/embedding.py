"""Features for a dataset's items, computed once for each distinct image or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device, cores_shared_by
from polyprep.encode.encoders import Preprocessor, image_encoder, text_encoder
from polyprep.encode.settings import EmbedSettings, EncoderSettings
from polyprep.images.decoder import DECODER_VERSION, decode
from polyprep.images.normalization import Transform, transform_of
from polyprep.store.console import log
from polyprep.store.dataset import Dataset, ShardPart, plain_texts
from polyprep.store.errors import PolyprepError
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import PathLike, Workers

IMAGES_PER_TASK = 64
TEXTS_PER_TASK = 2048


class Features(NamedTuple):
    """`vectors[numbers[row]]` is the feature of an item row. Number 0 is all zeros: the item has none."""

    vectors: np.ndarray
    numbers: np.ndarray


def number_keys(keys: Sequence[str | None]) -> tuple[list[str], np.ndarray]:
    """The distinct keys, and each key's number among them, from 1. An empty key gets 0."""
    numbers: dict[str, int] = {}
    index = [numbers.setdefault(key, len(numbers) + 1) if key else 0 for key in keys]
    return list(numbers), np.array(index, np.int64)


def item_names(dataset: Dataset) -> list[str]:
    return [name.strip() for name in plain_texts(dataset.table("items", ["name"])[0])]


def _embed_images(
    cache: FeatureCache,
    checkpoint: Checkpoint,
    transform: Transform | None,
    device: str,
    task: tuple[ShardPart, list[str]],
) -> None:
    part, keys = task
    encoder = image_encoder(checkpoint, transform, choose_device(device))
    cache.add(keys, encoder.encode_pixels([encoder.preprocessor.pixels(decode(data).image) for data in part.images()]))


def _embed_texts(cache: FeatureCache, checkpoint: Checkpoint, device: str, texts: list[str]) -> None:
    cache.add(texts, text_encoder(checkpoint, choose_device(device))(texts))


@dataclass(frozen=True)
class Embedder:
    """Fills a dataset's feature cache on demand, and reads from it."""

    dataset: Dataset
    device: str
    workers: Workers
    max_bytes: float = float("inf")

    def images(self, checkpoint: Checkpoint, transform: Transform | None, rows: np.ndarray) -> Features:
        cache, keys, index = self.cache_images(checkpoint, transform, rows)
        return Features(cache.matrix(keys, self.max_bytes), index)

    def texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> Features:
        cache, keys, index = self.cache_texts(checkpoint, texts)
        return Features(cache.matrix(keys, self.max_bytes), index)

    def image_keys(self, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
        """An image's key is its hash and, unless every decoder agrees on its pixels, the decoder's version."""
        items = self.dataset.table("items", ["image_sha256", "width", "plain_jpeg"])
        hashes = items["image_sha256"]
        keys = pc.if_else(items["plain_jpeg"], hashes, pc.binary_join_element_wise(hashes, DECODER_VERSION, "/"))
        wanted = np.isin(np.arange(len(items)), rows) & np.asarray(items["width"].is_valid())
        return number_keys(np.where(wanted, np.asarray(keys), "").tolist())

    def cache_images(
        self, checkpoint: Checkpoint, transform: Transform | None, rows: np.ndarray
    ) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = FeatureCache(self.dataset.path, "image", checkpoint, Preprocessor(checkpoint, transform).identity)
        (keys, index), cached = self.image_keys(rows), cache.keys()
        numbers, first_rows = np.unique(index, return_index=True)
        missing = np.array([row for n, row in zip(numbers, first_rows, strict=True) if n and keys[n - 1] not in cached])
        if len(missing):
            log.info("Encoding %s images with %s", f"{len(missing):,}", checkpoint.name)
            tasks = [
                (
                    ShardPart(part.file, part.positions[some], part.picks[some]),
                    [keys[n - 1] for n in index[missing[part.picks[some]]]],
                )
                for part in self.dataset.shard_parts(missing)
                for some in np.array_split(np.arange(len(part.picks)), -(-len(part.picks) // IMAGES_PER_TASK))
            ]
            work = partial(_embed_images, cache, checkpoint, transform, self.device)
            with cores_shared_by(len(tasks), self.workers.jobs):
                list(parallel_map(work, tasks, self.workers, "Encoding images"))
        return cache, keys, index

    def cache_texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = FeatureCache(self.dataset.path, "text", checkpoint)
        (keys, index), cached = number_keys(texts), cache.keys()
        if missing := sorted((key for key in keys if key not in cached), key=len):  # like lengths need no padding
            log.info("Encoding %s texts with %s", f"{len(missing):,}", checkpoint.name)
            tasks = in_tasks(missing, TEXTS_PER_TASK)
            # Threads cannot share a tokenizer, so on one machine torch has all the cores for one task.
            workers = self.workers if self.workers.scheduler else Workers(jobs=1)
            list(parallel_map(partial(_embed_texts, cache, checkpoint, self.device), tasks, workers, "Encoding texts"))
        return cache, keys, index


def chosen_checkpoints(dataset: Dataset, settings: EncoderSettings) -> dict[str, Checkpoint]:
    """The encoders, by modality, that are asked for and have something to encode."""
    names = {"image": settings.image_encoder, "text": settings.text_encoder}
    present = {"image": bool(dataset.source["images"]), "text": any(item_names(dataset))}
    chosen = {
        modality: locate(name, modality)
        for modality, name in names.items()
        if name.lower() != "none" and present[modality]
    }
    if not chosen:
        raise PolyprepError(f"{dataset.path}: the chosen encoders leave neither images nor item names to encode")
    return chosen


def names_of(dataset: Dataset, rows: np.ndarray) -> list[str]:
    """A name for every item row, left empty outside `rows`."""
    names = item_names(dataset)
    return np.where(np.isin(np.arange(len(names)), rows), np.array(names, object), "").tolist()


def embed(dataset: PathLike, **settings: Any) -> dict[str, int]:
    """Cache the features of the kept items, and count the distinct images and texts. Settings: `EmbedSettings`."""
    parsed, source = EmbedSettings.parse(settings), Dataset(dataset)
    rows, counts = source.kept().rows, {}
    embedder, checkpoints = Embedder(source, parsed.device, parsed.part(Workers)), chosen_checkpoints(source, parsed)
    if "image" in checkpoints:
        counts["images"] = len(embedder.cache_images(checkpoints["image"], transform_of(source), rows)[1])
    if "text" in checkpoints:
        counts["texts"] = len(embedder.cache_texts(checkpoints["text"], names_of(source, rows))[1])
    return counts
