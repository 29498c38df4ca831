"""What training needs from a dataset, prepared once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.negative_sets import Examples
from polyprep.curate.sampler import Negatives, Sampler
from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.ragged import PADDING, RaggedArray
from polyprep.encode.attributes import choose_attributes
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.colours import COLOURS
from polyprep.encode.embedding import Embedder
from polyprep.encode.features import names_of
from polyprep.encode.image_encoders import Preprocessor, load_resnet
from polyprep.images.normalization import transform_of
from polyprep.model.network import OutfitTransformer, Whitening
from polyprep.model.settings import InputSizes
from polyprep.model.weighting import likes_weights
from polyprep.model.words import vocabulary_of
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.training.categories import categories_of
from polyprep.training.feature_tables import FeatureTables, Readers, StoredItems
from polyprep.training.fine_tune_images import FineTuneImages
from polyprep.training.misfits import Misfits
from polyprep.training.objective import Epoch, ItemLabels
from polyprep.training.prices import price_levels
from polyprep.training.settings import TrainSettings

WHITENING_SAMPLE = 30_000  # items
FEWEST_AUTO_EPOCHS, MOST_AUTO_EPOCHS = 4, 20
AUTO_OUTFITS = 30_000  # how many a training sees, between those limits


class LossWeights(NamedTuple):
    """For each kept outfit of a split: its own weight in the loss, and that of its negatives."""

    positive: np.ndarray
    negative: np.ndarray


@dataclass(frozen=True)
class Validation:
    """The stored examples come first, and further negatives of the same outfits follow to steady the AUC."""

    outfits: RaggedArray
    labels: np.ndarray
    stored_weights: np.ndarray  # one for each stored example


class TrainingData:
    """The outfits, weights and features of the train and validation splits, and each epoch's negatives."""

    def __init__(self, embedder: Embedder, encoders: dict[str, Checkpoint], settings: TrainSettings) -> None:
        self.dataset = dataset = embedder.dataset
        self.settings = settings
        self.encoders = encoders
        self.negative_settings = NegativeSettings(**dataset.negative_set(settings.negatives).settings)
        self.pool_codes = ItemCodes.of(dataset).pooled_by(dataset, self.negative_settings)
        self.positives = dataset.kept("train")
        self.stored_examples = Examples.load(dataset, settings.negatives, "train")
        self.weights = self._loss_weights("train")
        self._check_trainable()
        auto_epochs = np.clip(round(AUTO_OUTFITS / len(self.positives)), FEWEST_AUTO_EPOCHS, MOST_AUTO_EPOCHS)
        self.epochs = settings.epochs or int(auto_epochs)

        train_rows = self.positives.rows
        self.categories = categories_of(dataset, train_rows)
        self.misfits = Misfits(self.positives, [self.categories.codes, self.categories.type_codes])
        reads_words = settings.pair_rank and "text" in encoders
        self.readers = Readers(
            encoders=encoders | {"colours": COLOURS} if settings.colours and "image" in encoders else encoders,
            transform=transform_of(dataset),
            vocabulary=vocabulary_of(names_of(dataset, train_rows)) if reads_words else [],
            attributes=choose_attributes(dataset, self.pool_codes.product[train_rows], settings.attributes),
        )
        seen_splits = [dataset.kept(split) for split in ("train", "valid") if split in dataset.splits]
        seen_items = StoredItems.of_items(dataset, RaggedArray.join(*seen_splits).rows)
        self.features = self.readers.features(embedder, seen_items)
        self._check_features()

        self.prices = price_levels(dataset, train_rows, self.categories.codes) if self.readers.vocabulary else None
        self.input_sizes = InputSizes(
            dimensions={name: table.vectors.shape[1] for name, table in self.features.items() if name != "words"},
            vocabulary=len(self.readers.vocabulary),
            categories=len(self.categories.names),
            has_prices=self.prices is not None,
        )
        self.fine_tune_images = None
        if settings.fine_tune:
            preprocessor = Preprocessor(encoders["image"], self.readers.transform)
            self.fine_tune_images = FineTuneImages(dataset, seen_items.photos, preprocessor, embedder.workers.jobs)

    def _check_trainable(self) -> None:
        if not len(self.stored_examples.labels):
            raise PolyprepError(
                f"{self.dataset.path}: no train outfit has a {self.settings.negatives} negative to learn from. "
                "Its outfits may be too small or its categories too rare: "
                "try `polyprep negatives --strategy k`, or `--same type`"
            )
        if self.settings.fine_tune and not ("image" in self.encoders and self.encoders["image"].is_resnet):
            raise SettingsError("fine_tune needs a dataset with images, and ResNet-18 as the image encoder")

    def _check_features(self) -> None:
        if not self.features:
            raise PolyprepError(
                f"{self.dataset.path}: the settings leave neither images, names nor attributes to learn from"
            )
        for modality in self.encoders:
            if not self.features[modality].numbers[self.positives.rows].any():
                raise PolyprepError(
                    f"{self.dataset.path}: no train item has any {modality}; set {modality}_encoder to none"
                )

    def _loss_weights(self, split: str) -> LossWeights:
        settings = self.settings
        positive = likes_weights(self.dataset.likes(split), settings.a, settings.b, settings.max_weight)
        negative = positive if settings.negative_weight == "source" else np.ones_like(positive)
        return LossWeights(positive, negative)

    def _sampler(self, split: str) -> Sampler:
        settings = self.negative_settings
        return Sampler(self.pool_codes, self.dataset.kept(split), settings.strategy, settings.k)

    @cached_property
    def _train_sampler(self) -> Sampler:
        return self._sampler("train")

    @cached_property
    def validation(self) -> Validation | None:
        if "valid" not in self.dataset.splits:
            return None
        stored = Examples.load(self.dataset, self.settings.negatives, "valid")
        if not len(stored.labels):
            return None
        weights = self._loss_weights("valid")
        stored_weights = np.where(stored.labels, weights.positive[stored.sources], weights.negative[stored.sources])

        drawn = self._sampler("valid").draw(np.random.default_rng(0), self.settings.extra_validation_negatives)
        extra_negatives = drawn.outfits.take(np.isin(drawn.sources, stored.sources))
        outfits = RaggedArray.join(stored.outfits, extra_negatives)
        labels = np.append(stored.labels, np.zeros(len(extra_negatives), stored.labels.dtype))
        return Validation(outfits, labels, stored_weights)

    def item_labels(self) -> ItemLabels:
        codes = (self.categories.codes, self.pool_codes.category, self.pool_codes.product)
        return ItemLabels(*(torch.from_numpy(np.append(of.astype(np.int64), 0)) for of in codes))

    def new_network(self) -> OutfitTransformer:
        """An untrained network, with its whitening and word statistics fitted to the training items."""
        backbone = load_resnet(self.encoders["image"]) if self.settings.fine_tune else None
        network = OutfitTransformer(self.settings, self.input_sizes, self.categories.types, backbone)
        train_rows = self.positives.rows
        sample_rows = np.sort(np.random.default_rng(0).permutation(train_rows)[:WHITENING_SAMPLE])
        for modality, whitening in network.whitening.items():
            if isinstance(whitening, Whitening):
                whitening.adapt(torch.from_numpy(self.features[modality].of(sample_rows)))
        if network.pairs and network.pairs.words:
            network.pairs.words.adapt(torch.from_numpy(self.features["words"].of(train_rows)))
            if self.prices:
                priced_words = torch.from_numpy(self.features["words"].of(self.prices.rows))
                network.pairs.words.adapt_prices(priced_words, self.prices.levels)
        return network

    def _epoch_negatives(self, rng: np.random.Generator) -> Negatives:
        if self.settings.resample:
            return self._train_sampler.draw(rng, self.negative_settings.per_outfit)
        stored = self.stored_examples
        is_negative = stored.labels == 0
        return Negatives(stored.outfits.take(is_negative), stored.sources[is_negative], stored.replaced[is_negative])

    def epoch(self, rng: np.random.Generator) -> Epoch:
        per_outfit = self.negative_settings.per_outfit
        negatives = self._epoch_negatives(rng)
        paired = negatives.sources[::per_outfit]  # the outfits that have negatives
        positive_rows = self.positives.padded()  # (outfits, places)
        negative_rows = negatives.outfits.padded()  # (paired * per_outfit, places or fewer)
        outfits, places = positive_rows.shape
        negative_places = negative_rows.shape[1]

        drawn = slice(1, 1 + per_outfit)
        rows = np.full((outfits + 1, 1 + per_outfit + self.settings.composition, places), PADDING)
        rows[:outfits, 0] = positive_rows
        rows[paired, drawn, :negative_places] = negative_rows.reshape(len(paired), per_outfit, negative_places)
        weights = np.zeros(rows.shape[:2], np.float32)
        weights[paired, 0] = self.weights.positive[paired]
        weights[paired, drawn] = self.weights.negative[paired, None]
        outfit_weights = np.append(self.weights.positive, 0).astype(np.float32)

        composition_weights = np.zeros_like(weights)
        if self.settings.composition:
            rows[:outfits, -1] = self.misfits.draw(rng)
            # A negative is as much an outfit as its source, which keeps this verdict from learning the real ones.
            composition_weights[:, 0] = 1
            composition_weights[paired, drawn] = self.negative_settings.same != "any"
            composition_weights /= composition_weights.sum(axis=1, keepdims=True)
            composition_weights[:, -1] = 1
            composition_weights *= outfit_weights[:, None]
        return Epoch(*map(torch.from_numpy, (rows, weights, composition_weights, outfit_weights)))

    def current_tables(self, network: OutfitTransformer, tables: FeatureTables, rows: np.ndarray) -> FeatureTables:
        """`tables`, with the features of these item rows brought up to date if the backbone is being fine-tuned."""
        if not (self.fine_tune_images and network.backbone):
            return tables
        numbers = self.features["image"].numbers[rows]
        refreshed = self.fine_tune_images.refreshed(network.backbone, tables.values["image"], numbers, tables.device)
        return tables.with_values("image", torch.from_numpy(refreshed))
