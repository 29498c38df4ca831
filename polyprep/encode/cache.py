"""Features on disk, keyed by content: an image's hash, or the text itself.

Files are only ever added, each in one rename. So the cache needs no lock, cannot go stale, and resumes by itself.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from polyprep.encode.checkpoints import Checkpoint
from polyprep.store.disk import file_size, user_cache, write_atomically
from polyprep.store.settings import fingerprint
from polyprep.store.vectors import SUFFIX, VectorFile, vector_file

# Add to one of these when the same model may come to give other vectors. For the decoder, see `features.image_keys`.
VERSIONS: dict[str, list[str]] = {"image": [], "text": ["2"]}
SPOT_CHECKS = 8  # keys of each file
SPOT_CHECK_TOLERANCE = 1e-3  # of the largest value


def _can_write(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def cache_folders(dataset: Path | None, name: str) -> list[Path]:
    """Where to look for what is cached under this name. New files go to the last."""
    own = [dataset / name] if dataset else []
    return own if own and _can_write(own[0]) else [*own, user_cache() / name]


def _paths_in(folders: Sequence[Path]) -> list[Path]:
    paths = [path for folder in folders for path in sorted(folder.glob(f"[!.]*{SUFFIX}"))]
    return list(filter(file_size, paths))  # a power cut can leave one empty


def files_in(folders: Sequence[Path]) -> Iterator[VectorFile]:
    return map(VectorFile, _paths_in(folders))


class FeatureCache:
    """One encoder's features. Those that a read-only dataset holds are read, and new ones go to the user's cache."""

    def __init__(self, folders: Sequence[Path], earlier_folders: Sequence[Path] = ()) -> None:
        self.folders = folders
        self.folder = folders[-1]  # for new features
        self._earlier_folders = earlier_folders
        self._opened: dict[Path, VectorFile] = {}

    @classmethod
    def of(cls, dataset: Path | None, modality: str, checkpoint: Checkpoint, preprocessing: Any = None) -> Self:
        model = re.sub(r"[^\w.-]", "-", Path(checkpoint.name).name)
        versions = VERSIONS[modality]
        if checkpoint.precision != "float32":  # no earlier code wrote these
            key = fingerprint(checkpoint.revision, preprocessing, *versions)
            return cls(cache_folders(dataset, f"features/{modality}-{model}-{key}.{checkpoint.precision}"))
        *earlier_names, name = (
            f"features/{modality}-{model}-{fingerprint(checkpoint.revision, preprocessing, *versions[:count])}"
            for count in range(len(versions) + 1)
        )
        return cls(cache_folders(dataset, name), [dataset / earlier for earlier in earlier_names] if dataset else [])

    def _files(self) -> Iterator[VectorFile]:
        """Each is opened once, however often the cache is asked."""
        for path in _paths_in(self.folders):
            if path not in self._opened:
                self._opened[path] = VectorFile(path)
            yield self._opened[path]

    def keys(self) -> set[str]:
        return {key for file in self._files() for key in file.keys}

    def count(self) -> int:
        """About how many features it has, with those that `adopt_earlier` may take over."""
        return len(self.keys()) + sum(len(file.keys) for file in files_in(self._earlier_folders))

    def add(self, keys: Sequence[str], vectors: np.ndarray) -> None:
        name, data = vector_file(keys, vectors)
        write_atomically(self.folder / name, data)

    def adopt_earlier(self, encode: Callable[[Sequence[str]], np.ndarray]) -> None:
        """Take over each file that earlier code wrote, if `encode` gives the same for a sample of its keys."""
        for file in files_in(self._earlier_folders):
            sample = np.argsort([key.islower() for key in file.keys], kind="stable")[:SPOT_CHECKS]  # capitals first
            fresh = encode([file.keys[row] for row in sample])
            tolerance = SPOT_CHECK_TOLERANCE * np.abs(fresh).max()
            if fresh.shape[1] == file.size and np.abs(fresh - file.rows(sample)).max() <= tolerance:
                self.add(file.keys, file.rows(np.arange(len(file.keys))))
                with suppress(OSError):  # in a read-only dataset, it stays
                    file.path.unlink()

    def matrix(self, keys: Sequence[str], max_bytes: float = float("inf")) -> np.ndarray:
        """Zeros in row 0, which stands for no feature, and then a row per key. Memory-mapped above `max_bytes`."""
        rows = {key: row for row, key in enumerate(keys, 1)}
        matrix = np.zeros((1, 0), np.float32)
        for file in self._files():
            if not matrix.size:
                matrix = self._allocate((len(keys) + 1, file.size), max_bytes)
            wanted = np.array([rows.get(key, 0) for key in file.keys])
            matrix[wanted[wanted > 0]] = file.rows(np.flatnonzero(wanted))
        return matrix

    def _allocate(self, shape: tuple[int, int], max_bytes: float) -> np.ndarray:
        if 4 * shape[0] * shape[1] <= max_bytes:
            return np.zeros(shape, np.float32)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.folder, prefix=".") as file:  # the system's folder may itself be memory
            return np.memmap(file, np.float32, "w+", shape=shape)


def stored_caches(dataset: Path, modality: str) -> Iterator[tuple[str, FeatureCache]]:
    """Each cache that the dataset has for 'image' or 'text', with its model's name. No model is loaded."""
    names = {path.name for root in cache_folders(dataset, "features") for path in root.glob(f"{modality}-*")}
    for name in sorted(names):
        model = name.removeprefix(f"{modality}-").rpartition("-")[0]
        yield model, FeatureCache(cache_folders(dataset, f"features/{name}"))
