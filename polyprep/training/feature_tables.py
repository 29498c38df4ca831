"""Everything that the network reads about items, in flat tables that batches index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from polyprep.dataset.ragged import PADDING, RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.attributes import Attributes, attribute_features
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder
from polyprep.encode.features import Features, names_of, number_keys, photos_of
from polyprep.images.normalization import Transform
from polyprep.model.network import PARTS, Inputs, OutfitTransformer, Output
from polyprep.model.words import word_ids

OUTFITS_PER_PASS = {"cpu": 512, "mps": 1024, "cuda": 4096}
PASSES_AT_ONCE = 64  # their rows are padded together


def word_features(names: Sequence[str], vocabulary: Sequence[str]) -> Features:
    """The word ids of each name, in place of a feature vector."""
    distinct_names, numbers = number_keys(names)
    return Features(word_ids(["", *distinct_names], vocabulary), numbers)


class StoredItems(NamedTuple):
    """Some items or products of a dataset. Those whose features are not wanted have -1, or an empty name."""

    photos: np.ndarray  # rows of the photo tables
    names: list[str]
    product_rows: np.ndarray

    @classmethod
    def of_items(cls, dataset: Dataset, rows: np.ndarray) -> "StoredItems":
        """An entry for every item row, which is empty outside `rows`."""
        every_product = dataset.item_products()
        product_rows = np.full(len(every_product), -1)
        product_rows[rows] = every_product[rows]
        return cls(photos_of(dataset, rows), names_of(dataset, rows), product_rows)

    @classmethod
    def of_rows(cls, dataset: Dataset, table: Literal["items", "products"], rows: np.ndarray) -> "StoredItems":
        """An entry for each of these rows alone."""
        names = dataset.texts(dataset.table(table, ["name"])[0].take(rows))
        product_rows = rows if table == "products" else dataset.item_products()[rows]
        return cls(dataset.photo_numbers(table)[rows], list(map(str.strip, names)), product_rows)


class Readers(NamedTuple):
    """All that turns an item into a network's inputs."""

    encoders: dict[str, Checkpoint]
    transform: Transform | None
    vocabulary: list[str]
    attributes: Attributes

    def features(self, embedder: Embedder, items: StoredItems) -> dict[str, Features]:
        """For each modality and for the words. They come from the cache, where it has them."""
        features = embedder.features(self.encoders, self.transform, items.photos, items.names)
        if self.attributes:
            features["attributes"] = attribute_features(embedder.dataset, self.attributes, items.product_rows)
        if self.vocabulary:
            features["words"] = word_features(items.names, self.vocabulary)
        return features


@dataclass(frozen=True)
class FeatureTables:
    """`Features` as tensors. They live on the network's `device`, unless they are memory-mapped."""

    values: dict[str, Tensor]  # (distinct features + 1, size)
    numbers_by_row: dict[str, Tensor]  # (item rows + 1,); the last, which PADDING picks, is 0
    device: torch.device
    masks_unreadable: bool = True  # whether an item without any feature is left out of its outfit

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

    def with_values(self, name: str, values: Tensor) -> Self:
        return replace(self, values=self.values | {name: values.to(self.home)})

    def numbers(self, rows: Tensor) -> dict[str, Tensor]:
        """Each item row's number in each table, in the shape of `rows`."""
        return {name: by_row[rows] for name, by_row in self.numbers_by_row.items()}

    def gather(self, rows: Tensor, numbers: dict[str, Tensor] | None = None) -> Inputs:
        """The network's inputs for padded item `rows` (outfits, places). `numbers` may hide some of their features."""
        numbers = numbers or self.numbers(rows)
        is_readable = torch.stack(list(numbers.values())).any(0)
        inputs = {"mask": is_readable if self.masks_unreadable else rows != PADDING}
        for name, wanted in numbers.items():
            inputs[name] = self.values[name].index_select(0, wanted.flatten()).unflatten(0, wanted.shape)
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    def item_codes(self, rows: Tensor) -> Tensor:
        """In the shape of `rows`: integers that are equal for items with all the same features."""
        codes = torch.zeros_like(rows)
        for name, numbers in self.numbers(rows).items():
            codes = (codes * len(self.values[name]) + numbers).unique(return_inverse=True)[1]
        return codes


@torch.inference_mode()
def judge(network: OutfitTransformer, tables: FeatureTables, outfits: RaggedArray) -> Output:
    """The network's output for each outfit, computed in float32 on any device, and returned on the CPU."""
    network.eval()
    by_size = np.argsort(outfits.sizes, kind="stable")  # so that a pass holds little padding
    outputs = [Output(torch.zeros(0), torch.zeros(0, len(PARTS)), torch.zeros(0))]
    per_pass = OUTFITS_PER_PASS[tables.device.type]
    for start in range(0, len(outfits), per_pass * PASSES_AT_ONCE):
        some = outfits.take(by_size[start : start + per_pass * PASSES_AT_ONCE])
        rows = torch.from_numpy(some.padded()).to(tables.home)
        for first in range(0, len(some), per_pass):
            one_pass = slice(first, first + per_pass)
            pass_rows = rows[one_pass, : max(1, some.sizes[one_pass].max())]
            inputs = tables.gather(pass_rows)
            if tables.device.type == "cpu":  # a question's answers, and an outfit's negatives, share most items
                inputs["item_codes"] = tables.item_codes(pass_rows)
            output = network(inputs)
            outputs.append(Output(*(tensor.cpu() for tensor in output)))
    original_order = torch.from_numpy(np.argsort(by_size))
    return Output(*(torch.cat(tensors)[original_order] for tensors in zip(*outputs, strict=True)))


@torch.inference_mode()
def item_vectors(network: OutfitTransformer, tables: FeatureTables, rows: np.ndarray) -> dict[str, np.ndarray]:
    """By name, the vectors (rows, size) that retrieval compares. They are zeros for an item that cannot be read."""
    inputs = tables.gather(torch.from_numpy(rows.astype(np.int64))[:, None].to(tables.home))
    return {name: vectors[:, 0].cpu().numpy() for name, vectors in network.eval().item_vectors(inputs).items()}


def predict(network: OutfitTransformer, tables: FeatureTables, outfits: RaggedArray) -> np.ndarray:
    """The logit of each outfit."""
    return judge(network, tables, outfits).logits.double().numpy()
