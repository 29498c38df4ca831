"""Stored photos through any image encoders, with every core or the GPU kept busy."""

from collections.abc import Callable, Generator, Sequence
from functools import partial

import numpy as np
import torch

from polyprep.encode.colours import ColourEncoder
from polyprep.encode.devices import cores_shared_by
from polyprep.encode.image_encoders import CPU_BATCH, GPU_BATCH, ImageEncoder
from polyprep.encode.photo_pixels import prepared, prepared_batches
from polyprep.store.folder import StoredFile
from polyprep.store.parallel import core_count, in_tasks, parallel_map
from polyprep.store.settings import Workers

LABEL = "Encoding images"
CLUSTER_TASK = 64  # photos
Encoders = Sequence[ImageEncoder | ColourEncoder]


def _encode(encoders: Encoders, inputs: list[np.ndarray]) -> list[np.ndarray]:
    return [encoder.encode_prepared(own) for encoder, own in zip(encoders, inputs, strict=True)]


def _decode_and_encode(load: Callable[[], Encoders], photos: list[StoredFile]) -> list[np.ndarray]:
    encoders = load()
    return _encode(encoders, prepared([encoder.prepare for encoder in encoders], photos))


def encoded_batches(
    load: Callable[[], Encoders], photos: list[StoredFile], device: torch.device, workers: Workers
) -> Generator[list[np.ndarray]]:
    """For each batch of the photos in turn, the features from each encoder. A cluster's workers `load` their own."""
    if workers.scheduler:
        yield from parallel_map(partial(_decode_and_encode, load), in_tasks(photos, CLUSTER_TASK), workers, LABEL)
        return
    encoders = load()
    if device.type == "cpu" and any(isinstance(encoder, ImageEncoder) for encoder in encoders):
        # Each core is a device here, and decodes its own next batch.
        tasks = in_tasks(photos, CPU_BATCH)
        ahead = 4 * (workers.jobs or core_count())
        with cores_shared_by(len(tasks), workers.jobs):
            yield from parallel_map(partial(_decode_and_encode, lambda: encoders), tasks, workers, LABEL, ahead=ahead)
        return
    preparations = [encoder.prepare for encoder in encoders]
    for inputs in prepared_batches(preparations, in_tasks(photos, GPU_BATCH), workers.jobs, LABEL):
        yield _encode(encoders, inputs)
