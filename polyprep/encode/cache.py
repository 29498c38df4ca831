"""Features on disk, keyed by content: an image's hash, or the text itself.

Files are only ever added, each in one rename. So the cache needs no lock, cannot go stale, and resumes by itself.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polyprep.encode.checkpoints import Checkpoint
from polyprep.store.folder import StoredFile
from polyprep.store.settings import fingerprint
from polyprep.store.stage import write_atomically
from polyprep.store.tables import from_parquet


class FeatureCache:
    def __init__(self, dataset: Path, modality: str, checkpoint: Checkpoint, preprocessing: Any = None) -> None:
        name = re.sub(r"[^\w.-]", "-", Path(checkpoint.name).name)
        self.folder = dataset / "features" / f"{modality}-{name}-{fingerprint(checkpoint.revision, preprocessing)}"

    def _chunks(self, *columns: str) -> Iterator[pa.Table]:
        for path in sorted(self.folder.glob("[!.]*.parquet")):
            yield from_parquet(StoredFile(path, path.stem).read(), columns)

    def keys(self) -> set[str]:
        return {key for chunk in self._chunks("key") for key in chunk["key"].to_pylist()}

    def add(self, keys: Sequence[str], vectors: np.ndarray) -> None:
        features = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        sink = pa.BufferOutputStream()
        pq.write_table(
            pa.table({"key": list(keys), "features": features}), sink, compression="none", use_dictionary=False
        )
        data = sink.getvalue().to_pybytes()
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
        with tempfile.TemporaryFile(dir=self.folder, prefix=".") as file:  # the system's folder may itself be memory
            return np.memmap(file, np.float32, "w+", shape=shape)
