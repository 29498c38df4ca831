"""The `complete` command: one outfit or a file of many, and their page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from polyprep.reports.completion_page import MOST_OUTFITS, completion_page
from polyprep.reports.pages import report_file
from polyprep.scoring.completer import Suggestions
from polyprep.scoring.completions import Completion, as_completion, as_table
from polyprep.scoring.items import Item, describe
from polyprep.scoring.outfit_files import read_batch
from polyprep.scoring.score_command import check_item_sources, gathered_items
from polyprep.scoring.scorer import Scorer
from polyprep.scoring.settings import CompleteSettings
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table


def _complete_batch(scorer: Scorer, path: Path, settings: CompleteSettings, page: OutputFile | None) -> pd.DataFrame:
    output = settings.out and OutputFile(settings.out, path, settings.only if isinstance(settings.only, Path) else None)
    batch = read_batch(path)
    wanted = [own or settings.wanted for own in batch.wanted]
    names = [f"{outfit_id!r} of {path}" for outfit_id in batch.outfit_ids]
    found, kinds = scorer.completer.suggest(batch.items, batch.outfits, wanted, settings, names)
    assortment = scorer.completer.assortment
    table = as_table(batch.outfit_ids, found, kinds, assortment)
    if output:
        save_table(output, table)
    if page:
        completed: dict[str, tuple[Sequence[Item], Completion]] = {}
        for number, outfit_id in enumerate(batch.outfit_ids[:MOST_OUTFITS]):
            items = [batch.items[row] for row in batch.outfits.take(np.array([number])).rows]
            own_entries = slice(*found.outfit.searchsorted([number, number + 1]))
            own = Suggestions(*(column[own_entries] for column in found))
            described = [describe(item, place) for place, item in enumerate(items)]
            completed[outfit_id] = items, as_completion(described, wanted[number], own, kinds, assortment)
        page.write(completion_page(completed, len(names), assortment).html().encode())
    return table.to_pandas()


@public
def complete(
    run: PathLike,
    items: Sequence[Item | tuple[PathLike | None, str | None] | PathLike] = (),
    *,
    settings: CompleteSettings,
) -> Completion | pd.DataFrame:
    """Find the products that go best with some items, or with every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: As for `score`; one is enough.

    Returns:
        The best products of each wanted category or, with none wanted, whole outfits. For a batch, a data frame with
        a row for each suggestion.

    Example:
        >>> completion = polyprep.complete("out/run", [(None, "lace blouse")], top=3)
        >>> first_outfit = [product.name for product in completion.outfits[0].products]
    """
    check_item_sources(items, settings)
    scorer = Scorer(run, settings.device, settings.dataset)
    page = report_file(settings.report) if settings.report else None
    for output in (settings.out, settings.report):
        scorer.reader.dataset.refuse_in_dump(output)
    if settings.batch:
        return _complete_batch(scorer, settings.batch, settings, page)
    # As products, items have a known type, and are never suggested themselves.
    outfit = gathered_items(items, settings, scorer.reader.products_of_items)
    completion = scorer.complete(outfit, settings.wanted, top=settings.top, only=settings.only, where=settings.where)
    if page:
        title = "Suggestions" if settings.wanted else "Whole outfits"
        page.write(completion_page({title: (outfit, completion)}, 1, scorer.completer.assortment).html().encode())
    return completion
