"""The report on a sweep."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polyprep.reports import plots
from polyprep.reports.blocks import Page, Plot, Plots, Section, Table
from polyprep.reports.tables import sweep_tables
from polyprep.store.folder import Folder

CURVES = {
    "train_loss": "Training loss",
    "valid_loss": "Validation loss",
    "valid_auc": "Validation AUC",
    "train_f1": "Training F1",
    "valid_f1": "Validation F1",
}


def sweep_curves(results: Mapping[str, Any]) -> dict[str, Plot]:
    """The paper's Figure 3: each variant's mean over seeds, epoch by epoch."""
    rows = pd.DataFrame([row | {"variant": run["variant"]} for run in results["runs"] for row in run["history"]])
    means = rows.astype(dict.fromkeys(CURVES, float)).groupby(["variant", "epoch"], sort=False).mean().reset_index()
    variants = dict(list(means.groupby("variant", sort=False)))
    return {
        key: plots.curves(title, {name: (np.asarray(of["epoch"]), of[key]) for name, of in variants.items()}, "epoch")
        for key, title in CURVES.items()
    }


def sweep_page(folder: Folder) -> Page:
    results = json.loads(folder.read("results.json"))
    sections = [Section(title, [Table(*rows)]) for title, rows in sweep_tables(results).items()]
    note = "Means over seeds. Losses are weighted, so those of variants with other weights do not compare."
    sections.append(Section("Curves", [note, Plots(list(sweep_curves(results).values()))]))
    subtitle = f"{len(results['runs'])} runs on dataset {results['dataset']}. Each run in runs/ can have a report too."
    return Page(results["title"], subtitle, {}, sections)
