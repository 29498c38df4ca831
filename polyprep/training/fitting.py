"""The training loop. An epoch's randomness comes from the seed and its number alone, so a run resumes exactly."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polyprep.evaluation.calibration import fit_blend
from polyprep.evaluation.metrics import measure
from polyprep.model.loss import focal_loss
from polyprep.model.network import FIRST_BLEND, OutfitTransformer, Output
from polyprep.store.console import log, progress
from polyprep.store.disk import file_size
from polyprep.training.data import TrainingData, Validation
from polyprep.training.feature_tables import FeatureTables, judge
from polyprep.training.objective import Epoch, ItemLabels, Objective
from polyprep.training.processes import Processes
from polyprep.training.stepping import Stepper, learning_rate_scale
from polyprep.training.train_state import EpochRow, TrainState, snapshot

SMALLEST_AUTO_BATCH, LARGEST_AUTO_BATCH = 8, 128
MIN_AUTO_STEPS = 32  # in an epoch


class Fitted(NamedTuple):
    """The outcome of a training. The network has the best epoch's weights, and the logits are its own."""

    network: OutfitTransformer
    best_epoch: int
    history: list[EpochRow]
    validation_logits: np.ndarray
    diverged: bool


def _is_finite(row: EpochRow, weights: dict[str, Tensor]) -> bool:
    losses_are_finite = math.isfinite(row["train_loss"]) and math.isfinite(row["valid_loss"] or 0)
    return losses_are_finite and all(tensor.isfinite().all() for tensor in weights.values())


