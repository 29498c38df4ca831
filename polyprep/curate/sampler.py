"""Negative outfits, drawn for a whole split at once."""

from typing import NamedTuple

import numpy as np

from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.pools import NO_ENTRY, Pools
from polyprep.dataset.ragged import PADDING, RaggedArray

RETRIES = 64  # further draws that may all turn out to be real outfits before an outfit is given up


class Negatives(NamedTuple):
    """Drawn outfits, and for each the positive that it was made from and how many items were replaced."""

    outfits: RaggedArray
    sources: np.ndarray  # in rising order
    replaced: np.ndarray


def wanted_replacements(sizes: np.ndarray, strategy: str, k: int) -> np.ndarray:
    """How many items the strategy replaces in outfits of these sizes, if the pools allow."""
    replaceable = sizes if strategy == "k" else sizes - 2
    return np.clip(replaceable, 0, k)


class Sampler:
    """Draws negatives for the outfits of one split. What does not depend on chance is worked out once, here.

    Matrices are (places, outfits), so that each operation runs along a long, contiguous row.
    """

    def __init__(self, item_codes: ItemCodes, outfits: RaggedArray, strategy: str, k: int) -> None:
        self.item_codes = item_codes
        self.outfits = outfits
        self.pools = Pools(item_codes, outfits.rows)
        self.wanted = wanted_replacements(outfits.sizes, strategy, k)  # (outfits,)

        self.rows = np.ascontiguousarray(outfits.padded().T, np.int32)
        self.products = item_codes.products_of(self.rows)
        self.category = item_codes.category[self.rows]
        self.spare = np.zeros(self.rows.shape, np.int64)  # products that could go in each place
        for place, category in enumerate(self.category):
            self.spare[place] = self.pools.spare(category, self.products)
        self.eligible = self._allowed_places(strategy) & (self.spare > 0)

        self.needs_thinning = self._has_too_many_places()  # (outfits,)
        self.can_have_negative = self.eligible.any(axis=0) & (self.wanted > 0)  # (outfits,)

    def _allowed_places(self, strategy: str) -> np.ndarray:
        """The places that the strategy may replace."""
        allowed = self.rows != PADDING
        if strategy == "k**":
            place = np.arange(len(self.rows))[:, None]
            allowed &= place >= self.outfits.sizes - self.wanted
        return allowed

    def _has_too_many_places(self) -> np.ndarray:
        """Whether each outfit has more eligible places of some category than there are products to fill them."""
        same_category_count = np.zeros(self.rows.shape, np.int64)
        for category, eligible in zip(self.category, self.eligible, strict=True):
            same_category_count += (self.category == category) & eligible
        return (self.eligible & (same_category_count > self.spare)).any(axis=0)

    def draw(self, rng: np.random.Generator, per_outfit: int = 1) -> Negatives:
        """`per_outfit` negatives for each outfit that can have one."""
        sources = np.repeat(np.flatnonzero(self.can_have_negative), per_outfit)
        rows, failed = self._attempt(sources, rng)
        for _ in range(RETRIES):
            if not len(failed):
                break
            rows[:, failed], failed_again = self._attempt(sources[failed], rng)
            failed = failed[failed_again]
        if len(failed):  # an outfit has all its negatives, or none
            is_complete = ~np.isin(sources, sources[failed])
            rows = rows[:, is_complete]
            sources = sources[is_complete]

        replaced = (rows != self.rows.take(sources, axis=1)).sum(axis=0)
        end_to_end = rows.T.ravel()
        outfits = RaggedArray(end_to_end[end_to_end != PADDING], self.outfits.sizes[sources])
        return Negatives(outfits, sources, replaced)

    def _attempt(self, sources: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A negative of each source outfit, as (places, sources) item rows, and the indices of those that failed."""
        rows = self.rows.take(sources, axis=1)
        places = len(rows)
        # The positive's products above the negative's, so that one slice holds all that a replacement must avoid.
        products = np.tile(self.products.take(sources, axis=1), (2, 1))
        negative_products = products[places:]
        ran_out = np.zeros(len(sources), bool)
        for place, is_chosen in enumerate(self._choose_places(sources, rng)):
            chosen = np.flatnonzero(is_chosen)
            category = self.category[place].take(sources.take(chosen))
            to_avoid = products[: places + place].take(chosen, axis=1)
            entries = self.pools.draw(category, to_avoid, rng)
            ran_out[chosen[entries == NO_ENTRY]] = True
            rows[place, chosen] = self.pools.rows.take(entries)
            negative_products[place, chosen] = self.pools.products.take(entries)
        failed = ran_out | self.item_codes.is_real(negative_products)
        return rows, np.flatnonzero(failed)

    def _choose_places(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A (places, sources) mask of the places to replace: an even choice among the eligible ones."""
        chosen = self.eligible.take(sources, axis=1)
        to_thin = np.flatnonzero(self.needs_thinning[sources])
        if len(to_thin):
            chosen[:, to_thin] = self._thin(sources[to_thin], rng)

        # Selection sampling: each place is taken with probability (still wanted) / (still to come).
        still_wanted = self.wanted.take(sources).astype(np.float32)
        still_to_come = chosen.sum(axis=0, dtype=np.float32)
        chances = rng.random(chosen.shape, np.float32)
        for place, chance in enumerate(chances):
            is_taken = chance * still_to_come < still_wanted
            still_to_come -= chosen[place]
            chosen[place] &= is_taken
            still_wanted -= chosen[place]
        return chosen

    def _thin(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A (places, sources) mask that leaves each category only as many eligible places as it has spare products."""
        category = self.category[:, sources]
        eligible = self.eligible[:, sources]
        priority = rng.random(category.shape)
        # These are (other places, places, sources).
        competes = (category[:, None] == category) & eligible[:, None]
        comes_first = priority[:, None] < priority
        places_ahead = (competes & comes_first).sum(axis=0)
        return eligible & (places_ahead < self.spare[:, sources])
