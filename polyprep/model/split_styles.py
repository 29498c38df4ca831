"""Style-specific scores for a whole split: the paper's Table 4."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polyprep.model.outfit_views import dataset_views, outfit_texts
from polyprep.model.runs import Run
from polyprep.model.settings import StyleSettings
from polyprep.model.styles import NO_STYLE, Stylist, keyword_list
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table


def style(run: PathLike, **settings: Any) -> pd.DataFrame:
    """`outfit_id`, `score` and a column per keyword, for each kept outfit of a split. Settings: `StyleSettings`."""
    parsed = StyleSettings.parse(settings)
    keywords, loaded = keyword_list(parsed), Run(run, parsed.device)
    if clash := {"outfit_id", "score"} & set(keywords):
        raise SettingsError(f"{clash.pop()!r} names a column already, so it cannot be a keyword here")
    dataset, split = loaded.dataset(parsed.dataset), None if parsed.split == "all" else parsed.split
    output = parsed.out and OutputFile(parsed.out)
    dataset.refuse_in_dump(parsed.out)
    outfits, embedder = dataset.kept(split), loaded.embedder(dataset)
    texts = None if parsed.names_only else outfit_texts(dataset, split)
    views = dataset_views(embedder, loaded.encoders, loaded.record.transform, outfits, texts)
    if not views:
        raise PolyprepError(f"{run}: {NO_STYLE}")
    fits = Stylist(loaded).fits(views, len(outfits), keywords, parsed.method)
    if blank := int(np.isnan(fits[:, 0]).sum()):
        log.warning("%d outfits have no text, so their style scores are empty", blank)
    scores = loaded.scores(loaded.dataset_items(dataset, outfits.rows), outfits)
    columns = {"outfit_id": np.asarray(dataset.table("kept_outfits", ["set_id"], split)[0]), "score": scores}
    table = pd.DataFrame(columns | dict(zip(keywords, (scores[:, None] * fits).T, strict=True)))
    if output:
        save_table(output, pa.Table.from_pandas(table))
    return table
