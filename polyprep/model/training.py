"""From a dataset and a recipe to a run folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import save

from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder, chosen_checkpoints
from polyprep.encode.model_files import model_files
from polyprep.model import runs
from polyprep.model.fitting import Fitted, Row, fit, snapshot
from polyprep.model.material import Material
from polyprep.model.metrics import balanced_threshold, fit_calibration
from polyprep.model.outfit_views import reference_moments
from polyprep.model.ranks import Ranks, joined_ranks
from polyprep.model.settings import TrainOptions, TrainSettings
from polyprep.store.console import cell, log
from polyprep.store.dataset import Dataset
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import WORK
from polyprep.store.settings import PathLike, Workers
from polyprep.store.stage import Stage
from polyprep.store.table_writer import csv_bytes

MIN_CALIBRATION_EXAMPLES = 100
OUTPUTS = [runs.RECORD, runs.WEIGHTS, runs.VOCABULARY, runs.STYLE, "history.csv", "encoders"]


@contextmanager
def _epoch_logger(run: Path, epochs: int, tensorboard: bool) -> Iterator[Callable[[Row], None]]:
    board = None
    if tensorboard:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise PolyprepError("--tensorboard needs polyprep's 'tensorboard' extra") from None
        board = SummaryWriter(str(run / "tensorboard"))

    def on_epoch(row: Row) -> None:
        values = {name: value for name, value in row.items() if name != "epoch" and value is not None}
        figures = "  ".join(f"{name.replace('_', ' ')} {cell(value)}" for name, value in values.items())
        log.info("Epoch %d/%d  %s", row["epoch"], epochs, figures, extra={"history": row})
        for name, value in values.items():
            if board:
                board.add_scalar(name.replace("_", "/"), value, row["epoch"])

    try:
        yield on_epoch
    finally:
        if board:
            board.close()


def _decision(material: Material, logits: np.ndarray) -> tuple[tuple[float, float], float]:
    """The calibration and the threshold."""
    validation = material.validation
    if not material.settings.calibrate:
        return (1, 0), 0.5
    if validation is None or len(validation.stored_weights) < MIN_CALIBRATION_EXAMPLES:
        log.info("With under %d validation examples, scores are not calibrated", MIN_CALIBRATION_EXAMPLES)
        return (1, 0), 0.5
    calibration = fit_calibration(validation.labels, logits)
    return calibration, balanced_threshold(validation.labels, runs.probabilities(logits, calibration))


def _record_encoder(stage: Stage, checkpoint: Checkpoint) -> runs.EncoderRecord:
    """A model from a folder is copied into the run, since another machine could not fetch it."""
    if not checkpoint.is_local:
        return runs.EncoderRecord(name=checkpoint.name, revision=checkpoint.revision, bundled=False)
    home = f"encoders/{checkpoint.revision}/{checkpoint.folder.name}"
    for file in model_files(checkpoint.folder):
        stage.write(f"{home}/{file.relative_to(checkpoint.folder).as_posix()}", file.read_bytes())
    return runs.EncoderRecord(name=home, revision=checkpoint.revision, bundled=True)


def _write_run(stage: Stage, embedder: Embedder, material: Material, fitted: Fitted) -> dict[str, Any]:
    dataset, settings, history = material.dataset, material.settings, fitted.history
    calibration, threshold = _decision(material, fitted.validation_logits)
    record = runs.RunRecord(
        settings=settings,
        dataset=Path(os.path.relpath(dataset.path.resolve(), stage.committed.resolve())).as_posix(),
        dataset_fingerprint=dataset.fingerprint,
        negatives_fingerprint=dataset.negative_set(settings.negatives).fingerprint,
        encoders={modality: _record_encoder(stage, checkpoint) for modality, checkpoint in material.encoders.items()},
        transform=material.transform,
        shape=material.shape,
        largest_outfit=material.positives.sizes.max(),
        best_epoch=fitted.best_epoch,
        calibration=calibration,
        threshold=threshold,
        history=history,
    )
    stage.write(runs.RECORD, record.model_dump_json(indent=2).encode())
    stage.write(runs.WEIGHTS, save(snapshot(fitted.network)))
    stage.write(runs.VOCABULARY, "\n".join(material.vocabulary).encode())
    stage.write(runs.STYLE, reference_moments(embedder, material.encoders, material.transform))
    stage.write("history.csv", csv_bytes({name: [row[name] for row in history] for name in (history or [{}])[0]}))
    best = history[fitted.best_epoch - 1] if history else {}
    return {
        "epochs": len(history),
        "best_epoch": fitted.best_epoch,
        "valid_auc": best.get("valid_auc"),
        "threshold": threshold,
        "diverged": fitted.diverged,
    }


def _train(dataset: Dataset, run: PathLike, settings: TrainSettings, options: TrainOptions, ranks: Ranks) -> Any:
    dataset.require_split("train")
    dataset.refuse_in_dump(run)
    drawn, encoders = dataset.negative_set(settings.negatives), chosen_checkpoints(dataset, settings)
    embedder = Embedder(dataset, str(ranks.device), Workers(), options.feature_memory * 1e9)
    if ranks.rank > 0:
        if checkpoint := ranks.share(None):
            fit(Material(embedder, encoders, settings), ranks, checkpoint)
        return {}

    def make(stage: Stage) -> dict[str, Any]:
        material, checkpoint = Material(embedder, encoders, settings), stage.root / WORK / "checkpoint"
        log.info(
            "Training on %s outfits (%s), on %s", cell(len(material.positives)), " and ".join(encoders), ranks.device
        )
        if not dataset.source["has_likes"]:
            log.warning("The dataset has no likes, so every weight is 1")
        if material.validation is None:
            log.warning("The dataset has no validation examples, so the last epoch is kept")
        with _epoch_logger(stage.committed, settings.epochs, options.tensorboard) as on_epoch:
            return _write_run(stage, embedder, material, fit(material, ranks, ranks.share(checkpoint), on_epoch))

    needs = {"dataset": dataset.fingerprint, "negatives": drawn.fingerprint}
    needs |= {f"{modality} encoder": checkpoint.revision for modality, checkpoint in encoders.items()}
    with edit(run, "run") as draft:
        old = draft.steps.get("train")
        differs = old and (old.settings, old.needs) != (settings.plain(), needs)
        if old and differs and not options.overwrite and old.summary["best_epoch"]:
            raise SettingsError(f"{run}: holds a run with other settings or data; name a new folder, or --overwrite it")
        draft.step("train", make, version="1", settings=settings.plain(), needs=needs, outputs=OUTPUTS)
        if not draft.staged:
            log.info("%s is up to date", run)
            ranks.share(None)
        draft.keep_note(runs.DATASET_NOTE, os.fsencode(dataset.path.resolve()))
    return draft.steps["train"].summary


def train(dataset: PathLike, run: PathLike, recipe: PathLike | None = None, **settings: Any) -> dict[str, Any]:
    """Train, embedding first if need be, and resume if cut short. Settings: `TrainSettings` and `TrainOptions`."""
    options = TrainOptions.parse({name: settings.pop(name) for name in TrainOptions.model_fields if name in settings})
    parsed = TrainSettings.from_recipe(recipe, settings)
    with joined_ranks(options.device) as ranks:
        summary = _train(Dataset(dataset), run, parsed, options, ranks)
    if summary.get("diverged"):
        kept = f"epoch {summary['best_epoch']}" if summary["best_epoch"] else "the untrained network"
        raise PolyprepError(
            f"{run}: the loss stopped being finite in epoch {summary['epochs'] + 1}; the weights of {kept} are kept. "
            "Lower the learning rate, or set clip"
        )
    return summary
