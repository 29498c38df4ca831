"""How far a training has come, and the checkpoint that it resumes from."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from polyprep.store.disk import write_atomically

EpochRow = dict[str, Any]  # `epoch`, and the loss and metrics of each split


def snapshot(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().clone().contiguous() for name, tensor in network.state_dict().items()}


@dataclass
class TrainState:
    """The best weights so far, and every epoch's figures."""

    best_weights: dict[str, Tensor]
    best_epoch: int = 0
    history: list[EpochRow] = field(default_factory=list)

    def save(self, path: Path, network: nn.Module, optimizer: Optimizer) -> None:
        """Tensors are named `best/...`, `now/...`, or by a parameter's number for the optimiser's state."""
        sections = {"best": self.best_weights, "now": snapshot(network)} | optimizer.state_dict()["state"]
        tensors = {
            f"{section}/{name}": tensor.cpu().contiguous()
            for section, named in sections.items()
            for name, tensor in named.items()
        }
        write_atomically(path, save(tensors, {"progress": json.dumps([self.best_epoch, self.history])}))

    @classmethod
    def resume(cls, path: Path, network: nn.Module, optimizer: Optimizer) -> Self:
        """Put the network and the optimiser back as they were saved."""
        sections: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as file:
            best_epoch, history = json.loads(file.metadata()["progress"])
            for key in list(file.keys()):
                section, name = key.split("/")
                sections.setdefault(section, {})[name] = file.get_tensor(key).clone()
        best_weights = sections.pop("best")
        network.load_state_dict(sections.pop("now"))
        optimizer_state = {int(number): state for number, state in sections.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        return cls(best_weights, best_epoch, history)
