"""A run folder: the record of a training, and the model that it gave."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from safetensors.torch import load

from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device
from polyprep.encode.embedding import Embedder, Features
from polyprep.encode.encoders import Preprocessor, load_resnet
from polyprep.images.normalization import Transform
from polyprep.model.items import Items, predict
from polyprep.model.material import item_tables
from polyprep.model.network import OutfitTransformer, Shape
from polyprep.model.pixels import Pixels
from polyprep.model.settings import TrainSettings
from polyprep.store.dataset import Dataset
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import Folder, kind_of
from polyprep.store.groups import Groups
from polyprep.store.settings import PathLike, Workers

RECORD, WEIGHTS, VOCABULARY, STYLE = "run.json", "weights.safetensors", "vocabulary.txt", "style.safetensors"
DATASET_NOTE = "dataset"  # an absolute path, for a run that was moved on this machine


class EncoderRecord(BaseModel):
    name: str  # on the Hub or, if `bundled`, a folder within the run
    revision: str
    bundled: bool


class RunRecord(BaseModel):
    settings: TrainSettings
    dataset: str  # relative to the run
    dataset_fingerprint: str
    negatives_fingerprint: str
    encoders: dict[str, EncoderRecord]
    transform: Transform | None
    shape: Shape
    largest_outfit: int
    best_epoch: int
    calibration: tuple[float, float]  # a score is sigmoid(slope * logit + intercept)
    threshold: float
    history: list[dict[str, Any]]


def probabilities(logits: np.ndarray, calibration: tuple[float, float]) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -(calibration[0] * logits + calibration[1])))


class Run:
    def __init__(self, path: PathLike, device: str = "auto") -> None:
        self.folder, self.device = Folder(path, "run"), choose_device(device)
        self.record = RunRecord.model_validate_json(self.folder.read(RECORD))

    @cached_property
    def encoders(self) -> dict[str, Checkpoint]:
        return {
            modality: locate(
                str(self.folder.path / encoder.name) if encoder.bundled else encoder.name, modality, encoder.revision
            )
            for modality, encoder in self.record.encoders.items()
        }

    @cached_property
    def vocabulary(self) -> list[str]:
        return self.folder.read(VOCABULARY).decode().split()

    @cached_property
    def network(self) -> OutfitTransformer:
        with torch.random.fork_rng([]):
            backbone = load_resnet(self.encoders["image"]) if self.record.settings.fine_tune else None
            network = OutfitTransformer(self.record.settings, self.record.shape, backbone)
        network.load_state_dict(load(self.folder.read(WEIGHTS)))
        return network.to(self.device).eval()

    def dataset(self, given: PathLike | None) -> Dataset:
        """The dataset named or, failing that, the one trained on, provided that it has not changed."""
        if given:
            return Dataset(given)
        noted = self.folder.note(DATASET_NOTE)
        places = [Path(os.path.normpath(self.folder.path.resolve() / self.record.dataset))]
        places += [Path(os.fsdecode(noted))] if noted else []
        found = [Dataset(place) for place in places if kind_of(place) == "dataset"]
        for dataset in found:
            if dataset.fingerprint == self.record.dataset_fingerprint:
                return dataset
        cause = f"{found[0].path} has changed since training" if found else f"its dataset is no longer at {places[-1]}"
        raise PolyprepError(f"{self.folder.path}: {cause}; name the dataset to use with --dataset")

    def embedder(self, dataset: Dataset) -> Embedder:
        return Embedder(dataset, str(self.device), Workers())

    def items(self, tables: dict[str, Features]) -> Items:
        for modality, size in self.record.shape.dimensions.items():
            if not tables[modality].numbers.any():
                tables[modality] = Features(np.zeros((1, size), np.float32), tables[modality].numbers)
        return Items.of(tables, self.device)

    def dataset_items(self, dataset: Dataset, rows: np.ndarray) -> Items:
        """These items as the run sees them: with its own encoders and transform, whichever the dataset has."""
        backbone, embedder, transform = self.network.backbone, self.embedder(dataset), self.record.transform
        frozen = {name: encoder for name, encoder in self.encoders.items() if not (backbone and name == "image")}
        tables = item_tables(embedder, frozen, transform, self.vocabulary, rows)
        if backbone:
            keys, index = embedder.image_keys(rows)
            pixels = Pixels(dataset, index, Preprocessor(self.encoders["image"], transform))
            empty = torch.zeros(len(keys) + 1, self.record.shape.dimensions["image"])
            tables["image"] = Features(pixels.refreshed(backbone, empty, index, self.device), index)
        if len(rows) and not any(table.numbers.any() for table in tables.values()):
            raise PolyprepError(f"{dataset.path}: has no {' or '.join(self.encoders)} for this run to read")
        return self.items(tables)

    def logits(self, items: Items, outfits: Groups) -> np.ndarray:
        return predict(self.network, items, outfits)

    def scores(self, items: Items, outfits: Groups) -> np.ndarray:
        return probabilities(self.logits(items, outfits), self.record.calibration)
