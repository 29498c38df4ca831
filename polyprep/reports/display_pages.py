"""The reports on a search log."""

from pathlib import Path

import numpy as np
import pandas as pd

from polyprep.display.engagement_tables import Engagement
from polyprep.display.ranking import Reranking
from polyprep.reports import plots
from polyprep.reports.blocks import Block, Page, Plots, Section, Table
from polyprep.reports.tables import estimates_table, ndcg_table


def _estimates(title: str, table: pd.DataFrame) -> Section:
    groups = list(dict.fromkeys(table["group"]))
    series = {
        name: rows.set_index("group").reindex(groups)[["value", "low", "high"]].to_numpy()
        for name, rows in table.groupby("display_type", sort=False)
    }
    return Section(title, [Table(*estimates_table(table)), Plots([plots.intervals(title, groups, series)])])


def engagement_page(result: Engagement) -> Page:
    sections = [_estimates(title, table) for title, table in result.tables.items()]
    subtitle = f"From {Path(result.source).name}, with 95% intervals. {result.caveat}"
    return Page("Engagement by display type", subtitle, {}, sections)


def reranking_page(result: Reranking) -> Page:
    series = {name: (np.arange(1, len(curve) + 1), curve) for name, curve in result.ndcg.items()}
    figures = {
        "searches fitted on": result.fitted_searches,
        "searches scored": result.scored_searches,
        "held out but not scored": result.left_out,
        "ranker of the list": result.method,
    }
    blocks: list[Block] = [
        Table(*ndcg_table(result.ndcg)),
        Plots([plots.curves("nDCG on held-out searches", series, "K", "nDCG@K")]),
    ]
    subtitle = f"From {Path(result.source).name}. {result.caveat}"
    return Page("Re-ranking by display type", subtitle, figures, [Section("Ranking quality", blocks)])
