"""One optimiser step, the same for a CPU, a GPU and several processes."""

import math

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polyprep.model.objective import Epoch, Objective
from polyprep.model.ranks import Ranks
from polyprep.model.settings import TrainSettings

CPU_OUTFITS_PER_PASS = 128  # larger passes fall out of the cache
FINE_TUNE_OUTFITS_PER_PASS = {"cpu": 8, "cuda": 64}
EAGER_STEPS = 3  # CUDA wants a few before it captures a graph
SCALAR_RATE, TABLE_RATE = 1e-2, 3e-2


def learning_rate_scale(schedule: str, step: int, steps: int) -> float:
    if schedule == "linear":
        return min((step + 1) / 10, 1 - step / steps)
    peak = 0.3 * steps
    start, end, share = (1 / 25, 1, step / peak) if step < peak else (1, 4e-6, (step - peak) / (steps - peak))
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _peak_rate(name: str, settings: TrainSettings) -> float:
    if name.startswith("backbone."):
        return settings.encoder_learning_rate
    if not name.startswith("pairs."):
        return settings.learning_rate
    if "styles" in name:
        return settings.pair_learning_rate
    return TABLE_RATE if name.endswith(("log_gates", "category_pairs")) else SCALAR_RATE


def _optimizer(network: nn.Module, settings: TrainSettings, device: torch.device) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            decay = settings.weight_decay * (parameter.ndim > 1)
            groups.setdefault((_peak_rate(name, settings), decay), []).append(parameter)
    # A rate that is a tensor can change under a captured graph.
    options = [
        {"params": parameters, "peak": rate, "lr": torch.tensor(rate, device=device), "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True, capturable=device.type == "cuda")


class Stepper:
    """Nothing in a step waits for the device, so a single GPU replays each one as a CUDA graph."""

    def __init__(self, objective: Objective, epoch: Epoch, ranks: Ranks) -> None:
        self.settings, self.epoch, self.ranks, device = objective.settings, epoch, ranks, ranks.device
        self.network, self.optimizer = objective.network, _optimizer(objective.network, objective.settings, device)
        self.objective = DistributedDataParallel(objective, broadcast_buffers=False) if ranks.size > 1 else objective
        self.totals = torch.zeros(4, device=device)  # the focal loss, then the objective's counts
        self.pass_size = CPU_OUTFITS_PER_PASS if device.type == "cpu" else math.inf
        if objective.pixels:
            self.pass_size = FINE_TUNE_OUTFITS_PER_PASS[device.type]
        self.bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.can_capture = objective.items.home.type == "cuda" and ranks.size == 1 and not objective.pixels
        self.graph: torch.cuda.CUDAGraph | None = None
        self.steps_taken = 0

    def _step(self, batch: Tensor) -> None:
        examples = (self.epoch.weights[batch] > 0).sum().clamp(min=1) / self.ranks.size
        items = (self.epoch.rows[batch, 0] >= 0).sum().clamp(min=1) / self.ranks.size
        own = batch[self.ranks.rank :: self.ranks.size]
        self.optimizer.zero_grad()
        for part in own.tensor_split(max(1, math.ceil(len(own) / self.pass_size))):
            with torch.autocast(self.ranks.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
                focal, contrastive, counts = self.objective(self.epoch, part)
            (focal / examples + contrastive / items).backward()
            self.totals += torch.cat([focal.detach()[None], counts])
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip)
        self.optimizer.step()

    def _replay(self, batch: Tensor) -> None:
        if self.steps_taken == 0:
            self.stream, self.batch = torch.cuda.Stream(), batch.clone()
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

    def __call__(self, batch: Tensor, rate_scale: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"].fill_(group["peak"] * rate_scale)
        (self._replay if self.can_capture else self._step)(batch)
        self.steps_taken += 1
