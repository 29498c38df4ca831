"""Outfits as flat arrays, so that no step needs an object per outfit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from scipy import sparse

PADDING = -1


@dataclass(frozen=True)
class RaggedArray:
    """Groups of unequal length, such as the item rows of outfits.

    `rows` (entries,) holds the groups end to end, and `sizes` (groups,) their lengths.
    """

    rows: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_arrow(cls, lists: pa.Array | pa.ChunkedArray) -> Self:
        rows = np.asarray(pc.list_flatten(lists))
        sizes = np.asarray(pc.list_value_length(lists))
        return cls(rows, sizes.astype(np.int64))

    @classmethod
    def join(cls, *parts: Self) -> Self:
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.sizes for part in parts]))

    @classmethod
    def grouping(cls, codes: np.ndarray, groups: int = 0) -> Self:
        """For each code from 0, the places in `codes` that hold it."""
        return cls(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=groups))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """(groups,): where each group begins in `rows`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def group_index(self) -> np.ndarray:
        """(entries,): the group of each entry."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def position(self) -> np.ndarray:
        """(entries,): the place of each entry within its group."""
        return np.arange(len(self.rows)) - np.repeat(self.starts, self.sizes)

    def take(self, groups: np.ndarray) -> Self:
        """The groups at these indices, or under this mask."""
        sizes = self.sizes[groups]
        new_starts = np.cumsum(sizes) - sizes
        shifts = self.starts[groups] - new_starts
        old_entries = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        return type(self)(self.rows[old_entries], sizes)

    def mapped(self, values: np.ndarray) -> Self:
        """The same groups, with what `values` holds at each row."""
        return type(self)(values[self.rows], self.sizes)

    def keep(self, entry_mask: np.ndarray) -> Self:
        """The same groups, each with only its entries under the mask."""
        return type(self)(self.rows[entry_mask], self.count(entry_mask))

    def less_each(self) -> Self:
        """A group for each entry: its own group without it."""
        own_groups = self.take(self.group_index)
        return own_groups.keep(own_groups.position != self.position[own_groups.group_index])

    def count(self, entry_mask: np.ndarray) -> np.ndarray:
        """(groups,): how many of each group's entries are under the mask."""
        return np.bincount(self.group_index[entry_mask], minlength=len(self))

    def places_in(self, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each entry that the sorted `pool` holds: its group, and its place in the pool."""
        places = pool.searchsorted(self.rows).clip(max=len(pool) - 1)
        is_pooled = pool[places] == self.rows
        return self.group_index[is_pooled], places[is_pooled]

    def padded(self) -> np.ndarray:
        """(groups, largest size), filled up with PADDING."""
        matrix = np.full((len(self), self.sizes.max(initial=0)), PADDING, np.int64)
        matrix[self.group_index, self.position] = self.rows
        return matrix

    def holdings(self, width: int) -> "sparse.csr_matrix":
        """(groups, width): how often each group holds each row."""
        from scipy import sparse  # slow to import

        return sparse.csr_matrix((np.ones(len(self.rows)), (self.group_index, self.rows)), shape=(len(self), width))

    def to_arrow(self, values: pa.Array | pa.ChunkedArray | None = None) -> pa.ListArray:
        """A list column of the rows, or of what `values` holds at those rows."""
        flat = pa.array(self.rows, pa.int32())
        if values is not None:
            flat = pa.chunked_array(values.take(flat)).combine_chunks()
        offsets = pa.array(np.append(0, np.cumsum(self.sizes)), pa.int32())
        return pa.ListArray.from_arrays(offsets, flat)


def integer_codes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Small integers that are equal where the values are, in order of first appearance; -1 for null."""
    return np.asarray(pc.index_in(column, pc.unique(column).drop_null()).fill_null(-1))


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """(count,): the first row that has each code, or -1 if none does. A code of -1 is passed over."""
    rows = np.flatnonzero(codes >= 0)
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes[rows], rows)
    return np.where(firsts < len(codes), firsts, -1)


def distinct(values: np.ndarray) -> np.ndarray:
    """What `np.unique` gives for integers. That hashes them, which at a million takes a hundred times as long."""
    ordered = np.sort(values)
    is_first = np.diff(ordered, prepend=ordered[:1] - 1) > 0
    return ordered[is_first]
