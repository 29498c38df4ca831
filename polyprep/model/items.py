"""Everything that the network reads about items, in flat tables that batches index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from polyprep.encode.embedding import Features, number_keys
from polyprep.model.network import Inputs, OutfitTransformer
from polyprep.model.words import word_ids
from polyprep.store.groups import Groups

OUTFITS_PER_PASS = {"cpu": 256, "cuda": 4096}


def word_features(names: Sequence[str], vocabulary: Sequence[str]) -> Features:
    distinct, index = number_keys(names)
    return Features(word_ids(["", *distinct], vocabulary), index)


@dataclass(frozen=True)
class Items:
    """Tables live on the device, unless memory-mapped. Each index ends in a 0, which row -1 (padding) picks."""

    values: dict[str, Tensor]
    indices: dict[str, Tensor]
    device: torch.device

    @classmethod
    def of(cls, tables: dict[str, Features], device: torch.device) -> Self:
        home = "cpu" if any(isinstance(table.vectors, np.memmap) for table in tables.values()) else device
        values = {name: torch.from_numpy(table.vectors).to(home) for name, table in tables.items()}
        indices = {name: torch.from_numpy(np.append(table.numbers, 0)).to(home) for name, table in tables.items()}
        return cls(values, indices, device)

    @property
    def home(self) -> torch.device:
        return next(iter(self.values.values())).device

    def with_values(self, name: str, values: np.ndarray) -> Self:
        return replace(self, values=self.values | {name: torch.from_numpy(values).to(self.home)})

    def numbers(self, rows: Tensor) -> dict[str, Tensor]:
        return {name: index[rows] for name, index in self.indices.items()}

    def gather(self, rows: Tensor, numbers: dict[str, Tensor] | None = None) -> Inputs:
        """The inputs for a padded matrix of item rows."""
        numbers = numbers or self.numbers(rows)
        inputs = {
            name: self.values[name].index_select(0, n.flatten()).unflatten(0, n.shape) for name, n in numbers.items()
        }
        return {name: tensor.to(self.device) for name, tensor in (inputs | {"mask": rows >= 0}).items()}


@torch.inference_mode()
def predict(network: OutfitTransformer, items: Items, outfits: Groups) -> np.ndarray:
    """The logit of each outfit, in float32 on any device."""
    network.eval()
    order, step = np.argsort(outfits.sizes, kind="stable"), OUTFITS_PER_PASS[items.device.type]
    padded = torch.from_numpy(outfits.padded()[order]).to(items.home)
    logits = [
        network(items.gather(padded[start : start + step, : outfits.sizes[order[start : start + step][-1]]])).logits
        for start in range(0, len(order), step)
    ]
    return torch.cat([torch.zeros(0, device=items.device), *logits]).double().cpu().numpy()[np.argsort(order)]
