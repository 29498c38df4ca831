"""The training loop. An epoch's randomness comes from the seed and its number alone, so a run resumes exactly."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from polyprep.model.items import Items, predict
from polyprep.model.loss import focal_loss
from polyprep.model.material import Material
from polyprep.model.metrics import measure
from polyprep.model.network import OutfitTransformer
from polyprep.model.objective import Epoch, Objective
from polyprep.model.ranks import Ranks
from polyprep.model.stepping import Stepper, learning_rate_scale
from polyprep.store.console import log, progress
from polyprep.store.disk import file_size, write_atomically

AUTO_BATCH, MIN_AUTO_STEPS = (8, 128), 32
Row = dict[str, Any]


def snapshot(network: OutfitTransformer) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().clone().contiguous() for name, tensor in network.state_dict().items()}


@dataclass
class Progress:
    best: dict[str, Tensor]
    best_epoch: int = 0
    history: list[Row] = field(default_factory=list)

    def save(self, path: Path, stepper: Stepper) -> None:
        tensors = {f"best/{name}": tensor for name, tensor in self.best.items()}
        tensors |= {f"now/{name}": tensor for name, tensor in snapshot(stepper.network).items()}
        for number, state in stepper.optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": tensor.cpu().contiguous() for name, tensor in state.items()}
        write_atomically(path, save(tensors, {"progress": json.dumps([self.best_epoch, self.history])}))

    @classmethod
    def resume(cls, path: Path, stepper: Stepper) -> "Progress":
        parts: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as file:
            best_epoch, history = json.loads(file.metadata()["progress"])
            for key in list(file.keys()):
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        stepper.network.load_state_dict(parts.pop("now"))
        best, groups = parts.pop("best"), stepper.optimizer.state_dict()["param_groups"]
        stepper.optimizer.load_state_dict(
            {"state": {int(n): state for n, state in parts.items()}, "param_groups": groups}
        )
        return cls(best, best_epoch, history)


class Fitted(NamedTuple):
    network: OutfitTransformer  # with the best epoch's weights
    best_epoch: int
    history: list[Row]
    validation_logits: np.ndarray
    diverged: bool


class Fitter:
    def __init__(self, material: Material, ranks: Ranks) -> None:
        self.material, self.settings, self.ranks = material, material.settings, ranks
        torch.manual_seed(self.settings.seed)
        self.network, self.items = material.new_network().to(ranks.device), Items.of(material.tables, ranks.device)
        if self.network.backbone:
            self.network.backbone.to(memory_format=torch.channels_last)
        categories = torch.from_numpy(np.append(material.catalogue.category, 0))
        objective = Objective(self.network, self.items, categories, material.pixels, self.settings)
        epoch = Epoch(*(tensor.to(self.items.home) for tensor in material.epoch(np.random.default_rng(0))))
        self.stepper = Stepper(objective, epoch, ranks)
        outfits = len(material.positives)
        self.steps = math.ceil(outfits / (self.settings.batch_size or np.clip(outfits // MIN_AUTO_STEPS, *AUTO_BATCH)))

    def _batches(self, rng: np.random.Generator) -> Tensor:
        """Equal batches that divide between the processes, filled up with the outfit that is all padding."""
        outfits = len(self.material.positives)
        width = math.ceil(outfits / self.steps / self.ranks.size) * self.ranks.size
        order = np.pad(rng.permutation(outfits), (0, width * self.steps - outfits), constant_values=outfits)
        return torch.from_numpy(order.reshape(width, self.steps).T.copy()).to(self.items.home)

    def train_epoch(self, number: int) -> Row:
        rng, stepper = np.random.default_rng([self.settings.seed, number]), self.stepper
        torch.manual_seed(int(rng.integers(2**62)) + self.ranks.rank)
        for kept, fresh in zip(stepper.epoch, self.material.epoch(rng), strict=True):
            kept.copy_(fresh)  # in place, since a captured graph reads these
        self.network.train()
        stepper.totals.zero_()
        batches = enumerate(self._batches(rng), (number - 1) * self.steps)
        for step, batch in progress(batches, f"Epoch {number}" if self.ranks.rank == 0 else None, self.steps):
            stepper(batch, learning_rate_scale(self.settings.schedule, step, self.steps * self.settings.epochs))
        loss, hits, calls, positives = self.ranks.total(stepper.totals).tolist()
        examples = max(1, int((stepper.epoch.weights > 0).sum()))
        return {"epoch": number, "train_loss": loss / examples, "train_f1": 2 * hits / max(1, calls + positives)}

    def validation_logits(self) -> np.ndarray:
        if not (validation := self.material.validation):
            return np.zeros(0)
        items = self.material.current_items(self.network, self.items, validation.outfits.rows)
        return predict(self.network, items, validation.outfits)

    def validate(self) -> Row:
        if not (validation := self.material.validation):
            return dict.fromkeys(["valid_loss", "valid_f1", "valid_auc"])
        logits, stored = self.validation_logits(), slice(len(validation.stored_weights))
        labels = validation.labels[stored]
        losses = focal_loss(
            torch.tensor(logits[stored]), torch.tensor(labels), self.settings.alpha, self.settings.gamma
        )
        return {
            "valid_loss": float((losses.numpy() * validation.stored_weights).mean()),
            "valid_f1": measure(labels, logits[stored], 0)["f1"],
            "valid_auc": measure(validation.labels, logits)["auc"],
        }

    def _is_best(self, row: Row, state: Progress) -> bool:
        value = row.get(f"valid_{self.settings.select}")
        if value is None or not state.best_epoch:
            return True
        best = state.history[state.best_epoch - 1]
        # On a small or easy split the metric ties, and then the loss decides.
        return (value, -row["valid_loss"]) > (best[f"valid_{self.settings.select}"], -best["valid_loss"])

    def fit(self, checkpoint: Path, on_epoch: Callable[[Row], None]) -> Fitted:
        state, diverged = Progress(snapshot(self.network)), False
        if self.ranks.share(bool(file_size(checkpoint))):
            state = Progress.resume(checkpoint, self.stepper)
            log.info("Resuming after epoch %d", len(state.history))
        for number in range(len(state.history) + 1, self.settings.epochs + 1):
            if number - state.best_epoch > (self.settings.patience or math.inf):
                break
            row = self.train_epoch(number)
            row |= self.ranks.share(self.validate() if self.ranks.rank == 0 else None)
            weights = snapshot(self.network)
            losses = [row["train_loss"], row["valid_loss"] or 0]
            if diverged := not (np.isfinite(losses).all() and all(w.isfinite().all() for w in weights.values())):
                break
            if self._is_best(row, state):
                state.best, state.best_epoch = weights, number
            state.history.append(row)
            if self.ranks.rank == 0:
                on_epoch(row)
                state.save(checkpoint, self.stepper)
        self.network.load_state_dict(state.best)
        return Fitted(self.network, state.best_epoch, state.history, self.validation_logits(), diverged)


def fit(material: Material, ranks: Ranks, checkpoint: Path, on_epoch: Callable[[Row], None] = lambda _: None) -> Fitted:
    with torch.random.fork_rng([ranks.device] if ranks.device.type == "cuda" else []):  # the caller's seeds stay
        return Fitter(material, ranks).fit(checkpoint, on_epoch)
