"""From a dataset and a recipe to a run folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from polyprep.dataset.reading import Dataset
from polyprep.encode.devices import cores_shared_by
from polyprep.encode.embedding import Embedder
from polyprep.store.console import cell, log
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import WORK
from polyprep.store.keywords import Overrides, public
from polyprep.store.settings import PathLike, Workers
from polyprep.store.stage import Stage
from polyprep.training.data import TrainingData
from polyprep.training.fitting import fit
from polyprep.training.processes import Processes, joined_processes
from polyprep.training.run_writer import OUTPUTS, TrainSummary, write_run
from polyprep.training.runs import DATASET_NOTE
from polyprep.training.settings import TrainOptions, TrainSettings
from polyprep.training.train_state import EpochRow

VERSION = "3"


@contextmanager
def _epoch_logger(run: Path, epochs: int, tensorboard: bool) -> Iterator[Callable[[EpochRow], None]]:
    board = None
    if tensorboard:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise PolyprepError("--tensorboard needs polyprep's 'tensorboard' extra") from None
        board = SummaryWriter(str(run / "tensorboard"))

    def on_epoch(row: EpochRow) -> None:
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


def _train(
    dataset: Dataset, run: PathLike, settings: TrainSettings, options: TrainOptions, processes: Processes
) -> TrainSummary:
    """The first process owns the run folder. It tells the others how to go on or, for a finished run, None."""
    dataset.require_split("train")
    dataset.refuse_in_dump(run)
    negative_set = dataset.negative_set(settings.negatives)
    embedder = Embedder(dataset, str(processes.device), Workers(jobs=options.jobs), options.feature_memory * 1e9)
    encoders = embedder.checkpoints(settings)
    if not processes.is_first:
        if plan := processes.broadcast(None):
            checkpoint, precisions = plan
            same_encoders = {name: encoder._replace(precision=precisions[name]) for name, encoder in encoders.items()}
            fit(TrainingData(embedder, same_encoders, settings), processes, checkpoint)
        return processes.broadcast(None)

    def make(stage: Stage) -> dict[str, Any]:
        data = TrainingData(embedder, encoders, settings)
        modalities = ", ".join(data.input_sizes.dimensions)
        log.info("Training on %s outfits (%s), on %s", cell(len(data.positives)), modalities, processes.device)
        if not dataset.source.has_likes:
            log.warning("The dataset has no likes, so every weight is 1")
        if data.validation is None:
            log.warning("The dataset has no validation examples, so the last epoch is kept")
        checkpoint = stage.root / WORK / "checkpoint"
        processes.broadcast((checkpoint, {name: encoder.precision for name, encoder in encoders.items()}))
        with _epoch_logger(stage.committed, data.epochs, options.tensorboard) as on_epoch:
            fitted = fit(data, processes, checkpoint, on_epoch)
        return dict(write_run(stage, embedder, data, fitted))

    needs = {"dataset": dataset.fingerprint, "negatives": negative_set.fingerprint}
    needs |= {f"{modality} encoder": checkpoint.revision for modality, checkpoint in encoders.items()}
    with edit(run, "run") as draft:
        old = draft.steps.get("train")
        differs = old and (old.settings, old.needs) != (settings.plain(), needs)
        if old and differs and not options.overwrite and old.summary["best_epoch"]:
            raise SettingsError(f"{run}: holds a run with other settings or data; name a new folder, or --overwrite it")
        draft.step("train", make, version=VERSION, settings=settings.plain(), needs=needs, outputs=OUTPUTS)
        if not draft.staged:
            log.info("%s is up to date", run)
            processes.broadcast(None)
        draft.keep_note(DATASET_NOTE, os.fsencode(dataset.path.resolve()))
    return processes.broadcast(draft.steps["train"].summary)


@public
def train(
    dataset: PathLike,
    run: PathLike,
    recipe: PathLike | None = None,
    *,
    overrides: Annotated[Overrides, TrainSettings],
    options: TrainOptions,
) -> TrainSummary:
    """Train the likes-weighted OutfitTransformer. It embeds first if need be, and resumes if it was cut short.

    Args:
        dataset: A dataset with a train split and a negative set.
        run: The folder to make.
        recipe: A YAML file of settings, which the keywords override.

    Returns:
        The best epoch, with its validation AUC and threshold.

    Example:
        >>> summary = polyprep.train("out/dataset", "runs/unweighted", a=0, epochs=2)
    """
    settings = TrainSettings.from_recipe(recipe, overrides)
    with joined_processes(options.device) as processes, cores_shared_by(1, options.jobs):
        summary = _train(Dataset(dataset), run, settings, options, processes)
    if summary["diverged"]:
        kept = f"epoch {summary['best_epoch']}" if summary["best_epoch"] else "the untrained network"
        raise PolyprepError(
            f"{run}: the loss stopped being finite in epoch {summary['epochs'] + 1}; the weights of {kept} are kept. "
            "Lower the learning rate, or set clip"
        )
    return summary
