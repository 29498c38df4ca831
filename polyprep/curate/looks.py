"""Outfits that are one look: they share more than half of the smaller one's products.

Comparing all outfits that share a product would take quadratic time. But two that must share t of m products share any
s of the smaller one's m - t + s rarest, so outfits are joined on hashes of such subsets, and few are left to compare.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from polyprep.dataset.ragged import RaggedArray, distinct

ENTRIES_AT_ONCE = 1 << 20
Pairs = tuple[np.ndarray, np.ndarray]


class SizeBand(NamedTuple):
    """Outfits of these sizes are joined on subsets of one size. If it `is_proof`, a shared subset is enough."""

    sizes: range
    subset_size: int
    is_proof: bool


BANDS = [
    SizeBand(range(2, 4), 2, True),
    SizeBand(range(4, 6), 3, True),
    SizeBand(range(6, 13), 3, False),
    SizeBand(range(13, 1 << 30), 2, False),  # they have too many triples
]


def _to_share(size: np.ndarray | int) -> np.ndarray | int:
    return size // 2 + 1


def _hashed_subsets(
    outfits: RaggedArray, tokens: np.ndarray, band: SizeBand, as_smaller: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Hashes and their outfits: for the smaller outfit of a pair, of its rarest products; for the larger, of all."""
    for size in distinct(outfits.sizes).tolist():
        if size < band.sizes.start or (as_smaller and size not in band.sizes):
            continue
        considered = size - _to_share(size) + band.subset_size if as_smaller else size
        subsets = np.array(list(combinations(range(considered), band.subset_size)))
        members = np.flatnonzero(outfits.sizes == size)
        for some in np.array_split(members, -(-len(members) * len(subsets) // ENTRIES_AT_ONCE)):
            own_tokens = tokens[outfits.take(some).rows].reshape(-1, size)
            hashes = sum(own_tokens[:, places] for places in subsets.T)
            yield np.ravel(hashes), np.repeat(some.astype(np.int32), len(subsets))


def _shared_counts(first: RaggedArray, second: RaggedArray) -> np.ndarray:
    """(pairs,): how many products the outfits of each pair share."""
    stride = max(first.rows.max(initial=0), second.rows.max(initial=0)) + 1
    keys = np.sort(np.concatenate([of.group_index * stride + of.rows for of in (first, second)]), kind="stable")
    return np.bincount(keys[1:][keys[1:] == keys[:-1]] // stride, minlength=len(first))


def _band_pairs(smaller: RaggedArray, larger: RaggedArray, tokens: np.ndarray, band: SizeBand) -> Iterator[Pairs]:
    if not (indexed := list(_hashed_subsets(smaller, tokens, band, as_smaller=True))):
        return
    hashes, owners = map(np.concatenate, zip(*indexed, strict=True))
    order = hashes.argsort()
    hashes, owners = hashes[order], owners[order]
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    owners_by_hash = RaggedArray(owners, np.diff(starts, append=len(owners)))
    hashes = hashes[starts]
    partner_by_hash = np.full(len(hashes), -1)

    for probes, probing in _hashed_subsets(larger, tokens, band, as_smaller=False):
        order = probes.argsort()  # searching in order is several times faster
        places = np.minimum(hashes.searchsorted(probes[order]), len(hashes) - 1)
        is_hit = hashes[places] == probes[order]
        places, probing = places[is_hit], probing[order][is_hit]
        if band.is_proof:  # all who hold the subset are alike, so one partner each is enough to link them
            partner_by_hash[places] = probing
            yield owners[starts[places]], probing
            continue
        pieces = 1 + owners_by_hash.sizes[places].sum() // ENTRIES_AT_ONCE
        for some_places, some_probing in zip(*(np.array_split(of, pieces) for of in (places, probing)), strict=True):
            candidates = owners_by_hash.take(some_places)
            keys = distinct(candidates.rows.astype(np.int64) * len(larger) + some_probing[candidates.group_index])
            first, second = np.divmod(keys, len(larger))
            is_alike = _shared_counts(smaller.take(first), larger.take(second)) >= _to_share(smaller.sizes[first])
            yield first[is_alike], second[is_alike]

    partners = partner_by_hash[owners_by_hash.group_index]
    yield owners[partners >= 0], partners[partners >= 0]


class Looks:
    """Finds the repeated looks among `outfits`, whose rows are product codes from 0."""

    def __init__(self, outfits: RaggedArray) -> None:
        uses = np.bincount(outfits.rows, minlength=1)
        rarity_rank = np.argsort(np.argsort(uses, kind="stable"))
        owners, ranks = np.divmod(distinct(outfits.group_index * len(uses) + rarity_rank[outfits.rows]), len(uses))
        # Each outfit has each of its products once, rarest first.
        self.outfits = RaggedArray(ranks, np.bincount(owners, minlength=len(outfits)))
        self.tokens = np.random.default_rng(0).integers(0, 2**64, len(uses), np.uint64)

    def _pairs(self, smaller: RaggedArray, larger: RaggedArray) -> Iterator[Pairs]:
        """Alike pairs. Not all of them, but enough to link every outfit with each that it is like."""
        for band in BANDS:
            yield from _band_pairs(smaller, larger, self.tokens, band)

    def groups(self) -> np.ndarray:
        """(outfits,): a number for each look. Two outfits are of one look if a chain of alike ones joins them."""
        from scipy.sparse import coo_matrix, csgraph  # slow to import, and most builds split nothing

        group = np.arange(len(self.outfits))
        for first, second in self._pairs(self.outfits, self.outfits):
            is_new = group[first] != group[second]
            if is_new.any():
                ends = (group[first[is_new]], group[second[is_new]])
                links = coo_matrix((np.ones(is_new.sum(), bool), ends), shape=(len(group), len(group)))
                group = csgraph.connected_components(links, directed=False)[1][group]
        return group

    def repeats(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Whether each of the `later` outfits is like one of the `earlier`. Both are indices."""
        earlier_outfits = self.outfits.take(earlier)
        later_outfits = self.outfits.take(later)
        is_repeat = np.zeros(len(later), bool)
        for _, found in self._pairs(earlier_outfits, later_outfits):
            is_repeat[found] = True
        for found, _ in self._pairs(later_outfits, earlier_outfits):
            is_repeat[found] = True
        return is_repeat
