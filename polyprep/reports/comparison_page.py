"""The page that compares models."""

import numpy as np

from polyprep.evaluation.results import Comparison
from polyprep.reports import plots
from polyprep.reports.blocks import Page, Plots, Section, Table
from polyprep.reports.tables import COMPARED, HEADLINES, comparison_context, comparison_tables


def comparison_page(comparison: Comparison) -> Page:
    first, *others = comparison["models"]
    figures = []
    for metric in HEADLINES:
        found = [(model["name"], model["differences"][metric]) for model in others if metric in model["differences"]]
        if found:
            rows = np.array([[difference["difference"], *difference["interval"]] for _, difference in found])
            figures.append(plots.intervals(COMPARED[metric], [name for name, _ in found], {"": rows}, mark_zero=True))
    sections = [Section(title, [Table(*rows)]) for title, rows in comparison_tables(comparison).items()]
    note = f"Each model less {first['name']}, with its 95% interval. One that crosses the line may be noise."
    sections.insert(1, Section("At a glance", [note, Plots(figures)]))
    return Page("Comparison", comparison_context(comparison), {}, sections)
