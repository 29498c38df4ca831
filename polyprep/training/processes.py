"""This process's place among those that `torchrun` started."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from polyprep.encode.devices import choose_device

SETTLING_SECONDS = 0.2


class Processes(NamedTuple):
    """This process's device, its `rank` from 0, and the `size` of the group."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def broadcast(self, value: Any) -> Any:
        """The first process's value, in all of them."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def all_reduce(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over all processes, in place."""
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def sum_gradients(self, parameters: list[torch.nn.Parameter]) -> None:
        """In one message. A process may have had no share in some losses, which DistributedDataParallel forbids."""
        if self.size == 1:
            return
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in parameters]
        totals = self.all_reduce(torch.cat([gradient.flatten() for gradient in gradients]))
        for weight, total in zip(parameters, totals.split([weight.numel() for weight in parameters]), strict=True):
            weight.grad = torch.empty_like(weight).copy_(total.view(weight.shape))


@contextmanager
def joined_processes(device_name: str) -> Iterator[Processes]:
    size = int(os.environ.get("WORLD_SIZE", 1))
    wants_cuda = device_name.startswith("cuda") or (device_name == "auto" and torch.cuda.is_available())
    device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}" if size > 1 and wants_cuda else device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    if size == 1:
        yield Processes(device)
        return
    # The others wait while the first process embeds, which can take hours.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=1))
    yield Processes(device, dist.get_rank(), size)
    # Gloo's threads free the last message's tensors a moment later, and abort the process if Python is ending by then.
    dist.barrier()
    time.sleep(SETTLING_SECONDS)
    dist.destroy_process_group()
