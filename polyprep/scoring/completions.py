"""What `complete` returns: objects for one outfit, and a table for many."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from polyprep.scoring.assortment import Assortment
from polyprep.scoring.completer import Suggestions


@dataclass(frozen=True)
class Suggestion:
    """A product to add. Its `score` is higher for a better fit, and compares only within one completion."""

    product_id: str
    name: str
    category: str
    score: float


@dataclass(frozen=True)
class WholeOutfit:
    """The `products` that, with the given items, make an outfit. They all have its `score`."""

    score: float
    products: list[Suggestion]


@dataclass(frozen=True)
class Completion:
    """For the given `items`: the best `suggestions` of each wanted category or, if none was, whole `outfits`."""

    items: list[str]
    suggestions: dict[str, list[Suggestion]]
    outfits: list[WholeOutfit]


def as_completion(
    items: list[str], wanted: Sequence[str], found: Suggestions, kinds: list[str], assortment: Assortment
) -> Completion:
    """From the suggestions for one outfit."""
    ids, categories = (column.take(found.product_row).to_pylist() for column in (assortment.ids, assortment.categories))
    names = assortment.dataset.texts(assortment.names.take(found.product_row))
    suggestions = map(Suggestion, ids, names, categories, found.score.tolist())
    by_kind: dict[str, list[Suggestion]] = {assortment.kind(word): [] for word in wanted}
    by_rank: dict[int, list[Suggestion]] = {}
    for suggestion, kind, rank in zip(suggestions, found.kind, found.rank.tolist(), strict=True):
        (by_kind[kinds[kind]] if wanted else by_rank.setdefault(rank, [])).append(suggestion)
    return Completion(items, by_kind, [WholeOutfit(products[0].score, products) for products in by_rank.values()])


def as_table(outfit_ids: Sequence[str], found: Suggestions, kinds: list[str], assortment: Assortment) -> pa.Table:
    return pa.table(
        {
            "outfit_id": pa.array(outfit_ids, pa.string()).take(found.outfit),
            "wanted": pa.array(kinds).take(found.kind),
            "rank": found.rank.astype("int32"),
            "product_id": assortment.ids.take(found.product_row),
            "score": found.score.astype(float).round(4),
        }
    )
