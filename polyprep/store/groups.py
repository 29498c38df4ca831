"""Outfits as flat arrays, so that no step needs an object per outfit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Groups:
    """Lists of item rows: `rows` holds them end to end, and `sizes` their lengths."""

    rows: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_arrow(cls, lists: pa.Array | pa.ChunkedArray) -> Self:
        return cls(np.asarray(pc.list_flatten(lists)), np.asarray(pc.list_value_length(lists)).astype(np.int64))

    @classmethod
    def join(cls, *parts: Self) -> Self:
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.sizes for part in parts]))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def owners(self) -> np.ndarray:
        """The group of each entry of `rows`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def places(self) -> np.ndarray:
        """The place of each entry of `rows` in its group."""
        return np.arange(len(self.rows)) - np.repeat(self.starts, self.sizes)

    def take(self, groups: np.ndarray) -> Self:
        """The groups at these positions, or under this mask."""
        sizes = self.sizes[groups]
        shifts = self.starts[groups] - (np.cumsum(sizes) - sizes)
        return type(self)(self.rows[np.arange(sizes.sum()) + np.repeat(shifts, sizes)], sizes)

    def keep(self, entries: np.ndarray) -> Self:
        """The same groups, each with only its entries under this mask."""
        return type(self)(self.rows[entries], self.count(entries))

    def count(self, entries: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners[entries], minlength=len(self))

    def padded(self, fill: int = -1) -> np.ndarray:
        matrix = np.full((len(self), self.sizes.max(initial=0)), fill, np.int64)
        matrix[self.owners, self.places] = self.rows
        return matrix

    def to_arrow(self, values: pa.Array | pa.ChunkedArray | None = None) -> pa.ListArray:
        """A list column of the rows, or of what `values` holds at those rows."""
        flat = pa.array(self.rows, pa.int32())
        if values is not None:
            flat = pa.chunked_array(values.take(flat)).combine_chunks()
        return pa.ListArray.from_arrays(pa.array(np.append(0, np.cumsum(self.sizes)), pa.int32()), flat)


def codes(column: pa.ChunkedArray) -> np.ndarray:
    """Small integers that are equal where the values are; -1 for null."""
    return np.asarray(column.combine_chunks().dictionary_encode().indices.fill_null(-1))


def distinct(values: np.ndarray) -> np.ndarray:
    """What `np.unique` gives for integers. That hashes them, which at a million takes a hundred times as long."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]
