"""Features for a dataset's items, computed once for each distinct image or text."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from polyprep.curate.candidates import Candidates
from polyprep.dataset.reading import Dataset
from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device, cores_shared_by, has_bfloat16
from polyprep.encode.features import Features, image_keys, item_names, names_of, number_keys, number_photos, photos_of
from polyprep.encode.image_encoders import image_encoder, preprocessing_identity
from polyprep.encode.pipeline import Encoders, encoded_batches
from polyprep.encode.settings import EncoderSettings, Precision, medium_of
from polyprep.encode.text_encoders import text_encoder
from polyprep.images.normalization import Transform, transform_of
from polyprep.store.console import counted, log
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

VECTORS_PER_FILE, SECONDS_PER_FILE = 1024, 10
TEXTS_PER_TASK = 2048


def _image_encoders(checkpoints: Sequence[Checkpoint], transform: Transform | None, device: str) -> Encoders:
    return [image_encoder(checkpoint, transform, choose_device(device)) for checkpoint in checkpoints]


def _encode_texts(checkpoint: Checkpoint, device: str, texts: list[str]) -> np.ndarray:
    return text_encoder(checkpoint, choose_device(device))(texts)


def _store(caches: Sequence[FeatureCache], keys: list[str], batches: Generator[list[np.ndarray]]) -> None:
    """`batches` follow `keys`, with an array for each cache. They are written often enough that a kill loses little."""
    waiting: list[list[np.ndarray]] = []
    stored = received = 0
    last_write = time.monotonic()
    with closing(batches):
        for batch in batches:
            waiting.append(batch)
            received += len(batch[0])
            is_due = received - stored >= VECTORS_PER_FILE or time.monotonic() - last_write > SECONDS_PER_FILE
            if is_due or received == len(keys):
                for cache, parts in zip(caches, zip(*waiting, strict=True), strict=True):
                    cache.add(keys[stored:received], np.concatenate(parts))
                waiting = []
                stored = received
                last_write = time.monotonic()


def _named(checkpoint: Checkpoint) -> str:
    return checkpoint.name + ("" if checkpoint.precision == "float32" else f" ({checkpoint.precision})")


@dataclass(frozen=True)
class Embedder:
    """Fills a dataset's feature cache on demand, and reads from it."""

    dataset: Dataset
    device: str
    workers: Workers
    max_bytes: float = float("inf")

    def _cache(self, modality: str, checkpoint: Checkpoint, transform: Transform | None = None) -> FeatureCache:
        identity = preprocessing_identity(checkpoint, transform) if modality == "image" else None
        return FeatureCache.of(self.dataset.path, modality, checkpoint, identity)

    def _precision(self, modality: str, checkpoint: Checkpoint, asked: str, inputs: int) -> Precision:
        """For so many distinct `inputs`. If half are cached in float32, the quickest way on is to stay with that."""
        if asked == "float32":
            return "float32"
        if asked == "int8" and checkpoint.is_resnet:
            return "int8"
        if not has_bfloat16(choose_device(self.device)):
            if asked == "bfloat16":
                log.warning("This device has no bfloat16, so %s runs in float32", checkpoint.name)
            return "float32"
        if asked == "bfloat16":
            return "bfloat16"
        both = checkpoint, checkpoint._replace(precision="bfloat16")
        in_float32, in_bfloat16 = (self._cache(modality, each, transform_of(self.dataset)).count() for each in both)
        return "float32" if in_float32 > in_bfloat16 and 2 * in_float32 >= inputs else "bfloat16"

    def checkpoints(self, settings: EncoderSettings) -> dict[str, Checkpoint]:
        """The encoders, by modality, that are asked for and have something to encode, each in its precision."""
        image_names = [
            name for name in (settings.image_encoder, *settings.more_image_encoders) if name.lower() != "none"
        ]
        names = {f"image{number}" if number > 1 else "image": name for number, name in enumerate(image_names, 1)}
        names |= {"text": settings.text_encoder} if settings.text_encoder.lower() != "none" else {}
        photos, texts = photos_and_names(self.dataset)
        inputs = {"image": len(number_photos(photos)[0]), "text": len(set(texts) - {""})}
        checkpoints = {}
        for modality, name in names.items():
            if inputs[medium := medium_of(modality)]:
                checkpoint = locate(name, medium)
                precision = self._precision(medium, checkpoint, settings.precision, inputs[medium])
                checkpoints[modality] = checkpoint._replace(precision=precision)
        return checkpoints

    def features(
        self, encoders: dict[str, Checkpoint], transform: Transform | None, photos: np.ndarray, names: Sequence[str]
    ) -> dict[str, Features]:
        """By modality, for some items' `photos` (rows of the photo tables, or -1) and `names`."""
        of_images = {modality: checkpoint for modality, checkpoint in encoders.items() if modality != "text"}
        caches, keys, numbers = self.cache_images(list(of_images.values()), transform, photos)
        found = {
            modality: Features(cache.matrix(keys, self.max_bytes), numbers)
            for modality, cache in zip(of_images, caches, strict=True)
        }
        return {modality: found.get(modality) or self.texts(encoders[modality], names) for modality in encoders}

    def images(self, checkpoint: Checkpoint, transform: Transform | None, photos: np.ndarray) -> Features:
        return self.features({"image": checkpoint}, transform, photos, [])["image"]

    def texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> Features:
        cache, keys, item_numbers = self.cache_texts(checkpoint, texts)
        return Features(cache.matrix(keys, self.max_bytes), item_numbers)

    def cache_images(
        self, checkpoints: Sequence[Checkpoint], transform: Transform | None, photos: np.ndarray
    ) -> tuple[list[FeatureCache], list[str], np.ndarray]:
        """Encoders that lack the same photos share one pass over them."""
        distinct_photos, numbers = number_photos(photos)
        keys = image_keys(self.dataset, distinct_photos) if checkpoints else []
        caches = {checkpoint: self._cache("image", checkpoint, transform) for checkpoint in checkpoints}
        lacking: dict[tuple[int, ...], list[Checkpoint]] = {}
        for checkpoint, cache in caches.items():
            cached = cache.keys()
            if missing := tuple(row for row, key in enumerate(keys) if key not in cached):
                lacking.setdefault(missing, []).append(checkpoint)
        for missing, group in lacking.items():
            log.info("Encoding %s with %s", counted(len(missing), "image"), " and ".join(map(_named, group)))
            stored = self.dataset.stored_photos(distinct_photos[list(missing)])
            load = partial(_image_encoders, group, transform, self.device)
            batches = encoded_batches(load, stored, choose_device(self.device), self.workers)
            _store([caches[checkpoint] for checkpoint in group], [keys[row] for row in missing], batches)
        return [caches[checkpoint] for checkpoint in checkpoints], keys, numbers

    def cache_texts(self, checkpoint: Checkpoint, texts: Sequence[str]) -> tuple[FeatureCache, list[str], np.ndarray]:
        cache = self._cache("text", checkpoint)
        keys, item_numbers = number_keys(texts)
        cached = cache.keys()
        if not cached.issuperset(keys):
            cache.adopt_earlier(lambda sample: _encode_texts(checkpoint, self.device, list(sample)))
            cached = cache.keys()
        if missing := sorted((key for key in keys if key not in cached), key=len):  # like lengths need no padding
            log.info("Encoding %s with %s", counted(len(missing), "text"), _named(checkpoint))
            # Threads cannot share a tokenizer, so on one machine torch has all the cores for one task.
            workers = self.workers if self.workers.scheduler else Workers(jobs=1)
            work = partial(_encode_texts, checkpoint, self.device)
            tasks = in_tasks(missing, TEXTS_PER_TASK)
            with (
                cores_shared_by(1, self.workers.jobs),
                closing(parallel_map(work, tasks, workers, "Encoding texts")) as done,
            ):
                _store([cache], missing, ([vectors] for vectors in done))
        return cache, keys, item_numbers


def photos_and_names(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Those of the kept items. In a catalogue, those of all that `complete` may suggest, which covers them."""
    if not dataset.source.is_catalogue:
        is_filtered = "filter" in dataset.folder.steps
        rows = dataset.kept().rows if is_filtered else np.arange(sum(dataset.source.items.values()))
        return photos_of(dataset, rows), names_of(dataset, rows)
    rows = np.flatnonzero(Candidates.of(dataset).is_offered)
    names = item_names(dataset, "products")
    return dataset.photo_numbers("products")[rows], [names[row] for row in rows]
