"""Everything that the network reads about items, in flat tables that batches index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from polyprep.dataset.ragged import PADDING, RaggedArray
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder, Features, names_of, number_keys
from polyprep.images.normalization import Transform
from polyprep.model.network import Inputs, OutfitTransformer
from polyprep.model.words import word_ids

OUTFITS_PER_PASS = {"cpu": 256, "cuda": 4096}


def word_features(names: Sequence[str], vocabulary: Sequence[str]) -> Features:
    """The word ids of each name, in place of a feature vector."""
    distinct_names, numbers = number_keys(names)
    return Features(word_ids(["", *distinct_names], vocabulary), numbers)


def item_features(
    embedder: Embedder,
    encoders: dict[str, Checkpoint],
    transform: Transform | None,
    vocabulary: list[str],
    rows: np.ndarray,
) -> dict[str, Features]:
    """The features of these item rows, for each modality and for the words. Other rows have none."""
    names = names_of(embedder.dataset, rows)
    features = {}
    if "image" in encoders:
        features["image"] = embedder.images(encoders["image"], transform, rows)
    if "text" in encoders:
        features["text"] = embedder.texts(encoders["text"], names)
    if vocabulary:
        features["words"] = word_features(names, vocabulary)
    return features


@dataclass(frozen=True)
class FeatureTables:
    """`Features` as tensors. They live on the network's `device`, unless they are memory-mapped."""

    values: dict[str, Tensor]  # (distinct features + 1, size)
    numbers_by_row: dict[str, Tensor]  # (item rows + 1,); the last, which PADDING picks, is 0
    device: torch.device

    @classmethod
    def of(cls, features: dict[str, Features], device: torch.device) -> Self:
        is_mapped = any(isinstance(table.vectors, np.memmap) for table in features.values())
        home = "cpu" if is_mapped else device
        values = {name: torch.from_numpy(table.vectors).to(home) for name, table in features.items()}
        numbers = {name: torch.from_numpy(np.append(table.numbers, 0)).to(home) for name, table in features.items()}
        return cls(values, numbers, device)

    @property
    def home(self) -> torch.device:
        """Where the tables are, and so where rows that index them must be."""
        return next(iter(self.values.values())).device

    def with_values(self, name: str, values: np.ndarray) -> Self:
        return replace(self, values=self.values | {name: torch.from_numpy(values).to(self.home)})

    def numbers(self, rows: Tensor) -> dict[str, Tensor]:
        """Each item row's number in each table, in the shape of `rows`."""
        return {name: by_row[rows] for name, by_row in self.numbers_by_row.items()}

    def gather(self, rows: Tensor, numbers: dict[str, Tensor] | None = None) -> Inputs:
        """The network's inputs for padded item `rows` (outfits, places). `numbers` may hide some of their features."""
        inputs = {"mask": rows != PADDING}
        for name, wanted in (numbers or self.numbers(rows)).items():
            inputs[name] = self.values[name].index_select(0, wanted.flatten()).unflatten(0, wanted.shape)
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}


@torch.inference_mode()
def predict(network: OutfitTransformer, tables: FeatureTables, outfits: RaggedArray) -> np.ndarray:
    """The logit of each outfit, computed in float32 on any device."""
    network.eval()
    by_size = np.argsort(outfits.sizes, kind="stable")  # so that a pass holds little padding
    sizes = outfits.sizes[by_size]
    rows = torch.from_numpy(outfits.padded()[by_size]).to(tables.home)
    per_pass = OUTFITS_PER_PASS[tables.device.type]
    logits = [torch.zeros(0, device=tables.device)]
    for start in range(0, len(outfits), per_pass):
        one_pass = slice(start, start + per_pass)
        places = sizes[one_pass].max()
        logits.append(network(tables.gather(rows[one_pass, :places])).logits)
    return torch.cat(logits).double().cpu().numpy()[np.argsort(by_size)]
