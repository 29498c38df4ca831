"""The report on a run."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from polyprep.curate.example_sets import ExampleSet
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.reports import plots
from polyprep.reports.blocks import Block, Cards, Gallery, Page, Plots, Section, SideBySide, Strip, Table
from polyprep.reports.tables import (
    METRICS,
    breakdown_table,
    evaluation_context,
    metrics_table,
    retrieval_context,
    retrieval_table,
)
from polyprep.scoring.measured_run import MeasuredRun
from polyprep.scoring.styles import Stylist
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.training.outfit_views import dataset_views
from polyprep.training.runs import Run
from polyprep.training.style_words import KEYWORDS

SHOWN = 4
SETTINGS_TABLES = 2


def _curves(run: Run) -> Section:
    history = run.record.history

    def series(metric: str) -> plots.Series:
        splits = [split for split in ("train", "valid") if history and history[0].get(f"{split}_{metric}") is not None]
        return {
            split: ([row["epoch"] for row in history], [row[f"{split}_{metric}"] for row in history])
            for split in splits
        }

    titles = {"loss": "Weighted focal loss", "f1": "F1 before calibration", "auc": "Validation AUC"}
    figures = [plots.curves(title, series(metric), "epoch") for metric, title in titles.items() if series(metric)]
    return Section("Training", [f"Epoch {run.record.best_epoch} of {len(history)} is kept.", Plots(figures)])


def _score_plots(labels: np.ndarray, scores: np.ndarray) -> Plots:
    false_rate, true_rate, _ = roc_curve(labels, scores)
    # Scores are calibrated for equal shares, so a set with several negatives per outfit repeats its positives.
    copies = np.where(labels, (labels == 0).sum() // labels.sum(), 1)
    bins = int(np.clip(len(labels) // 40, 2, 10))
    observed, predicted = calibration_curve(
        labels.repeat(copies), scores.repeat(copies), n_bins=bins, strategy="quantile"
    )
    edges = np.linspace(0, 1, 21)
    counts = {name: np.histogram(scores[labels == kind], edges)[0] for kind, name in ((1, "real"), (0, "negative"))}
    return Plots(
        [
            plots.curves(
                "ROC", {"": (false_rate, true_rate)}, "false positive rate", "true positive rate", diagonal=True
            ),
            plots.curves(
                "Calibration", {"": (predicted, observed)}, "mean score", "share of real outfits", diagonal=True
            ),
            plots.curves("Scores", {name: (edges[1:] - 0.025, n) for name, n in counts.items()}, "score", "examples"),
        ]
    )


def _outfits(run: Run, found: SplitEvaluation) -> Section:
    labels, scores = found.examples.labels, found.scores
    real, drawn = (np.flatnonzero(labels == kind)[np.argsort(-scores[labels == kind])] for kind in (1, 0))
    picks = {
        "Best: real outfits with the highest scores": real[:SHOWN],
        "Worst: negatives with the lowest scores": drawn[::-1][:SHOWN],
        "Most wrong: real outfits with the lowest scores": real[::-1][:SHOWN],
        "Most wrong: negatives with the highest scores": drawn[:SHOWN],
    }
    dataset = found.example_set.dataset
    cards = Cards(dataset)
    kept = dataset.kept(found.example_set.split)
    stylist = Stylist(run)
    has_styles = "text" in run.media or stylist.sees_images
    galleries: list[Block] = ["Styles are the two that fit best, judged from the items alone."] if has_styles else []
    for heading, examples in picks.items():
        shown = found.examples.outfits.take(examples)
        strips = []
        views = dataset_views(run.embedder(dataset), run.encoders, run.record.transform, shown)
        for number, fits in enumerate(stylist.fits(views, len(shown), KEYWORDS, "calibrated")):
            rows = shown.rows[shown.group_index == number]
            example = examples[number]
            replaced = rows != kept.take(found.examples.sources[[example]]).rows
            styles = "" if np.isnan(fits[0]) else " · " + ", ".join(KEYWORDS[k] for k in np.argsort(-fits)[:2])
            marked = [
                card._replace(mark="replaced" if flag else "") for card, flag in zip(cards(rows), replaced, strict=True)
            ]
            strips.append(Strip(f"Score {scores[example]:.3f}{styles}", marked))
        galleries.append(Gallery(heading, strips))
    return Section("Outfits", galleries)


def _setting_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _settings_rows(run: Run) -> list[list[str]]:
    """The recipe, with the inputs that the run really has. A dataset may have lacked photos or names."""
    record = run.record
    settings = record.settings.plain()
    if "image" not in record.encoders:
        settings["image_encoder"] = "none"
        del settings["more_image_encoders"], settings["colours"]
    if "text" not in record.encoders:
        settings["text_encoder"] = "none"
    settings["precision"] = list(dict.fromkeys(encoder.precision for encoder in record.encoders.values()))
    del settings["attributes"]  # they would stretch the table
    for name in ("epochs", "batch_size"):
        settings[name] = settings[name] or "automatic"
    return [[name, _setting_text(value)] for name, value in settings.items()]


def run_page(path: Path) -> Page:
    measured = MeasuredRun(path)
    run = measured.run
    record = run.record
    sections = [_curves(run)]
    figures = {}
    try:
        dataset = run.dataset(None)
        found = measured.evaluation(ExampleSet(dataset, record.settings.negatives, dataset.splits[-1]))
    except PolyprepError as error:
        log.warning("The report has no metrics: %s", str(error).partition(";")[0])
        sections.append(Section("Metrics", ["The dataset that this run was trained on is not here, or has changed."]))
    else:
        result: Mapping[str, Any] = measured.results(found)
        figures = {f"{result['split']} {METRICS[name]}": result[name] for name in ("auc", "accuracy", "f1", "fitb")}
        tables = [
            Table(*rows) for rows in (metrics_table(result), *(breakdown_table(result, by) for by in ("size", "likes")))
        ]
        sections.append(Section("Metrics", [evaluation_context(result), SideBySide([t for t in tables if t.rows])]))
        sections.append(Section("Retrieval", [retrieval_context(result), Table(*retrieval_table(result))]))
        if len(found.scores):
            sections += [Section("Scores", [_score_plots(found.examples.labels, found.scores)]), _outfits(run, found)]
    settings = _settings_rows(run)
    height = math.ceil(len(settings) / SETTINGS_TABLES)
    parts = [Table(["key", "value"], settings[start : start + height]) for start in range(0, len(settings), height)]
    attributes = [f"Attributes: {', '.join(record.attributes)}."] if record.attributes else []
    sections.append(Section("Settings", [*attributes, SideBySide(parts)]))
    subtitle = f"Trained on dataset {record.dataset_fingerprint}, from each item's {' and '.join(run.media)}."
    return Page(f"Training report: {path.name}", subtitle, figures, sections)
