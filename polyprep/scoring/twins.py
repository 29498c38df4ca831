"""The products that are the same as a given item, and so add nothing to its outfit."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.scoring.items import Item, path_of
from polyprep.store.disk import file_sha256


class Twins:
    """Shops list one garment under several ids, such as one for each size, and Polyvore often does too."""

    def __init__(self, dataset: Dataset) -> None:
        products = dataset.table("products", ["product_id", "category_id", "image_sha256", "name"])
        self._has_photos = dataset.has_images
        self._photos = products["image_sha256"].fill_null("")
        self._names = pc.utf8_lower(pc.utf8_trim_whitespace(pa.array(dataset.texts(products["name"]), pa.string())))
        looks = pc.binary_join_element_wise(self._photos, self._names, "")
        looks = pc.if_else(pc.equal(looks, ""), products["product_id"], looks)
        self._code = integer_codes(pc.binary_join_element_wise(products["category_id"].cast(pa.string()), looks, " "))
        self._members = RaggedArray.grouping(self._code)

    @cached_property
    def is_first(self) -> np.ndarray:
        """Whether each product is the first of its twins."""
        return self._members.rows[self._members.starts][self._code] == np.arange(len(self._code))

    def of_products(self, rows: np.ndarray) -> RaggedArray:
        """For each product: itself, and those of its category with the same photo and name."""
        return self._members.take(self._code[rows])

    @cached_property
    def _rows_by_photo_or_name(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for column in (self._photos, self._names):
            for row, key in enumerate(column.to_pylist()):
                if key:
                    rows.setdefault(key, []).append(row)
        return rows

    def of_own_items(self, items: list[Item]) -> RaggedArray:
        """For each item: the products with its very photo or, where photos cannot be compared, with its name."""
        paths = [path_of(item) if self._has_photos else "" for item in items]
        keys = [
            file_sha256(path) if path else (item.text or "").strip().lower()
            for item, path in zip(items, paths, strict=True)
        ]
        found = [self._rows_by_photo_or_name.get(key, []) for key in keys]
        return RaggedArray(np.array([row for rows in found for row in rows], int), np.array(list(map(len, found)), int))
