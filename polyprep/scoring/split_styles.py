"""Style-specific scores for a whole split: the paper's Table 4."""

import numpy as np
import pandas as pd
import pyarrow as pa

from polyprep.scoring.keywords import keyword_list
from polyprep.scoring.settings import StyleSettings
from polyprep.scoring.styles import NO_STYLE, Stylist
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table
from polyprep.training.outfit_views import dataset_views, outfit_texts
from polyprep.training.runs import Run


@public
def style(run: PathLike, *, settings: StyleSettings) -> pd.DataFrame:
    """Score every kept outfit of a split by style.

    Args:
        run: A finished run.

    Returns:
        A row for each outfit, with `outfit_id`, `score` and a column for each keyword.

    Example:
        >>> most_boho = polyprep.style("out/run", split="test").nlargest(3, "boho")
    """
    keywords = keyword_list(settings)
    if clash := {"outfit_id", "score"} & set(keywords):
        raise SettingsError(f"{clash.pop()!r} names a column already, so it cannot be a keyword here")
    loaded = Run(run, settings.device)
    dataset = loaded.dataset(settings.dataset)
    output = settings.out and OutputFile(settings.out)
    dataset.refuse_in_dump(settings.out)

    split = None if settings.split == "all" else settings.split
    outfits = dataset.kept(split)
    texts = None if settings.names_only else outfit_texts(dataset, split)
    views = dataset_views(loaded.embedder(dataset), loaded.encoders, loaded.record.transform, outfits, texts)
    if not views:
        raise PolyprepError(f"{run}: {NO_STYLE}")
    fits = Stylist(loaded).fits(views, len(outfits), keywords, settings.method)
    if without_text := int(np.isnan(fits[:, 0]).sum()):
        log.warning("%d outfits have no text, so their style scores are empty", without_text)

    predict = loaded.predictor(dataset, outfits.rows)
    scores = loaded.probabilities(predict(outfits))
    style_scores = dict(zip(keywords, (scores[:, None] * fits).T, strict=True))
    table = pd.DataFrame({"outfit_id": dataset.outfit_ids(split), "score": scores} | style_scores)
    if output:
        save_table(output, pa.Table.from_pandas(table))
    return table
