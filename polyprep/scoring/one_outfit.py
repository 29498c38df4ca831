"""Scoring a single outfit, whose items may also come from a file or a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polyprep.dataset.reading import Dataset
from polyprep.images.decoder import decode
from polyprep.scoring.outfit_files import read_outfit
from polyprep.scoring.scorer import Item, OutfitScore, Scorer
from polyprep.scoring.settings import ScoreSettings
from polyprep.store.errors import PolyprepError
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike


def _stored_items(photos: list[bytes | None], names: list[str]) -> list[Item]:
    return [Item(decode(data).image if data else None, name) for data, name in zip(photos, names, strict=True)]


def _dataset_items(dataset: Dataset, item_ids: Sequence[int]) -> list[Item]:
    table = dataset.table("items", ["item_id", "name"])
    all_ids = np.asarray(table["item_id"])
    rows = []
    for item_id in item_ids:
        matches = np.flatnonzero(all_ids == item_id)
        if not len(matches):
            raise PolyprepError(f"{dataset.path}: has no item {item_id}")
        rows.append(int(matches[0]))
    return _stored_items(dataset.images(rows), dataset.texts(table["name"].take(rows)))


def _dataset_products(dataset: Dataset, product_ids: Sequence[str]) -> list[Item]:
    names = dataset.table("products", ["name"])[0].take(dataset.product_rows(product_ids))
    return _stored_items(dataset.photos(product_ids), dataset.texts(names))


@public
def score(
    run: PathLike,
    items: Sequence[Item | tuple[PathLike | None, str | None] | PathLike] = (),
    *,
    settings: ScoreSettings,
) -> OutfitScore:
    """Score one outfit, overall and by style. For many outfits, use `Scorer`.

    Args:
        run: A finished run.
        items: Each an `Item`, an (image, text) pair or a photo's path. Those of `outfit`, `item_id` and
            `product` join them.

    Returns:
        The score, the verdict, the styles, and the item that fits least.

    Example:
        >>> result = polyprep.score("out/run", [(None, "lace blouse"), (None, "maxi skirt")], style="boho")
        >>> overall, as_boho = result.score, result.styles["boho"]
    """
    scorer, outfit = Scorer(run, settings.device), list(items)
    if settings.outfit:
        outfit += read_outfit(settings.outfit)
    if settings.item_id:
        outfit += _dataset_items(scorer.run.dataset(settings.dataset), settings.item_id)
    first_product = len(outfit)
    if settings.product:
        outfit += _dataset_products(scorer.run.dataset(settings.dataset), settings.product)
    [result] = scorer.score([outfit], style=settings.style, keywords=settings.keywords, method=settings.method)
    return replace(result, items=[*result.items[:first_product], *settings.product])
