"""A catalogue's attributes as features. Columns and values go by name, so they match across datasets."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import distinct
from polyprep.dataset.reading import Dataset
from polyprep.encode.features import Features
from polyprep.store.columns import column_name, is_missing
from polyprep.store.console import log
from polyprep.store.errors import SettingsError, suggestion

Attributes = dict[str, list[str]]  # the known values of each column, in lower case
MIN_PRODUCTS = 3  # a rarer value would only name its products
MAX_VALUES = 512  # over all columns


def _columns_of(dataset: Dataset) -> list[str]:
    return ["category", *dataset.source.attributes] if dataset.source.is_catalogue else []


def _why_unusable(counts: Counter[str], products: int) -> str | None:
    if len(counts) + (counts.total() < products) < 2:
        return "the same for all"
    shared = [count for count in counts.values() if count >= MIN_PRODUCTS]
    if 2 * sum(shared) < counts.total() or len(shared) > MAX_VALUES / 2:
        return "like an id"
    return None


def choose_attributes(dataset: Dataset, product_rows: np.ndarray, asked: Sequence[str]) -> Attributes:
    """The values that these products have often enough to learn from. `asked` is columns, or 'auto' or 'none'."""
    columns = _columns_of(dataset)
    names = list(map(column_name, asked))
    if names == ["none"] or (names == ["auto"] and not columns):
        return {}
    if unknown := [name for name in names if name not in columns and names != ["auto"]]:
        raise SettingsError(f"{dataset.path}: has no attribute {unknown[0]!r}; {suggestion(unknown[0], columns)}")
    products = dataset.table("products", columns if names == ["auto"] else names).take(distinct(product_rows))

    usable = Counter[tuple[str, str]]()
    left_out = []
    for column in products.column_names:
        counts = Counter(value for value in pc.utf8_lower(products[column]).to_pylist() if not is_missing(value))
        if names == ["auto"] and (reason := _why_unusable(counts, len(products))):
            left_out.append(f"{column} ({reason})")
        else:
            usable.update({(column, value): count for value, count in counts.items() if count >= MIN_PRODUCTS})
    attributes: Attributes = {}
    for (column, value), _ in usable.most_common(MAX_VALUES):
        attributes.setdefault(column, []).append(value)
    attributes = {column: sorted(attributes[column]) for column in products.column_names if column in attributes}
    remark = f". Left out: {', '.join(left_out)}" if left_out else ""
    log.info("Attributes: %s%s", ", ".join(attributes) or "none", remark)
    return attributes


def attribute_features(dataset: Dataset, attributes: Attributes, product_rows: np.ndarray) -> Features:
    """A 1 for each known value that a product has. `product_rows` is -1 for an item whose features are not wanted."""
    size = sum(map(len, attributes.values()))
    present = [column for column in attributes if column in _columns_of(dataset)]
    if lacking := [column for column in attributes if column not in present]:
        log.warning("%s lacks the attributes %s, which the run was trained with", dataset.path, ", ".join(lacking))
    wanted = distinct(product_rows[product_rows >= 0])
    places = np.full((len(wanted), len(attributes)), -1)  # of each product's ones; -1 stands for an unseen value
    products = dataset.table("products", ["product_id", *present]).take(wanted)
    start = 0
    for number, (column, values) in enumerate(attributes.items()):
        if column in present:
            found = pc.index_in(pc.utf8_lower(products[column]), pa.array(values))
            places[:, number] = pc.add(found, start).fill_null(-1)
        start += len(values)

    # The first combination is that of no known value, which is no feature.
    combinations, combination_of_product = np.unique(
        np.vstack([np.full(len(attributes), -1), places]), axis=0, return_inverse=True
    )
    vectors = np.zeros((len(combinations), size + 1), np.float32)
    np.put_along_axis(vectors, combinations, 1, axis=1)
    numbers = combination_of_product.ravel()[np.where(product_rows >= 0, 1 + wanted.searchsorted(product_rows), 0)]
    return Features(np.ascontiguousarray(vectors[:, :-1]), numbers)
