"""Features as arrays, and which photo or name each item's comes from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from polyprep.dataset.ragged import distinct
from polyprep.dataset.reading import Dataset
from polyprep.images.decoder import DECODER_VERSION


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


def names_of(dataset: Dataset, rows: np.ndarray) -> list[str]:
    """A name for every item row, left empty outside `rows`."""
    names = item_names(dataset)
    return np.where(np.isin(np.arange(len(names)), rows), np.array(names, object), "").tolist()


def image_keys(dataset: Dataset, photos: np.ndarray) -> list[str]:
    """A photo's key in the cache is its hash and, unless every decoder agrees on its pixels, the decoder's version."""
    if not len(photos):
        return []
    hashes, is_plain = dataset.table("photo_facts", ["image_sha256", "plain_jpeg"]).take(photos).columns
    return pc.if_else(is_plain, hashes, pc.binary_join_element_wise(hashes, DECODER_VERSION, "/")).to_pylist()


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
