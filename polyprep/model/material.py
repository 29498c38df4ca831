"""What training needs from a dataset, prepared once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from polyprep.curate.negative_sets import Examples
from polyprep.curate.pools import Catalogue
from polyprep.curate.sampler import Negatives, Sampler
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder, Features, names_of
from polyprep.encode.encoders import Preprocessor, load_resnet
from polyprep.images.normalization import Transform, transform_of
from polyprep.model.items import Items, word_features
from polyprep.model.network import OutfitTransformer, Shape, Whitening
from polyprep.model.objective import Epoch
from polyprep.model.pixels import Pixels
from polyprep.model.settings import TrainSettings
from polyprep.model.weighting import likes_weights
from polyprep.model.words import vocabulary_of
from polyprep.store.dataset import Dataset
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.groups import Groups

ADAPTATION_ITEMS = 30_000


def item_tables(
    embedder: Embedder,
    encoders: dict[str, Checkpoint],
    transform: Transform | None,
    vocabulary: list[str],
    rows: np.ndarray,
) -> dict[str, Features]:
    """The features of these item rows, for each modality."""
    tables, names = {}, names_of(embedder.dataset, rows)
    if "image" in encoders:
        tables["image"] = embedder.images(encoders["image"], transform, rows)
    if "text" in encoders:
        tables["text"] = embedder.texts(encoders["text"], names)
    if vocabulary:
        tables["words"] = word_features(names, vocabulary)
    return tables


def likes_of(dataset: Dataset, split: str) -> np.ndarray:
    return np.asarray(dataset.table("kept_outfits", ["likes"], split)[0].cast("float64"))


@dataclass(frozen=True)
class Validation:
    """The stored examples come first, and further negatives of the same outfits follow to steady the AUC."""

    outfits: Groups
    labels: np.ndarray
    stored_weights: np.ndarray


class Material:
    def __init__(self, embedder: Embedder, encoders: dict[str, Checkpoint], settings: TrainSettings) -> None:
        dataset = self.dataset = embedder.dataset
        self.settings, self.encoders, self.transform = settings, encoders, transform_of(dataset)
        self.drawing = dataset.negative_set(settings.negatives).settings
        self.catalogue, self.positives = Catalogue.of(dataset), dataset.kept("train")
        self.stored = Examples.load(dataset, settings.negatives, "train")
        if not len(self.stored.labels):
            raise PolyprepError(f"{dataset.path}: no train outfit has a {settings.negatives} negative to learn from")
        if settings.fine_tune and not ("image" in encoders and encoders["image"].is_resnet):
            raise SettingsError("fine_tune needs a dataset with images, and ResNet-18 as the image encoder")
        self.weights = self._weights("train")

        rows = Groups.join(*(dataset.kept(split) for split in ("train", "valid") if split in dataset.splits)).rows
        uses_words = settings.pair_rank and "text" in encoders
        self.vocabulary = vocabulary_of(names_of(dataset, self.positives.rows)) if uses_words else []
        self.tables = item_tables(embedder, encoders, self.transform, self.vocabulary, rows)
        for modality in encoders:
            if not self.tables[modality].numbers[self.positives.rows].any():
                raise PolyprepError(f"{dataset.path}: no train item has any {modality}; set {modality}_encoder to none")
        self.shape = Shape(
            dimensions={modality: self.tables[modality].vectors.shape[1] for modality in encoders},
            vocabulary=len(self.vocabulary),
            categories=self.catalogue.category.max() + 1,
        )
        self.pixels = None
        if settings.fine_tune:
            self.pixels = Pixels(dataset, self.tables["image"].numbers, Preprocessor(encoders["image"], self.transform))

    def _weights(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """Of each kept outfit, and of its negatives."""
        settings = self.settings
        weights = likes_weights(likes_of(self.dataset, split), settings.a, settings.b, settings.max_weight)
        return weights, weights if settings.negative_weight == "source" else np.ones_like(weights)

    def _sampler(self, split: str) -> Sampler:
        return Sampler(self.catalogue, self.dataset.kept(split), self.drawing["strategy"], self.drawing["k"])

    @cached_property
    def _train_sampler(self) -> Sampler:
        return self._sampler("train")

    @cached_property
    def validation(self) -> Validation | None:
        if "valid" not in self.dataset.splits:
            return None
        outfits, labels, sources, _ = Examples.load(self.dataset, self.settings.negatives, "valid")
        weights = np.where(labels, *(weights[sources] for weights in self._weights("valid")))
        extra = self._sampler("valid").draw(np.random.default_rng(0), self.settings.extra_validation_negatives)
        more = extra.outfits.take(np.isin(extra.sources, sources))
        padded_labels = np.append(labels, np.zeros(len(more), labels.dtype))
        return Validation(Groups.join(outfits, more), padded_labels, weights) if len(labels) else None

    def new_network(self) -> OutfitTransformer:
        backbone = load_resnet(self.encoders["image"]) if self.settings.fine_tune else None
        network = OutfitTransformer(self.settings, self.shape, backbone)
        rows = self.positives.rows
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:ADAPTATION_ITEMS])
        for modality, whitening in network.whitening.items():
            if isinstance(whitening, Whitening):
                vectors, index = self.tables[modality]
                whitening.adapt(torch.from_numpy(vectors[index[sample]]))
        if network.pairs and network.pairs.words:
            words, index = self.tables["words"]
            network.pairs.words.adapt(torch.from_numpy(words[index[rows]]))
        return network

    def epoch(self, rng: np.random.Generator) -> Epoch:
        per_outfit, drawn = self.drawing["per_outfit"], self.stored.labels == 0
        negatives = (
            self._train_sampler.draw(rng, per_outfit)
            if self.settings.resample
            else Negatives(self.stored.outfits.take(drawn), self.stored.sources[drawn], self.stored.replaced[drawn])
        )
        positives, paired = self.positives.padded(), negatives.sources[::per_outfit]
        rows = np.full((len(positives) + 1, 1 + per_outfit, positives.shape[1]), -1)
        rows[:-1, 0] = positives
        padded = negatives.outfits.padded()
        rows[paired, 1:, : padded.shape[1]] = padded.reshape(len(paired), per_outfit, padded.shape[1])
        weights = np.zeros(rows.shape[:2], np.float32)
        weights[paired, 0], weights[paired, 1:] = self.weights[0][paired], self.weights[1][paired, None]
        return Epoch(torch.from_numpy(rows), torch.from_numpy(weights))

    def current_items(self, network: OutfitTransformer, items: Items, rows: np.ndarray) -> Items:
        """`items`, with the features of these rows brought up to date if the backbone is being fine-tuned."""
        if not (self.pixels and network.backbone):
            return items
        numbers = self.tables["image"].numbers[rows]
        return items.with_values(
            "image", self.pixels.refreshed(network.backbone, items.values["image"], numbers, items.device)
        )
