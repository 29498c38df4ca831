"""The kept items of a split by category, and even draws from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from polyprep.store.dataset import Dataset
from polyprep.store.groups import Groups, codes, distinct

NOTHING = -1
SECOND_TRY = 24  # candidates for each draw that clashed at first


def _among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


@dataclass(frozen=True)
class Catalogue:
    """The category and product of each item row, as small integers, and the real outfits of all splits."""

    category: np.ndarray
    product: np.ndarray
    real: Groups

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        items = dataset.table("items", ["category_id", "product"])
        return cls(codes(items["category_id"]), codes(items["product"]), dataset.kept())

    @cached_property
    def _tokens(self) -> np.ndarray:
        """A random number for each product. The last, which NOTHING picks, is 0."""
        tokens = np.random.default_rng(0).integers(1, 2**63, self.product.max(initial=0) + 2, np.uint64)
        tokens[NOTHING] = 0
        return tokens

    def set_hashes(self, products: np.ndarray) -> np.ndarray:
        """A hash of the set of products in each column of a (places, outfits) matrix."""
        total = np.zeros(products.shape[1], np.uint64)
        for place, product in enumerate(products):
            total += self._tokens.take(np.where((products[:place] == product).any(axis=0), NOTHING, product))
        return total

    @cached_property
    def _real_hashes(self) -> np.ndarray:
        return np.sort(self.set_hashes(self.products_of(self.real.padded().T)))

    def is_real(self, products: np.ndarray) -> np.ndarray:
        hashes = self.set_hashes(products)
        order = hashes.argsort()  # searching in order is several times faster
        found = np.empty(len(hashes), bool)
        found[order] = _among(hashes[order], self._real_hashes)
        return found

    def products_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.where(rows == NOTHING, NOTHING, self.product[rows]), np.int32)


class Pools:
    """Every use of a product is one entry, so a product is drawn as often as real outfits hold it."""

    def __init__(self, catalogue: Catalogue, rows: np.ndarray) -> None:
        category = catalogue.category[rows]
        self.rows = rows[np.argsort(category, kind="stable")].astype(np.int32)
        self.products = catalogue.product[self.rows].astype(np.int32)
        self.sizes = np.bincount(category, minlength=catalogue.category.max(initial=0) + 1)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._width = int(catalogue.product.max(initial=0)) + 2
        self._pairs = distinct(category.astype(np.int64) * self._width + catalogue.product[rows])
        self._distinct = np.bincount(self._pairs // self._width, minlength=len(self.sizes))

    def spare(self, category: np.ndarray, held: np.ndarray) -> np.ndarray:
        """How many products of each category the matching column of `held` lacks, up to len(held) + 3."""
        enough = len(held) + 3
        spare = self._distinct[category]
        small = np.flatnonzero(spare < enough + len(held))
        own = np.sort(held[:, small], axis=0)
        pooled = _among(category[small].astype(np.int64) * self._width + own, self._pairs)
        pooled[1:] &= own[1:] != own[:-1]
        spare[small] -= pooled.sum(axis=0)
        return np.minimum(spare, enough)

    def draw(self, category: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An entry for each category whose product the matching column of `held` lacks; NOTHING if there is none."""
        starts, sizes = self.starts.take(category), self.sizes.take(category)
        entries = starts + (rng.random(len(category)) * sizes).astype(np.int64)
        clashing = np.flatnonzero((held == self.products.take(entries)).any(axis=0))
        if not len(clashing):
            return entries
        tries = starts[clashing] + (rng.random((SECOND_TRY, len(clashing))) * sizes[clashing]).astype(np.int64)
        free = (held[:, None, clashing] != self.products[tries]).all(axis=0)
        entries[clashing] = tries[free.argmax(axis=0), np.arange(len(clashing))]
        for column in clashing[~free.any(axis=0)]:  # a pool that is nearly all held
            pool = np.arange(starts[column], starts[column] + sizes[column])
            pool = pool[~np.isin(self.products[pool], held[:, column])]
            entries[column] = rng.choice(pool) if len(pool) else NOTHING
        return entries
