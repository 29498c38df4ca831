"""The categories that a network tells apart."""

from typing import NamedTuple

import numpy as np

from polyprep.dataset.ragged import first_rows, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.store.console import log

MAX_CATEGORIES = 512  # the network has a weight for each pair of them
RARE = "other categories"


class Categories(NamedTuple):
    """`codes` and `type_codes` have an entry for each item row, and `names` and `types` one for each code."""

    codes: np.ndarray
    type_codes: np.ndarray
    names: list[str]
    types: list[str]  # the semantic category or, where that is unknown, the name


def _commonest(codes: np.ndarray, train_rows: np.ndarray) -> np.ndarray:
    """Codes below MAX_CATEGORIES, of which the rarest in training share the last."""
    log.warning(
        "The dataset has %s categories, so the model treats all but the commonest %d as one. Coarser ones train "
        "better: build it with --column category=NAME",
        *(f"{codes.max() + 1:,}", MAX_CATEGORIES - 1),
    )
    uses = np.bincount(codes[train_rows], minlength=codes.max() + 1)
    rank = np.argsort(np.argsort(-uses, kind="stable"))
    return np.minimum(rank, MAX_CATEGORIES - 1)[codes]


def categories_of(dataset: Dataset, train_rows: np.ndarray) -> Categories:
    kept = dataset.table("kept_items", ["row", "category_id", "semantic_category"])
    kept_rows = np.asarray(kept["row"])
    item_count = sum(dataset.source.items.values())
    codes = np.zeros(item_count, np.int64)
    codes[kept_rows] = integer_codes(kept["category_id"])
    has_too_many = codes.max() >= MAX_CATEGORIES
    if has_too_many:
        codes = _commonest(codes, train_rows)

    examples = kept.take(first_rows(codes[kept_rows], int(codes.max()) + 1)).to_pydict()
    names = dataset.category_labels(examples["category_id"])
    types = [
        name if kind == "unknown" else kind for name, kind in zip(names, examples["semantic_category"], strict=True)
    ]
    if has_too_many:
        names[-1] = types[-1] = RARE
    type_numbers = {kind: number for number, kind in enumerate(dict.fromkeys(types))}
    return Categories(codes, np.array([type_numbers[kind] for kind in types])[codes], names, types)
