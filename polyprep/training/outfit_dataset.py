"""Outfits for a training loop of your own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
import torch.utils.data
from torch import Tensor

from polyprep.curate.example_sets import ExampleSet
from polyprep.curate.settings import DEFAULT_NEGATIVES, NegativeSettings
from polyprep.dataset.ragged import PADDING, RaggedArray, first_rows, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.encode.embedding import Embedder
from polyprep.encode.features import names_of, photos_of
from polyprep.encode.photo_pixels import PhotoPixels, Square
from polyprep.encode.settings import MINILM, RESNET
from polyprep.images.normalization import transform_of
from polyprep.model.weighting import likes_weights
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.settings import PathLike, Workers
from polyprep.training.fresh_negatives import FreshExamples
from polyprep.training.settings import OutfitDatasetSettings

Batch = dict[str, Any]


class Example(Mapping[str, Any]):
    """One outfit, with the keys of a batch. Its values are gathered only if read, since `collate` is faster."""

    def __init__(self, source: "OutfitDataset", number: int) -> None:
        self.source = source
        self.number = number

    @cached_property
    def _values(self) -> Batch:
        return {key: values[0] for key, values in self.source.batch([self.number]).items()}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class OutfitDataset(torch.utils.data.Dataset[Example]):
    """The real outfits of a split, each followed by its negatives. Give a DataLoader `collate_fn=polyprep.collate`.

    Args:
        dataset: A filtered dataset. Features that it has not cached are computed now.
        split: train, valid or test.
        negatives: The name of a stored set, or benchmark. By default it is k7-star.
        questions: Add that set's questions, once with each answer, so as to hold all that `examples` lists.
        strategy: Draw negatives afresh for each epoch by k, k* or k**, in place of a stored set. Nothing is written.
        k: For fresh negatives, the most items to replace.
        per_outfit: For fresh negatives, how many each outfit gets.
        same: For fresh negatives, what a replacement shares with the item: category, type or any.
        within: For fresh negatives, a product column that a replacement must share too.
        seed: For fresh negatives, the random seed.
        photo_size: Give `photos` of this side in place of `image` features.
        image_encoder: As for `embed`.
        text_encoder: As for `embed`.
        precision: As for `embed`.
        a: An outfit, and each of its negatives, weighs 1 + a ln(1 + likes / b).
        b: The scale of likes in that weight.
        device: Where missing features are computed. Batches are always on the CPU.

    Example:
        >>> outfits = polyprep.OutfitDataset("out/dataset", "train", strategy="k*", k=3)
        >>> batch = polyprep.collate([outfits[0], outfits[1]])
    """

    def __init__(
        self,
        dataset: PathLike,
        split: str = "train",
        *,
        negatives: str | None = None,
        questions: bool = False,
        strategy: str | None = None,
        k: int = 7,
        per_outfit: int = 1,
        same: str = "category",
        within: str | None = None,
        seed: int = 0,
        photo_size: int | None = None,
        image_encoder: str = RESNET,
        text_encoder: str = MINILM,
        precision: str = "auto",
        a: float = 1,
        b: float = 10,
        device: str = "auto",
    ) -> None:
        encoders = {
            "image_encoder": "none" if photo_size else image_encoder,
            "text_encoder": text_encoder,
            "precision": precision,
        }
        given = {"split": split, "questions": questions, "photo_size": photo_size, "a": a, "b": b, "device": device}
        settings = OutfitDatasetSettings.parse(given | encoders)
        source = Dataset(dataset)
        drawing = NegativeSettings.parse(
            {
                "strategy": strategy or "k*",
                "k": k,
                "per_outfit": per_outfit,
                "same": same,
                "within": within,
                "seed": seed,
            }
        )
        if strategy and (negatives or questions):
            raise SettingsError("give a strategy for fresh negatives, or a stored set and its questions, not both")
        if not strategy and drawing != NegativeSettings(seed=seed):
            raise SettingsError("k, per_outfit, same and within are for fresh negatives, so they need a strategy")

        # Workers that outlive an epoch see the next one's number here.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self._fresh = FreshExamples(source, settings.split, drawing) if strategy else None
        self._ids: list[str] = []
        outfit_weights = likes_weights(source.likes(settings.split), settings.a, settings.b)
        if self._fresh:
            first = self._fresh.of_epoch(0)
            self._outfits, self._labels, weights = first.outfits, first.labels, outfit_weights[first.sources]
        else:
            example_set = ExampleSet(source, negatives or DEFAULT_NEGATIVES, settings.split)
            weights = self._load_stored(example_set, questions, outfit_weights)
        self._weights = weights.astype(np.float32)
        self._load_items(source, source.kept(settings.split).rows if self._fresh else self._outfits.rows, settings)

    def _load_stored(self, example_set: ExampleSet, with_questions: bool, outfit_weights: np.ndarray) -> np.ndarray:
        """Return each example's weight."""
        count = len(example_set.labels if with_questions else example_set.examples.labels)
        self._outfits = example_set.outfits.take(np.arange(count))
        self._labels = example_set.labels[:count]
        self._ids = example_set.ids[:count].to_pylist()
        if example_set.is_benchmark:
            return np.ones(count)
        blanks = example_set.blanks
        sources = np.append(example_set.examples.sources, blanks.sources[blanks.answers.group_index])
        return outfit_weights[sources[:count]]

    def _load_items(self, dataset: Dataset, rows: np.ndarray, settings: OutfitDatasetSettings) -> None:
        category_ids = dataset.table("items", ["category_id"])[0]
        codes = integer_codes(category_ids)
        self._categories = 1 + codes.astype(np.int64)
        ids_by_code = category_ids.take(first_rows(codes, codes.max() + 1)).to_pylist()
        self.category_names = ["", *dataset.category_labels(ids_by_code)]

        photos = photos_of(dataset, rows)
        transform = transform_of(dataset)
        self._photos = None
        if settings.photo_size:
            if not dataset.source.images:
                raise PolyprepError(f"{dataset.path}: has no photos")
            self._photos = PhotoPixels(dataset, photos, Square(settings.photo_size, transform))
        embedder = Embedder(dataset, settings.device, Workers())
        encoders = embedder.checkpoints(settings)
        self._features = embedder.features(encoders, transform, photos, names_of(dataset, rows))
        self.feature_sizes = {modality: table.vectors.shape[1] for modality, table in self._features.items()}

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> Example:
        return Example(self, range(len(self))[index])

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch, as for a DistributedSampler. It gives fresh negatives their next draw."""
        self._epoch.fill_(epoch)

    def batch(self, numbers: Sequence[int]) -> Batch:
        """These examples, as `collate` gives them."""
        chosen = np.asarray(numbers, np.int64)
        outfits: RaggedArray = self._fresh.of_epoch(int(self._epoch)).outfits if self._fresh else self._outfits
        rows = outfits.take(chosen).padded()
        mask = rows != PADDING
        arrays = {"mask": mask, "categories": self._categories[rows] * mask, "item_rows": rows * mask}
        arrays |= {"label": self._labels[chosen].astype(np.float32), "weight": self._weights[chosen]}
        for modality, table in self._features.items():
            arrays[modality] = table.vectors.take(table.numbers[rows] * mask, axis=0)
        if self._photos:
            jobs = 1 if torch.utils.data.get_worker_info() else None  # workers are the parallelism then
            arrays["photos"] = np.moveaxis(self._photos.load(self._photos.item_numbers[rows] * mask, jobs), -1, 2)
        batch: Batch = {key: torch.from_numpy(array) for key, array in arrays.items()}
        return batch | {"example_id": [self._ids[number] for number in numbers]} if self._ids else batch


def _joined(parts: Sequence[Tensor | list[str]]) -> Tensor | list[str]:
    """One key of several batches."""
    if not isinstance(parts[0], Tensor):
        return [entry for part in parts for entry in part]
    by_outfit = [values for part in parts for values in torch.as_tensor(part)]
    return torch.nn.utils.rnn.pad_sequence(by_outfit, batch_first=True) if parts[0].ndim > 1 else torch.stack(by_outfit)


def collate(examples: Sequence[Example]) -> dict[str, Any]:
    """Make a batch, padded with zeros to its largest outfit.

    Args:
        examples: Entries of an `OutfitDataset`.

    Returns:
        `mask`, `categories` and `item_rows` (outfits, places); `image` and `text` (outfits, places, size), or `photos`
        (outfits, places, 3, side, side) as bytes; `label` and `weight` (outfits,); and for a stored set, `example_id`.

    Example:
        >>> outfits = polyprep.OutfitDataset("out/dataset", "valid", photo_size=64, text_encoder="none")
        >>> pixels = polyprep.collate([outfits[0]])["photos"] / 255
    """
    by_source = groupby(examples, lambda example: example.source)  # a ConcatDataset has several
    batches = [source.batch([example.number for example in own]) for source, own in by_source]
    if len(batches) == 1:
        return batches[0]
    shared_keys = [key for key in batches[0] if all(key in batch for batch in batches)]
    return {key: _joined([batch[key] for batch in batches]) for key in shared_keys}
