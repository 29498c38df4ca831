"""Features on disk, keyed by content: an image's hash, or the text itself.

Files are only ever added, each in one rename. So the cache needs no lock, cannot go stale, and resumes by itself.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polyprep.encode.checkpoints import Checkpoint
from polyprep.store.disk import file_size, user_cache, write_atomically
from polyprep.store.folder import StoredFile
from polyprep.store.parquet import from_parquet, to_parquet
from polyprep.store.settings import fingerprint

# Raise one of these when the same model comes to give other vectors. For the decoder, see `embedding.image_keys`.
VERSIONS: dict[str, list[str]] = {"image": [], "text": ["2"]}


def _can_write(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def writable_home(dataset: Path) -> Path:
    """The dataset's own folder or, if that is read-only, the user's cache."""
    if _can_write(dataset):
        return dataset
    user_cache().mkdir(parents=True, exist_ok=True)
    return user_cache()


class FeatureCache:
    """One encoder's features. Those that a read-only dataset holds are read, and new ones go to the user's cache."""

    def __init__(self, dataset: Path | None, modality: str, checkpoint: Checkpoint, preprocessing: Any = None) -> None:
        model = re.sub(r"[^\w.-]", "-", Path(checkpoint.name).name)
        name = f"features/{modality}-{model}-{fingerprint(checkpoint.revision, preprocessing, *VERSIONS[modality])}"
        own = [dataset / name] if dataset else []
        self.folders = own if own and _can_write(own[0]) else [*own, user_cache() / name]
        self.folder = self.folders[-1]  # for new features

    def _chunks(self, *columns: str) -> Iterator[pa.Table]:
        for folder in self.folders:
            for path in sorted(folder.glob("[!.]*.parquet")):
                if file_size(path):  # a power cut can leave one empty
                    yield from_parquet(StoredFile(path, path.stem).read(), columns)

    def keys(self) -> set[str]:
        return {key for chunk in self._chunks("key") for key in chunk["key"].to_pylist()}

    def add(self, keys: Sequence[str], vectors: np.ndarray) -> None:
        features = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        data = to_parquet(pa.table({"key": list(keys), "features": features}), compression="none", use_dictionary=False)
        write_atomically(self.folder / f"{hashlib.sha256(data).hexdigest()}.parquet", data)

    def matrix(self, keys: Sequence[str], max_bytes: float = float("inf")) -> np.ndarray:
        """Zeros in row 0, which stands for no feature, and then a row per key. Memory-mapped above `max_bytes`."""
        rows = {key: row for row, key in enumerate(keys, 1)}
        matrix = np.zeros((1, 0), np.float32)
        for chunk in self._chunks("key", "features"):
            vectors = np.asarray(chunk["features"].combine_chunks().flatten()).reshape(len(chunk), -1)
            if not matrix.size:
                matrix = self._allocate((len(keys) + 1, vectors.shape[1]), max_bytes)
            wanted = np.array([rows.get(key, 0) for key in chunk["key"].to_pylist()])
            matrix[wanted[wanted > 0]] = vectors[wanted > 0]
        return matrix

    def _allocate(self, shape: tuple[int, int], max_bytes: float) -> np.ndarray:
        if 4 * shape[0] * shape[1] <= max_bytes:
            return np.zeros(shape, np.float32)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.folder, prefix=".") as file:  # the system's folder may itself be memory
            return np.memmap(file, np.float32, "w+", shape=shape)
