"""The `score` command: one outfit, whose items may also come from a file or a dataset, or a file of many."""

from collections.abc import Callable, Sequence

import pandas as pd

from polyprep.scoring.batches import score_batch
from polyprep.scoring.items import GivenItem, Item, as_items
from polyprep.scoring.outfit_files import read_outfit
from polyprep.scoring.scorer import OutfitScore, Scorer
from polyprep.scoring.settings import ItemSources, ScoreSettings
from polyprep.store.errors import SettingsError
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike


def check_item_sources(items: Sequence[GivenItem], settings: ItemSources) -> None:
    if settings.batch and (items or settings.outfit or settings.item_id or settings.product):
        raise SettingsError("give the items of one outfit, or --batch, not both")
    if settings.out and not settings.batch:
        raise SettingsError("--out is for the results of a --batch")


def gathered_items(
    items: Sequence[GivenItem], settings: ItemSources, look_up: Callable[[Sequence[int]], list[Item]]
) -> list[Item]:
    """One outfit, from all the ways in which its items can be given. `look_up` gives the items of some item ids."""
    outfit = as_items(items)
    if settings.outfit:
        outfit += read_outfit(settings.outfit)
    if settings.item_id:
        outfit += look_up(settings.item_id)
    return outfit + [Item(product=product_id) for product_id in settings.product]


@public
def score(
    run: PathLike,
    items: Sequence[Item | tuple[PathLike | None, str | None] | PathLike] = (),
    *,
    settings: ScoreSettings,
) -> OutfitScore | pd.DataFrame:
    """Score one outfit, overall and by style, or every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: Each an `Item`, an (image, text) pair or a photo's path. Those of `outfit`, `item_id` and
            `product` join them.

    Returns:
        The score, the verdict, the styles, and the item that fits least. For a batch, a data frame with a row for
        each outfit.

    Example:
        >>> result = polyprep.score("out/run", [(None, "lace blouse"), (None, "maxi skirt")], style="boho")
        >>> overall, as_boho = result.score, result.styles["boho"]
    """
    check_item_sources(items, settings)
    scorer = Scorer(run, settings.device, settings.dataset)
    if settings.batch:
        return score_batch(scorer, settings.batch, settings)
    outfit = gathered_items(items, settings, scorer.reader.items_as_evaluated)
    [result] = scorer.score([outfit], style=settings.style, keywords=settings.keywords, method=settings.method)
    return result
