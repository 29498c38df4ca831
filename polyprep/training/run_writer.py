"""From a fitted network to the files of a run folder."""

import os
from pathlib import Path
from typing import TypedDict

import numpy as np
from safetensors.torch import save

from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder
from polyprep.encode.model_files import model_files
from polyprep.evaluation.calibration import Calibration, balanced_threshold, fit_calibration, probabilities
from polyprep.store.console import log
from polyprep.store.stage import Stage
from polyprep.store.table_writer import csv_bytes
from polyprep.training import runs
from polyprep.training.data import TrainingData
from polyprep.training.fitting import Fitted
from polyprep.training.outfit_views import reference_moments
from polyprep.training.ranking_fit import ranking_of
from polyprep.training.train_state import snapshot

MIN_CALIBRATION_EXAMPLES = 100
UNCALIBRATED: tuple[Calibration, float] = ((1, 0), 0.5)
OUTPUTS = [runs.RECORD, runs.WEIGHTS, runs.VOCABULARY, runs.STYLE, runs.RANKING, runs.HISTORY, runs.ENCODERS]


class TrainSummary(TypedDict):
    """What `train` returns: the epochs that ran, and the figures of the one that was kept."""

    epochs: int
    best_epoch: int
    valid_auc: float | None
    threshold: float
    diverged: bool


def _calibration_and_threshold(data: TrainingData, validation_logits: np.ndarray) -> tuple[Calibration, float]:
    validation = data.validation
    if not data.settings.calibrate:
        return UNCALIBRATED
    if validation is None or len(validation.stored_weights) < MIN_CALIBRATION_EXAMPLES:
        log.info("With under %d validation examples, scores are not calibrated", MIN_CALIBRATION_EXAMPLES)
        return UNCALIBRATED
    calibration = fit_calibration(validation.labels, validation_logits)
    return calibration, balanced_threshold(validation.labels, probabilities(validation_logits, calibration))


def _record_encoder(stage: Stage, checkpoint: Checkpoint) -> runs.EncoderRecord:
    """A model from a folder is copied into the run, since another machine could not fetch it."""
    name = checkpoint.name
    if checkpoint.is_local:
        name = f"{runs.ENCODERS}/{checkpoint.revision}/{checkpoint.folder.name}"
        for file in model_files(checkpoint.folder):
            stage.write(f"{name}/{file.relative_to(checkpoint.folder).as_posix()}", file.read_bytes())
    return runs.EncoderRecord(
        name=name, revision=checkpoint.revision, bundled=checkpoint.is_local, precision=checkpoint.precision
    )


def _path_from(run: Path, dataset: Path) -> str:
    """It is relative, so that the two can move together."""
    try:
        return Path(os.path.relpath(dataset, run)).as_posix()
    except ValueError:  # on Windows, no relative path leads to another drive
        return dataset.as_posix()


def write_run(stage: Stage, embedder: Embedder, data: TrainingData, fitted: Fitted) -> TrainSummary:
    dataset, history = data.dataset, fitted.history
    calibration, threshold = _calibration_and_threshold(data, fitted.validation_logits)
    record = runs.RunRecord(
        settings=data.settings,
        dataset=_path_from(stage.committed.resolve(), dataset.path.resolve()),
        dataset_fingerprint=dataset.fingerprint,
        negatives_fingerprint=dataset.negative_set(data.settings.negatives).fingerprint,
        encoders={modality: _record_encoder(stage, checkpoint) for modality, checkpoint in data.encoders.items()},
        transform=data.readers.transform,
        attributes=data.readers.attributes,
        categories=list(zip(data.categories.names, data.categories.types, strict=True)),
        masks_unreadable=True,
        shape=data.input_sizes,
        largest_outfit=dataset.kept().sizes.max(),
        best_epoch=fitted.best_epoch,
        calibration=calibration,
        threshold=threshold,
        history=history,
    )
    history_columns = {name: [row[name] for row in history] for name in history[0]} if history else {}
    stage.write(runs.RECORD, record.model_dump_json(indent=2).encode())
    stage.write(runs.WEIGHTS, save(snapshot(fitted.network)))
    stage.write(runs.VOCABULARY, "\n".join(data.readers.vocabulary).encode())
    stage.write(runs.STYLE, reference_moments(embedder, data.encoders, data.readers.transform))
    stage.write(runs.RANKING, ranking_of(data, fitted.network).model_dump_json().encode())
    stage.write(runs.HISTORY, csv_bytes(history_columns))
    return TrainSummary(
        epochs=len(history),
        best_epoch=fitted.best_epoch,
        valid_auc=history[fitted.best_epoch - 1]["valid_auc"] if history else None,
        threshold=threshold,
        diverged=fitted.diverged,
    )
