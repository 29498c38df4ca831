"""Negative outfits, drawn for a whole split at once."""

from typing import NamedTuple

import numpy as np

from polyprep.curate.pools import NOTHING, Catalogue, Pools
from polyprep.store.groups import Groups

ATTEMPTS = 64  # draws that may all turn out to be real outfits before an outfit is given up


class Negatives(NamedTuple):
    outfits: Groups
    sources: np.ndarray  # the positive that each was made from, in rising order
    replaced: np.ndarray


def wanted_replacements(sizes: np.ndarray, strategy: str, k: int) -> np.ndarray:
    return np.clip(sizes if strategy == "k" else sizes - 2, 0, k)


class Sampler:
    """Matrices here are (places, outfits), so that each operation runs along a long, contiguous row."""

    def __init__(self, catalogue: Catalogue, outfits: Groups, strategy: str, k: int) -> None:
        self.catalogue, self.outfits = catalogue, outfits
        self.pools = Pools(catalogue, outfits.rows)
        self.rows = np.ascontiguousarray(outfits.padded().T, np.int32)
        self.products = catalogue.products_of(self.rows)
        self.category = catalogue.category[self.rows]
        self.wanted = wanted_replacements(outfits.sizes, strategy, k)

        allowed = self.rows != NOTHING
        if strategy == "k**":
            allowed &= np.arange(len(self.rows))[:, None] >= outfits.sizes - self.wanted
        self.spare = np.zeros(self.rows.shape, np.int64)
        for place, category in enumerate(self.category):
            self.spare[place] = self.pools.spare(category, self.products)
        self.eligible = allowed & (self.spare > 0)
        # An outfit is tight if it has more places of some category than there are products to fill them.
        rivals = np.zeros(self.rows.shape, np.int64)
        for category, eligible in zip(self.category, self.eligible, strict=True):
            rivals += (self.category == category) & eligible
        self.tight = (self.eligible & (rivals > self.spare)).any(axis=0)
        self.candidates = np.flatnonzero(self.eligible.any(axis=0) & (self.wanted > 0))

    def draw(self, rng: np.random.Generator, per_outfit: int = 1) -> Negatives:
        """`per_outfit` negatives for each outfit that can have one."""
        sources = np.repeat(self.candidates, per_outfit)
        rows, failed = self._attempt(sources, rng)
        for _ in range(ATTEMPTS):
            if not len(failed):
                break
            rows[:, failed], again = self._attempt(sources[failed], rng)
            failed = failed[again]
        if len(failed):
            whole = ~np.isin(sources, sources[failed])
            rows, sources = rows[:, whole], sources[whole]
        replaced = (rows != self.rows.take(sources, axis=1)).sum(axis=0)
        flat = rows.T.ravel()
        return Negatives(Groups(flat[flat != NOTHING], self.outfits.sizes[sources]), sources, replaced)

    def _attempt(self, sources: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows, own = self.rows.take(sources, axis=1), self.products.take(sources, axis=1)
        held = np.concatenate([own, own])  # the outfit's products, then the negative's
        stuck = np.zeros(len(sources), bool)
        for place, chosen in enumerate(self._choose_places(sources, rng)):
            columns = np.flatnonzero(chosen)
            so_far = held[: len(own) + place].take(columns, axis=1)
            entries = self.pools.draw(self.category[place].take(sources.take(columns)), so_far, rng)
            stuck[columns[entries == NOTHING]] = True
            rows[place, columns] = self.pools.rows.take(entries)
            held[len(own) + place, columns] = self.pools.products.take(entries)
        return rows, np.flatnonzero(stuck | self.catalogue.is_real(held[len(own) :]))

    def _choose_places(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen = self.eligible.take(sources, axis=1)
        if len(tight := np.flatnonzero(self.tight[sources])):
            chosen[:, tight] = self._thin(sources[tight], rng)
        # Selection sampling: each place is taken with probability (still wanted) / (still to come).
        wanted, left = self.wanted.take(sources).astype(np.float32), chosen.sum(axis=0, dtype=np.float32)
        for place, chance in zip(chosen, rng.random(chosen.shape, np.float32), strict=True):
            passed_over = chance * left >= wanted
            left -= place
            place &= ~passed_over
            wanted -= place
        return chosen

    def _thin(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Leave each category only as many eligible places as it has spare products, chosen at random."""
        category, eligible = self.category[:, sources], self.eligible[:, sources]
        priority = rng.random(category.shape)
        ahead = (category[:, None] == category) & eligible[:, None] & (priority[:, None] < priority)
        return eligible & (ahead.sum(axis=0) < self.spare[:, sources])