class Fitter:
    """One process's share of a training. The first process also validates, logs and saves checkpoints."""

    def __init__(self, data: TrainingData, processes: Processes) -> None:
        self.data = data
        self.settings = settings = data.settings
        self.processes = processes
        torch.manual_seed(settings.seed)
        self.network = data.new_network().to(processes.device)
        if self.network.backbone:
            self.network.backbone.to(memory_format=torch.channels_last)
        self.tables = FeatureTables.of(data.features, processes.device)

        labels = ItemLabels(*(codes.to(self.tables.home) for codes in data.item_labels()))
        objective = Objective(self.network, labels, settings)
        epoch_buffers = Epoch(*(tensor.to(self.tables.home) for tensor in data.epoch(np.random.default_rng(0))))
        self.stepper = Stepper(objective, self.tables, epoch_buffers, processes, data.fine_tune_images)

        outfits = len(data.positives)
        auto_batch_size = np.clip(outfits // MIN_AUTO_STEPS, SMALLEST_AUTO_BATCH, LARGEST_AUTO_BATCH)
        self.steps_per_epoch = math.ceil(outfits / (settings.batch_size or auto_batch_size))

    def _batches(self, rng: np.random.Generator) -> Tensor:
        """(steps, batch size): equal batches that divide between the processes, filled up with the padding outfit."""
        outfits = len(self.data.positives)
        steps = self.steps_per_epoch
        batch_size = math.ceil(outfits / steps / self.processes.size) * self.processes.size
        order = np.pad(rng.permutation(outfits), (0, batch_size * steps - outfits), constant_values=outfits)
        batches = order.reshape(batch_size, steps).T  # so that the padding is spread over the batches
        return torch.from_numpy(batches.copy()).to(self.tables.home)

    def train_epoch(self, number: int) -> EpochRow:
        stepper, steps = self.stepper, self.steps_per_epoch
        rng = np.random.default_rng([self.settings.seed, number])
        torch.manual_seed(int(rng.integers(2**62)) + self.processes.rank)
        for buffer, fresh in zip(stepper.epoch, self.data.epoch(rng), strict=True):
            buffer.copy_(fresh)  # in place, since a captured graph reads these
        self.network.train()
        stepper.totals.zero_()

        batches = self._batches(rng)
        with_pixels = enumerate(zip(batches, stepper.pixels_of(batches), strict=True), (number - 1) * steps)
        label = f"Epoch {number}" if self.processes.is_first else None
        for step, (batch, pixels) in progress(with_pixels, label, steps):
            stepper(batch, learning_rate_scale(self.settings.schedule, step, steps * self.data.epochs), pixels)

        loss, true_positives, called, positives = self.processes.all_reduce(stepper.totals).tolist()
        examples = max(1, int((stepper.epoch.weights > 0).sum()))
        f1 = 2 * true_positives / max(1, called + positives)
        return {"epoch": number, "train_loss": loss / examples, "train_f1": f1}

    def _judge(self, validation: Validation) -> Output:
        tables = self.data.current_tables(self.network, self.tables, validation.outfits.rows)
        return judge(self.network, tables, validation.outfits)

    def validation_logits(self) -> np.ndarray:
        validation = self.data.validation
        return self._judge(validation).logits.double().numpy() if validation else np.zeros(0)

    def validate(self) -> EpochRow:
        """Fit the blend, and measure. The loss and F1 are those of the logits that the focal loss trains."""
        if not (validation := self.data.validation):
            return dict.fromkeys(["valid_loss", "valid_f1", "valid_auc"])
        network = self.network
        output = self._judge(validation)
        if network.has_blend and output.parts.isfinite().all():
            blend = fit_blend(validation.labels, output.parts.double().numpy(), np.array(FIRST_BLEND))
            network.blend.copy_(torch.from_numpy(blend).float())
        device = network.blend.device
        logits = network.blended(output.parts.to(device), output.composition.to(device)).cpu().double().numpy()

        stored = len(validation.stored_weights)
        trained_logits = output.trained_logits[:stored].double()
        stored_labels = validation.labels[:stored]
        losses = focal_loss(trained_logits, torch.tensor(stored_labels), self.settings.alpha, self.settings.gamma)
        return {
            "valid_loss": float((losses.numpy() * validation.stored_weights).mean()),
            "valid_f1": measure(stored_labels, trained_logits.numpy(), threshold=0)["f1"],
            "valid_auc": measure(validation.labels, logits)["auc"],
        }

    def _is_best(self, row: EpochRow, state: TrainState) -> bool:
        metric = f"valid_{self.settings.select}"
        if row.get(metric) is None or not state.best_epoch:
            return True
        best = state.history[state.best_epoch - 1]
        # On a small or easy split the metric ties, and then the loss decides.
        return (row[metric], -row["valid_loss"]) > (best[metric], -best["valid_loss"])

    def fit(self, checkpoint: Path, on_epoch: Callable[[EpochRow], None]) -> Fitted:
        processes, optimizer = self.processes, self.stepper.optimizer
        state = TrainState(snapshot(self.network))
        if processes.broadcast(bool(file_size(checkpoint))):
            state = TrainState.resume(checkpoint, self.network, optimizer)
            log.info("Resuming after epoch %d", len(state.history))

        diverged = False
        for number in range(len(state.history) + 1, self.data.epochs + 1):
            if number - state.best_epoch > (self.settings.patience or math.inf):
                break
            row = self.train_epoch(number)
            row |= processes.broadcast(self.validate() if processes.is_first else None)
            weights = snapshot(self.network)
            if not _is_finite(row, weights):
                diverged = True
                break
            if self._is_best(row, state):
                state.best_weights, state.best_epoch = weights, number
            state.history.append(row)
            if processes.is_first:
                on_epoch(row)
                state.save(checkpoint, self.network, optimizer)
        self.network.load_state_dict(state.best_weights)
        return Fitted(self.network, state.best_epoch, state.history, self.validation_logits(), diverged)


def fit(
    data: TrainingData, processes: Processes, checkpoint: Path, on_epoch: Callable[[EpochRow], None] = lambda _: None
) -> Fitted:
    gpus = [processes.device] if processes.device.type == "cuda" else []
    with torch.random.fork_rng(gpus):  # the caller's seeds stay
        return Fitter(data, processes).fit(checkpoint, on_epoch)
