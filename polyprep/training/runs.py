"""A run folder: the record of a training, and the model that it gave."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, field_validator
from safetensors.torch import load
from torch import nn

from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.attributes import Attributes
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.colours import COLOURS
from polyprep.encode.devices import choose_device
from polyprep.encode.embedding import Embedder
from polyprep.encode.features import Features
from polyprep.encode.image_encoders import Preprocessor, load_resnet
from polyprep.encode.settings import Precision, medium_of
from polyprep.evaluation.calibration import Calibration, probabilities
from polyprep.images.normalization import Transform
from polyprep.model.network import OutfitTransformer
from polyprep.model.settings import InputSizes
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import Folder, kind_of
from polyprep.store.settings import PathLike, Workers
from polyprep.training.feature_tables import FeatureTables, Readers, StoredItems, predict
from polyprep.training.fine_tune_images import FineTuneImages
from polyprep.training.ranking import Ranking
from polyprep.training.settings import TrainSettings

# A run that does not state these has a network without them.
LATER_PARTS_OFF = {
    "style_networks": 0,
    "composition": False,
    "colours": False,
    "attributes": ["none"],
    "precision": "float32",
}
RECORD = "run.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.txt"
STYLE = "style.safetensors"
RANKING = "ranking.json"
HISTORY = "history.csv"
ENCODERS = "encoders"
DATASET_NOTE = "dataset"  # an absolute path, for a run that was moved on this machine


class EncoderRecord(BaseModel):
    """Where a run finds one of its encoders again."""

    name: str  # on the Hub or, if `bundled`, a folder within the run
    revision: str
    bundled: bool
    precision: Precision = "float32"


class RunRecord(BaseModel):
    """The content of `run.json`."""

    settings: TrainSettings
    dataset: str  # relative to the run, unless it is on another drive
    dataset_fingerprint: str
    negatives_fingerprint: str
    encoders: dict[str, EncoderRecord]
    transform: Transform | None
    shape: InputSizes
    largest_outfit: int
    best_epoch: int
    calibration: Calibration
    threshold: float
    history: list[dict[str, Any]]
    attributes: Attributes = {}
    categories: list[tuple[str, str]] = []  # the name and the type of each that the network tells apart
    masks_unreadable: bool = False  # whether it was trained and measured without the items that it cannot read

    @field_validator("settings", mode="before")
    @classmethod
    def _without_later_parts(cls, settings: Any) -> Any:
        return LATER_PARTS_OFF | settings if isinstance(settings, dict) else settings


class Run:
    """A finished run. Its network and encoders are loaded when first needed."""

    def __init__(self, path: PathLike, device: str = "auto") -> None:
        self.folder = Folder(path, "run")
        self.device = choose_device(device)
        self.record = RunRecord.model_validate_json(self.folder.read(RECORD))

    @cached_property
    def encoders(self) -> dict[str, Checkpoint]:
        pretrained = {
            modality: locate(
                str(self.folder.path / encoder.name) if encoder.bundled else encoder.name,
                medium_of(modality),
                encoder.revision,
            )._replace(precision=encoder.precision)
            for modality, encoder in self.record.encoders.items()
        }
        return pretrained | {"colours": COLOURS} if "colours" in self.record.shape.dimensions else pretrained

    def encoder_for_own_items(self, modality: str) -> Checkpoint:
        """A transformer in bfloat16 rounds differently on each kind of machine, which would move their scores."""
        checkpoint = self.encoders[modality]
        is_reproducible = checkpoint.precision == "float32" or checkpoint.is_resnet
        return checkpoint if is_reproducible else checkpoint._replace(precision="float32")

    @cached_property
    def vocabulary(self) -> list[str]:
        return self.folder.read(VOCABULARY).decode().split()

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.model_validate_json(self.folder.read(RANKING)) if self.folder.files(RANKING) else Ranking()

    @cached_property
    def network(self) -> OutfitTransformer:
        with torch.random.fork_rng([]):
            backbone = load_resnet(self.encoders["image"]) if self.record.settings.fine_tune else None
            category_types = [kind for _, kind in self.record.categories]
            network = OutfitTransformer(self.record.settings, self.record.shape, category_types, backbone)
        network.load_state_dict(load(self.folder.read(WEIGHTS)))
        return network.to(self.device).eval()

    def dataset_places(self) -> list[Path]:
        noted = self.folder.note(DATASET_NOTE)
        beside_the_run = Path(os.path.normpath(self.folder.path.resolve() / self.record.dataset))
        return [beside_the_run, Path(os.fsdecode(noted))] if noted else [beside_the_run]

    def dataset(self, given: PathLike | None) -> Dataset:
        """The dataset named or, failing that, the one trained on, provided that it has not changed."""
        if given:
            return Dataset(given)
        places = self.dataset_places()
        found = [place for place in places if kind_of(place) == "dataset"]
        for dataset in map(Dataset, found):
            if dataset.fingerprint == self.record.dataset_fingerprint:
                return dataset
        cause = f"{found[0]} has changed since training" if found else f"its dataset is no longer at {places[-1]}"
        raise PolyprepError(f"{self.folder.path}: {cause}; name the dataset to use with --dataset")

    def embedder(self, dataset: Dataset) -> Embedder:
        return Embedder(dataset, str(self.device), Workers())

    def _fine_tuned_features(self, backbone: nn.Module, dataset: Dataset, photos: np.ndarray) -> Features:
        images = FineTuneImages(dataset, photos, Preprocessor(self.encoders["image"], self.record.transform))
        empty = torch.zeros(len(images.photos) + 1, self.record.shape.dimensions["image"])
        return Features(images.refreshed(backbone, empty, images.item_numbers, self.device), images.item_numbers)

    def stored_features(self, dataset: Dataset, items: StoredItems) -> dict[str, Features]:
        """A dataset's items or products, seen through the run's own encoders and transform."""
        backbone = self.network.backbone
        frozen = {name: encoder for name, encoder in self.encoders.items() if not (backbone and name == "image")}
        readers = Readers(frozen, self.record.transform, self.vocabulary, self.record.attributes)
        features = readers.features(self.embedder(dataset), items)
        if backbone:
            features["image"] = self._fine_tuned_features(backbone, dataset, items.photos)
        # A modality that no item has still needs its row of zeros, of the size that the network expects.
        for modality, size in self.record.shape.dimensions.items():
            if not features[modality].numbers.any():
                features[modality] = Features.absent(size, len(items.names))
        return features

    @property
    def media(self) -> list[str]:
        """What it reads: some of image, text and attributes."""
        return list(dict.fromkeys(map(medium_of, self.record.shape.dimensions)))

    def require_features(self, dataset: Dataset, features: dict[str, Features]) -> None:
        if not any(table.numbers.any() for table in features.values()):
            raise PolyprepError(f"{dataset.path}: has no {' or '.join(self.media)} for this run to read")

    def predictor(self, dataset: Dataset, rows: np.ndarray) -> Callable[[RaggedArray], np.ndarray]:
        """Logits for outfits of these item rows."""
        features = self.stored_features(dataset, StoredItems.of_items(dataset, rows))
        if len(rows):
            self.require_features(dataset, features)
        tables = replace(FeatureTables.of(features, self.device), masks_unreadable=self.record.masks_unreadable)
        return partial(predict, self.network, tables)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return probabilities(logits, self.record.calibration)
