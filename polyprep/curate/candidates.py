"""The products that may complete an outfit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.selection import KEPT_GROUPS
from polyprep.curate.settings import FilterSettings
from polyprep.curate.taxonomy import stored_kinds
from polyprep.dataset.ragged import RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset


def product_outfits(dataset: Dataset, split: str | None) -> RaggedArray:
    """The kept outfits as rows of the products table. There are none if the dataset lacks the split, or a filter."""
    if "filter" not in dataset.folder.steps or split not in (None, *dataset.splits):
        return RaggedArray(np.zeros(0, np.int64), np.zeros(0, np.int64))
    return dataset.kept(split).mapped(dataset.item_products())


@dataclass(frozen=True)
class Candidates:
    """Arrays have an entry for each row of the products table, and `category_names` one for each `category` code."""

    category: np.ndarray
    category_names: list[str]
    types: pa.ChunkedArray  # semantic categories
    is_offered: np.ndarray  # false for a kind of product that the filter drops, such as furniture
    train_uses: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        step = dataset.folder.steps.get("filter")
        settings = FilterSettings(**step.settings if step else {})
        products = dataset.table("products", ["category_id", "semantic_category"])
        groups, types = stored_kinds(dataset, products)
        is_offered = np.array(pc.is_in(groups, pa.array([*KEPT_GROUPS[settings.keep], "unknown"])))
        is_offered[product_outfits(dataset, None).rows] = True  # in Maryland, a use may have another category

        return cls(
            category=integer_codes(products["category_id"]),
            category_names=dataset.category_labels(pc.unique(products["category_id"]).to_pylist()),
            types=types,
            is_offered=is_offered,
            train_uses=np.bincount(product_outfits(dataset, "train").rows, minlength=len(products)),
        )
