"""Files of keyed vectors. They are Arrow IPC and memory-mapped, so reading a row costs only that row."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from polyprep.store.errors import PolyprepError

SUFFIX = ".arrow"


def _checksums(vectors: np.ndarray) -> np.ndarray:
    """A row's own check, since the file's hash would take reading all of it. A row of zeroed pages does not pass."""
    return vectors.view(np.uint32).sum(axis=1, dtype=np.uint64) + np.uint64(1)


def vector_file(keys: Sequence[str], vectors: np.ndarray) -> tuple[str, memoryview]:
    """The name and the bytes of a file for `vectors` (keys, size). Its name is its hash."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    batch = pa.record_batch({"key": list(keys), "features": rows, "checksum": _checksums(vectors)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    data = memoryview(sink.getvalue())
    return hashlib.sha256(data).hexdigest() + SUFFIX, data


class VectorFile:
    """One such file, open for reading."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with pa.memory_map(str(path)) as source:
                batch = pa.ipc.open_file(source).get_batch(0)
            batch.validate(full=True)
            self.keys: list[str] = batch["key"].to_pylist()
            self._vectors = np.asarray(batch["features"].flatten()).reshape(len(batch), -1)
            self._checksums = np.asarray(batch["checksum"])
        except (pa.ArrowException, KeyError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise self._damaged() from None
        self.size: int = self._vectors.shape[1]

    def _damaged(self) -> PolyprepError:
        return PolyprepError(f"{self.path}: damaged; delete it and run the command again")

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """(positions, size)."""
        vectors = self._vectors[positions]
        if (_checksums(vectors) != self._checksums[positions]).any():
            raise self._damaged()
        return vectors
