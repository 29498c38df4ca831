"""Items as small integers, and the test of whether a set of products is a real outfit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.ragged import PADDING, RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset


def is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """`np.isin`, for candidates that are sorted already."""
    nearest = ordered.take(ordered.searchsorted(values), mode="clip")
    return nearest == values


@dataclass(frozen=True)
class ItemCodes:
    """The `category` and `product` of each item row, as small integers, and the `real` outfits of all splits.

    A replacement has the same `category`. For a negative set, that code stands for whatever its settings ask to share.
    """

    category: np.ndarray
    product: np.ndarray
    real: RaggedArray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        items = dataset.table("items", ["category_id", "product_row"])
        return cls(integer_codes(items["category_id"]), np.asarray(items["product_row"]), dataset.kept())

    def pooled_by(self, dataset: Dataset, settings: NegativeSettings) -> Self:
        shared = self.category if settings.same == "category" else np.zeros_like(self.category)
        if settings.same == "type":
            kept = dataset.table("kept_items", ["row", "semantic_category"])
            shared[kept["row"]] = integer_codes(kept["semantic_category"])
        if settings.within:
            column = dataset.table("products", [dataset.product_column(settings.within)])[0]
            values = 1 + integer_codes(pc.utf8_lower(column))[self.product].astype(np.int64)  # 0 for none
            shared = integer_codes(pa.array(shared * (values.max() + 1) + values))
        return replace(self, category=shared)

    def products_of(self, rows: np.ndarray) -> np.ndarray:
        """The product of each item row in an array of any shape. Padding stays padding."""
        return np.ascontiguousarray(np.where(rows == PADDING, PADDING, self.product[rows]), np.int32)

    @cached_property
    def _product_tokens(self) -> np.ndarray:
        """A random number for each product. The last, which PADDING picks, is 0."""
        tokens = np.random.default_rng(0).integers(1, 2**63, self.product.max(initial=0) + 2, np.uint64)
        tokens[PADDING] = 0
        return tokens

    def _set_hashes(self, products: np.ndarray) -> np.ndarray:
        """From (places, outfits) to (outfits,): the sum of the tokens of each outfit's distinct products."""
        hashes = np.zeros(products.shape[1], np.uint64)
        for place, product in enumerate(products):
            is_repeat = (products[:place] == product).any(axis=0)
            hashes += self._product_tokens.take(np.where(is_repeat, PADDING, product))
        return hashes

    @cached_property
    def _real_hashes(self) -> np.ndarray:
        real_products = self.products_of(self.real.padded().T)
        return np.sort(self._set_hashes(real_products))

    def is_real(self, products: np.ndarray) -> np.ndarray:
        """From (places, outfits) to (outfits,): whether some real outfit has just these products."""
        hashes = self._set_hashes(products)
        order = hashes.argsort()  # searching in order is several times faster
        found = np.empty(len(hashes), bool)
        found[order] = is_among(hashes[order], self._real_hashes)
        return found
