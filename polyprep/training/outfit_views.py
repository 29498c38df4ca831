"""An outfit as one vector that can be compared with a style keyword.

There are three views: its item names; those with its title and description; and, under CLIP or SigLIP, its images.
Each distinct text is encoded alone and the vectors are averaged, so no item is cut off by the encoder's length.
"""

import numpy as np
from safetensors.numpy import save

from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder
from polyprep.encode.features import Features, names_of, photos_of, unit_length
from polyprep.images.normalization import Transform
from polyprep.training.plain_names import PLAIN_NAMES, plain_outfits
from polyprep.training.style_words import BUILT_IN_TEXTS

REFERENCE_OUTFITS = 2000
STORED_TEXT = "vector of/"  # and then the modality, a slash and the text
Views = dict[str, np.ndarray]  # each (outfits, size), with zeros for an outfit that a view does not cover


def pooled(features: Features, outfits: RaggedArray) -> np.ndarray:
    """(outfits, size): the sum of the unit vectors of each outfit's distinct items."""
    numbers_by_row = np.append(features.numbers, 0)  # padding picks the last
    numbers = np.sort(numbers_by_row[outfits.padded()], axis=1)
    numbers[:, 1:] *= numbers[:, 1:] != numbers[:, :-1]  # a repeat becomes 0, whose vector is zeros
    total = np.zeros((len(outfits), features.vectors.shape[1]), np.float32)
    for numbers_at_place in numbers.T:
        total += unit_length(features.vectors[numbers_at_place])
    return total


def outfit_texts(dataset: Dataset, split: str | None) -> np.ndarray:
    """(outfits, 2): the title and description of each kept outfit."""
    columns = dataset.table("kept_outfits", ["name", "description"], split).columns
    return np.array([[text.strip() for text in dataset.texts(column)] for column in columns], object).T


def dataset_views(
    embedder: Embedder,
    encoders: dict[str, Checkpoint],
    transform: Transform | None,
    outfits: RaggedArray,
    texts: np.ndarray | None = None,
) -> Views:
    views = {}
    if "text" in encoders:
        names = names_of(embedder.dataset, outfits.rows)
        own_texts = [""] * 2 * len(outfits) if texts is None else texts.ravel().tolist()
        features = embedder.texts(encoders["text"], names + own_texts)
        own_text_rows = RaggedArray(len(names) + np.arange(len(own_texts)), np.full(len(outfits), 2))
        of_names = pooled(features, outfits)
        of_own_texts = pooled(features, own_text_rows)
        has_own_text = of_own_texts.any(axis=1, keepdims=True)
        views = {"names": of_names, "texts": (of_names + of_own_texts) * has_own_text}
    if "image" in encoders and encoders["image"].joins_image_and_text:
        photos = photos_of(embedder.dataset, outfits.rows)
        views["images"] = pooled(embedder.images(encoders["image"], transform, photos), outfits)
    return {name: unit_length(vectors) for name, vectors in views.items() if vectors.any()}


def reference_moments(embedder: Embedder, encoders: dict[str, Checkpoint], transform: Transform | None) -> bytes:
    """The mean and covariance of each view over training outfits, and of plain names, and the keywords' vectors."""
    outfits = embedder.dataset.kept("train")
    texts = outfit_texts(embedder.dataset, "train")
    sample = np.random.default_rng(0).permutation(len(outfits))[:REFERENCE_OUTFITS]
    views = dataset_views(embedder, encoders, transform, outfits.take(sample), texts[sample])
    moments = {}
    if "names" in views:
        features = embedder.texts(encoders["text"], PLAIN_NAMES)
        views["plain"] = unit_length(pooled(features, plain_outfits(REFERENCE_OUTFITS)))
    for name, vectors in views.items():
        covered = vectors[vectors.any(axis=1)].astype(np.float64)
        size = vectors.shape[1]
        # One imagined outfit of any direction keeps the variances of a tiny dataset above 0.
        centred = covered - covered.mean(axis=0)
        moments[f"{name}/mean"] = covered.mean(axis=0)
        moments[f"{name}/covariance"] = (centred.T @ centred + np.eye(size) / size) / len(covered)
    for view, modality in (("names", "text"), ("images", "image")):
        if view in views:
            vectors = unit_length(embedder.texts(encoders[modality], BUILT_IN_TEXTS).vectors[1:])
            moments |= {
                f"{STORED_TEXT}{modality}/{text}": row for text, row in zip(BUILT_IN_TEXTS, vectors, strict=True)
            }
    return save({name: values.astype(np.float32) for name, values in moments.items()})
