"""Scoring a whole file of outfits."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from polyprep.scoring.keywords import keyword_list, tidy_keywords
from polyprep.scoring.outfit_files import read_batch
from polyprep.scoring.scorer import Scorer
from polyprep.scoring.settings import ScoreSettings
from polyprep.store.errors import SettingsError
from polyprep.store.outputs import OutputFile
from polyprep.store.table_writer import save_table

COLUMNS = ("outfit_id", "score", "compatible", "problem")


def score_batch(scorer: Scorer, batch: Path, settings: ScoreSettings) -> pd.DataFrame:
    keywords = keyword_list(settings)
    asked = tidy_keywords(settings.style)
    if clash := set(COLUMNS).intersection(asked):
        raise SettingsError(f"{clash.pop()!r} names a column already, so it cannot be a style here")
    output = settings.out and OutputFile(settings.out, batch)
    outfit_ids, items, outfits, _ = read_batch(batch)
    if any(item.product is not None for item in items):
        scorer.reader.dataset.refuse_in_dump(settings.out)

    verdicts = scorer.verdicts(items, outfits, [f"{outfit_id!r} of {batch}" for outfit_id in outfit_ids])
    columns: dict[str, Any] = {"outfit_id": outfit_ids, "score": verdicts.scores}
    columns["compatible"] = verdicts.scores >= scorer.run.record.threshold
    if asked:
        style_scores = scorer.style_scores(verdicts, outfits, settings)
        columns |= {keyword: style_scores[:, keywords.index(keyword)] for keyword in asked}
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    table = pa.table(arrays).append_column("problem", pa.array(verdicts.problems, pa.string()))
    if output:
        save_table(output, table)
    return table.to_pandas()
