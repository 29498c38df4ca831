"""One optimiser step, the same for a CPU, a GPU and several processes."""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor, nn

from polyprep.dataset.ragged import PADDING
from polyprep.encode.devices import has_bfloat16
from polyprep.model.network import OutfitTransformer
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.fine_tune_images import FineTuneImages
from polyprep.training.objective import Epoch, Objective
from polyprep.training.processes import Processes
from polyprep.training.settings import TrainSettings

CPU_OUTFITS_PER_PASS = 128  # larger passes fall out of the cache
IMAGES_PER_PASS = {"cpu": 16, "mps": 64, "cuda": 256}
OUTFITS_PER_GROUP = 128
EAGER_STEPS = 3  # CUDA wants a few before it captures a graph
COMPOSITION_RATE, SCALAR_RATE, TABLE_RATE = 5e-3, 4e-2, 8e-2
WARM_UP_STEPS = 10
ONE_CYCLE_RISE, ONE_CYCLE_START, ONE_CYCLE_END = 0.3, 1 / 25, 4e-6  # torch's defaults


def learning_rate_scale(schedule: str, step: int, steps: int) -> float:
    """The share of the peak learning rate at this step."""
    if schedule == "linear":
        return min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
    peak = ONE_CYCLE_RISE * steps
    if step < peak:
        start = ONE_CYCLE_START
        end = 1.0
        share = step / peak
    else:
        start = 1.0
        end = ONE_CYCLE_END
        share = (step - peak) / (steps - peak)
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _optimizer(network: OutfitTransformer, settings: TrainSettings, device: torch.device) -> torch.optim.AdamW:
    peak_rates = {
        "transformer": settings.learning_rate,
        "backbone": settings.encoder_learning_rate,
        "style": settings.pair_learning_rate,
        "style networks": settings.style_learning_rate,
        "composition": COMPOSITION_RATE,
        "table": TABLE_RATE,
        "scalar": SCALAR_RATE,
    }
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for role, parameters in network.parameters_by_role().items():
        for parameter in parameters:
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0  # biases and norms have none
            groups.setdefault((peak_rates[role], decay), []).append(parameter)
    # A rate that is a tensor can change under a captured graph.
    rate_device = device if device.type == "cuda" else "cpu"
    options = [
        {"params": parameters, "peak": rate, "lr": torch.tensor(rate, device=rate_device), "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True, capturable=device.type == "cuda")


class Stepper:
    """Nothing in a step waits for the device, so a single GPU replays each one as a CUDA graph."""

    def __init__(
        self,
        objective: Objective,
        tables: FeatureTables,
        epoch: Epoch,
        processes: Processes,
        fine_tune_images: FineTuneImages | None = None,
    ) -> None:
        device = processes.device
        self.objective = objective
        self.settings = objective.settings
        self.network = objective.network
        self.tables = tables
        self.epoch = epoch
        self.processes = processes
        self.fine_tune_images = fine_tune_images
        self.optimizer = _optimizer(self.network, self.settings, device)
        self.totals = torch.zeros(4, device=device)  # the focal loss, then the objective's counts
        self.pass_size = CPU_OUTFITS_PER_PASS if device.type == "cpu" else math.inf
        self.bf16 = device.type == "cuda" and has_bfloat16(device)
        self.can_capture = tables.home.type == "cuda" and processes.size == 1 and not fine_tune_images
        self.graph: torch.cuda.CUDAGraph | None = None
        self.steps_taken = 0

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.processes.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False)

    def _backpropagate(self, batch: Tensor, tables: FeatureTables) -> None:
        """This process's share of the batch's gradient. Each sum is divided by the whole batch's count."""
        epoch = self.epoch
        own = slice(self.processes.rank, None, self.processes.size)
        examples = (epoch.weights[batch] > 0).sum().clamp(min=1)
        is_item = epoch.rows[batch, 0] != PADDING
        outfits = is_item[:, 0].sum().clamp(min=1)
        items = is_item.sum().clamp(min=1)
        for part in batch[own].tensor_split(max(1, math.ceil(len(batch[own]) / self.pass_size))):
            with self._autocast():
                compatibility, composition, counts = self.objective.outfit_losses(tables, epoch, part)
            (compatibility / examples + composition / (2 * outfits)).backward()
            self.totals += torch.cat([compatibility.detach()[None], counts])
        if self.network.has_item_loss:
            # An item is picked out of its group's. The groups follow from the batch alone, however the work is divided.
            for group in batch.tensor_split(math.ceil(len(batch) / OUTFITS_PER_GROUP))[own]:
                with self._autocast():
                    loss = self.objective.item_loss(tables, epoch, group)
                (loss / items).backward()

    def _photo_numbers(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The distinct photos of a batch, and this process's share of them."""
        numbers = self.tables.numbers(self.epoch.rows[batch])["image"].unique()
        numbers = numbers[numbers > 0]
        return numbers, numbers[self.processes.rank :: self.processes.size]

    def pixels_of(self, batches: Tensor) -> Iterator[np.ndarray | None]:
        """For each batch, the photos that this process fine-tunes on. The next are decoded during a step."""
        if not (images := self.fine_tune_images):
            return repeat(None, len(batches))
        return images.batches([self._photo_numbers(batch)[1].cpu().numpy() for batch in batches], images.jobs)

    def _backpropagate_to_pixels(self, batch: Tensor, all_pixels: np.ndarray) -> None:
        """The losses need a whole group's features at once, but the backbone's activations fit only a few images.

        So features are computed without gradients first, and again, a few at a time, once their own gradient is known.
        """
        tables, processes, images, backbone = self.tables, self.processes, self.fine_tune_images, self.network.backbone
        assert images and backbone
        numbers, own_numbers = self._photo_numbers(batch)
        per_pass = IMAGES_PER_PASS[processes.device.type]
        passes = [slice(start, start + per_pass) for start in range(0, len(own_numbers), per_pass)]
        own_chunks = [own_numbers[one] for one in passes]
        pixels = [all_pixels[one] for one in passes]
        features = torch.zeros_like(tables.values["image"], device=processes.device)
        with torch.no_grad(), self._autocast():
            for chunk, chunk_pixels in zip(own_chunks, pixels, strict=True):
                features[chunk] = images.features(backbone, chunk_pixels, processes.device)
        features[numbers] = processes.all_reduce(features[numbers])

        live = features.to(tables.home).requires_grad_()
        self._backpropagate(batch, tables.with_values("image", live))
        assert live.grad is not None
        gradient = live.grad.to(processes.device)
        gradient[numbers] = processes.all_reduce(gradient[numbers])
        for chunk, chunk_pixels in zip(own_chunks, pixels, strict=True):
            with self._autocast():
                vectors = images.features(backbone, chunk_pixels, processes.device)
            vectors.backward(gradient[chunk])

    def _step(self, batch: Tensor, pixels: np.ndarray | None = None) -> None:
        self.optimizer.zero_grad()
        if pixels is not None:
            self._backpropagate_to_pixels(batch, pixels)
        else:
            self._backpropagate(batch, self.tables)
        self.processes.sum_gradients([weight for weight in self.network.parameters() if weight.requires_grad])
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip)
        self.optimizer.step()

    def _replay(self, batch: Tensor) -> None:
        if self.steps_taken == 0:
            self.stream = torch.cuda.Stream()
            self.batch = batch.clone()
        self.batch.copy_(batch)
        if self.steps_taken < EAGER_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self._step(self.batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self._step(self.batch)
        self.graph.replay()

    def __call__(self, batch: Tensor, rate_scale: float, pixels: np.ndarray | None = None) -> None:
        for group in self.optimizer.param_groups:
            group["lr"].fill_(group["peak"] * rate_scale)
        if self.can_capture:
            self._replay(batch)
        else:
            self._step(batch, pixels)
        self.steps_taken += 1
