"""One optimiser step, the same for a CPU, a GPU and several processes."""

import math

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polyprep.model.network import OutfitTransformer
from polyprep.training.objective import Epoch, Objective
from polyprep.training.processes import Processes
from polyprep.training.settings import TrainSettings

CPU_OUTFITS_PER_PASS = 128  # larger passes fall out of the cache
FINE_TUNE_OUTFITS_PER_PASS = {"cpu": 8, "cuda": 64}
EAGER_STEPS = 3  # CUDA wants a few before it captures a graph
SCALAR_RATE, TABLE_RATE = 1e-2, 3e-2
WARM_UP_STEPS = 10
ONE_CYCLE_RISE, ONE_CYCLE_START, ONE_CYCLE_END = 0.3, 1 / 25, 4e-6  # torch's defaults


def learning_rate_scale(schedule: str, step: int, steps: int) -> float:
    """The share of the peak learning rate at this step."""
    if schedule == "linear":
        return min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
    peak = ONE_CYCLE_RISE * steps
    if step < peak:
        start, end, share = ONE_CYCLE_START, 1.0, step / peak
    else:
        start, end, share = 1.0, ONE_CYCLE_END, (step - peak) / (steps - peak)
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _optimizer(network: OutfitTransformer, settings: TrainSettings, device: torch.device) -> torch.optim.AdamW:
    peak_rates = {
        "transformer": settings.learning_rate,
        "backbone": settings.encoder_learning_rate,
        "style": settings.pair_learning_rate,
        "table": TABLE_RATE,
        "scalar": SCALAR_RATE,
    }
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for role, parameters in network.parameters_by_role().items():
        for parameter in parameters:
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0  # biases and norms have none
            groups.setdefault((peak_rates[role], decay), []).append(parameter)
    # A rate that is a tensor can change under a captured graph.
    options = [
        {"params": parameters, "peak": rate, "lr": torch.tensor(rate, device=device), "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True, capturable=device.type == "cuda")


class Stepper:
    """Nothing in a step waits for the device, so a single GPU replays each one as a CUDA graph."""

    def __init__(self, objective: Objective, epoch: Epoch, processes: Processes) -> None:
        device = processes.device
        self.settings = objective.settings
        self.network = objective.network
        self.epoch = epoch
        self.processes = processes
        self.optimizer = _optimizer(self.network, self.settings, device)
        self.objective = (
            DistributedDataParallel(objective, broadcast_buffers=False) if processes.size > 1 else objective
        )
        self.totals = torch.zeros(4, device=device)  # the focal loss, then the objective's counts
        self.pass_size = CPU_OUTFITS_PER_PASS if device.type == "cpu" else math.inf
        if objective.fine_tune_images:
            self.pass_size = FINE_TUNE_OUTFITS_PER_PASS[device.type]
        self.bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.can_capture = (
            objective.tables.home.type == "cuda" and processes.size == 1 and not objective.fine_tune_images
        )
        self.graph: torch.cuda.CUDAGraph | None = None
        self.steps_taken = 0

    def _step(self, batch: Tensor) -> None:
        # Gradients are averaged over the processes, so each divides by its share of the whole batch's counts.
        examples = (self.epoch.weights[batch] > 0).sum().clamp(min=1) / self.processes.size
        items = (self.epoch.rows[batch, 0] >= 0).sum().clamp(min=1) / self.processes.size
        own_batch = batch[self.processes.rank :: self.processes.size]
        self.optimizer.zero_grad()
        passes = max(1, math.ceil(len(own_batch) / self.pass_size))
        for part in own_batch.tensor_split(passes):
            with torch.autocast(self.processes.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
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
