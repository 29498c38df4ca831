"""Whole outfits: which types of item an outfit lacks, and a varied choice of products to fill them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polyprep.dataset.ragged import first_rows, integer_codes

CLASH_SHARE = 0.5  # two types clash if outfits hold both less often than this share of chance
MISMATCH_WEIGHT = 0.02  # of a training outfit, for each of the given types that it lacks
MOST_WAYS, RAREST_CHOICE = 20, 0.2  # to complete one outfit; the rarest as a share of the commonest
REUSE_PENALTY = 1e3  # more than any two fits differ, so a product recurs only when its type has no other


class Shapes:
    """The types of item that training outfits hold together, such as a dress, shoes and a bag."""

    def __init__(self, shapes: Sequence[tuple[Sequence[str], int]]) -> None:
        outfits_with: Counter[str] = Counter()
        for types, count in shapes:
            outfits_with.update(dict.fromkeys(types, count))
        # Rare types, which are mostly the clothes, come first. Shoes and bags are then chosen to suit them.
        self.types = sorted(outfits_with, key=lambda name: (outfits_with[name], name))
        self.holds = np.array([[name in types for name in self.types] for types, _ in shapes])  # (shapes, types)
        self.counts = np.array([count for _, count in shapes], float)
        together = (self.holds.T * self.counts) @ self.holds
        by_chance = np.outer(together.diagonal(), together.diagonal()) / self.counts.sum()
        self.clashes = (together < CLASH_SHARE * by_chance) | np.eye(len(self.types), dtype=bool)

    def lacking(self, given: frozenset[str], on_offer: frozenset[str]) -> list[tuple[str, ...]]:
        """The usual ways to complete an outfit that holds the `given` types, commonest first."""
        is_given, is_on_offer = (np.array([name in names for name in self.types]) for names in (given, on_offer))
        additions = self.holds & is_on_offer & ~self.clashes[is_given].any(axis=0)
        mismatches = (is_given & ~self.holds).sum(axis=1) + (self.holds & ~is_given & ~additions).sum(axis=1)
        clash_counts = additions.astype(np.float32) @ self.clashes.astype(np.float32) * additions
        is_sound = clash_counts.max(axis=1) == 1  # each type clashes with itself
        additions = additions[is_sound]
        shape_weights = (self.counts * MISMATCH_WEIGHT**mismatches)[is_sound]
        way_of_shape = integer_codes(pa.array(list(map(bytes, np.packbits(additions, axis=1))), pa.binary()))
        weights = np.bincount(way_of_shape, shape_weights)
        examples = first_rows(way_of_shape, len(additions))
        usual_ways = [
            way
            for way in np.argsort(-weights, kind="stable")[:MOST_WAYS]
            if weights[way] >= RAREST_CHOICE * weights.max()
        ]
        return [tuple(self.types[number] for number in np.flatnonzero(additions[examples[way]])) for way in usual_ways]


class Shortlist(NamedTuple):
    """The products of one type that suit the given items best."""

    product_rows: np.ndarray
    vectors: np.ndarray
    priors: np.ndarray


class Built(NamedTuple):
    """What completes one outfit. Its `score` is the mean fit of its products."""

    score: float
    product_rows: dict[str, int]  # by type


def build_outfits(
    given: np.ndarray, ways: Sequence[tuple[str, ...]], shortlists: Mapping[str, Shortlist], count: int
) -> list[Built]:
    """Up to `count` outfits for the vectors `given` (items, size), best first. Each pick suits all before it."""
    penalties = {name: np.zeros(len(shortlist.priors), np.float32) for name, shortlist in shortlists.items()}
    outfits: dict[frozenset[int], Built] = {}
    for number in range(count if ways else 0):
        picks: dict[str, int] = {}
        total = given.sum(axis=0)
        fits = []
        for name in ways[number % len(ways)]:
            shortlist = shortlists[name]
            own_fits = shortlist.vectors @ total / (len(given) + len(picks)) + shortlist.priors
            best = (own_fits - penalties[name]).argmax()
            penalties[name][best] += REUSE_PENALTY
            picks[name] = int(shortlist.product_rows[best])
            fits.append(float(own_fits[best]))
            total = total + shortlist.vectors[best]
        outfits.setdefault(frozenset(picks.values()), Built(sum(fits) / len(fits), picks))
    return sorted(outfits.values(), key=lambda outfit: -outfit.score)
