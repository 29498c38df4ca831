"""The kept items of a split by category, and even draws from them."""

import numpy as np

from polyprep.curate.item_codes import ItemCodes, is_among
from polyprep.dataset.ragged import distinct

NO_ENTRY = -1
SECOND_TRIES = 24  # candidates for each draw that clashed at first
WRONG_ANSWERS = 3  # a question needs so many products beyond the outfit's


class Pools:
    """A pool of entries for each category, end to end in `rows` and `products`.

    Every use of a product is one entry, so a product is drawn as often as real outfits hold it.
    """

    def __init__(self, item_codes: ItemCodes, rows: np.ndarray) -> None:
        category = item_codes.category[rows]
        self.rows = rows[np.argsort(category, kind="stable")].astype(np.int32)
        self.products = item_codes.product[self.rows].astype(np.int32)
        self.sizes = np.bincount(category, minlength=item_codes.category.max(initial=0) + 1)
        self.starts = np.cumsum(self.sizes) - self.sizes
        # A category and a product as one integer. The stride leaves a gap, where padding falls.
        self._stride = int(item_codes.product.max(initial=0)) + 2
        self._pooled_pairs = distinct(self._pair_keys(category, item_codes.product[rows]))
        self._product_counts = np.bincount(self._pooled_pairs // self._stride, minlength=len(self.sizes))

    def _pair_keys(self, category: np.ndarray, product: np.ndarray) -> np.ndarray:
        return category.astype(np.int64) * self._stride + product

    def spare(self, category: np.ndarray, held: np.ndarray) -> np.ndarray:
        """How many products of its `category` (outfits,) each outfit lacks, given those `held` (places, outfits).

        The count stops at what any negative or question could need, so only small pools have to be searched.
        """
        places = len(held)
        enough = places + WRONG_ANSWERS
        spare = self._product_counts[category]
        in_small_pool = np.flatnonzero(spare < enough + places)
        held_sorted = np.sort(held[:, in_small_pool], axis=0)
        is_pooled = is_among(self._pair_keys(category[in_small_pool], held_sorted), self._pooled_pairs)
        is_pooled[1:] &= held_sorted[1:] != held_sorted[:-1]  # a product held twice counts once
        spare[in_small_pool] -= is_pooled.sum(axis=0)
        return np.minimum(spare, enough)

    def draw(self, category: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An entry of each outfit's `category` (outfits,) whose product is not `held` (places, outfits).

        It is NO_ENTRY where the pool has no such product.
        """
        starts = self.starts.take(category)
        sizes = self.sizes.take(category)
        entries = starts + (rng.random(len(category)) * sizes).astype(np.int64)
        clashing = np.flatnonzero((held == self.products.take(entries)).any(axis=0))
        if not len(clashing):
            return entries

        offsets = rng.random((SECOND_TRIES, len(clashing))) * sizes[clashing]
        tries = starts[clashing] + offsets.astype(np.int64)  # (tries, clashing)
        is_free = (held[:, None, clashing] != self.products[tries]).all(axis=0)
        entries[clashing] = tries[is_free.argmax(axis=0), np.arange(len(clashing))]

        for outfit in clashing[~is_free.any(axis=0)]:  # a pool that is nearly all held
            pool = np.arange(starts[outfit], starts[outfit] + sizes[outfit])
            free_entries = pool[~np.isin(self.products[pool], held[:, outfit])]
            entries[outfit] = rng.choice(free_entries) if len(free_entries) else NO_ENTRY
        return entries
