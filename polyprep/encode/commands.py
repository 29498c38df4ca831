"""`embed` and `features`."""

from typing import TypedDict

import numpy as np

from polyprep.dataset.reading import Dataset
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.embedding import Embedder, photos_and_names
from polyprep.encode.features import item_names
from polyprep.encode.settings import EmbedSettings, EncoderSettings, Precision
from polyprep.images.normalization import transform_of
from polyprep.store.errors import PolyprepError
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike, Workers


class EmbeddedCounts(TypedDict, total=False):
    """What `embed` returns: the distinct images and texts, for each encoder that had any."""

    images: int
    texts: int


def _required_checkpoints(embedder: Embedder, settings: EncoderSettings) -> dict[str, Checkpoint]:
    if not (checkpoints := embedder.checkpoints(settings)):
        raise PolyprepError(
            f"{embedder.dataset.path}: the chosen encoders leave neither images nor item names to encode"
        )
    return checkpoints


def precisions(dataset: PathLike, settings: EmbedSettings) -> dict[str, Precision]:
    """By modality, what `embed` uses on this machine."""
    checkpoints = Embedder(Dataset(dataset), settings.device, Workers()).checkpoints(settings)
    return {modality: checkpoint.precision for modality, checkpoint in checkpoints.items()}


@public
def embed(dataset: PathLike, *, settings: EmbedSettings) -> EmbeddedCounts:
    """Cache the features of the kept items' images and names, and those of a catalogue's other products.

    Args:
        dataset: A filtered dataset.

    Returns:
        The counts of distinct images and texts.

    Example:
        >>> counts = polyprep.embed("out/dataset", text_encoder="none")
    """
    source = Dataset(dataset)
    photos, names = photos_and_names(source)
    embedder = Embedder(source, settings.device, settings.part(Workers))
    checkpoints = _required_checkpoints(embedder, settings)
    counts = EmbeddedCounts()
    if of_images := [checkpoint for modality, checkpoint in checkpoints.items() if modality != "text"]:
        _, keys, _ = embedder.cache_images(of_images, transform_of(source), photos)
        counts["images"] = len(keys)
    if "text" in checkpoints:
        _, keys, _ = embedder.cache_texts(checkpoints["text"], names)
        counts["texts"] = len(keys)
    return counts


@public
def features(dataset: PathLike, *, settings: EmbedSettings) -> dict[str, np.ndarray]:
    """Get the features of every product as arrays. Those that are not cached are computed first.

    Args:
        dataset: A dataset.

    Returns:
        `product_id`, and `image` and `text` as (products, size), all in the order of the products table. A row is
        zeros only if its product has no photo, or no name.

    Example:
        >>> found = polyprep.features("out/dataset", image_encoder="none")
        >>> vector_by_id = dict(zip(found["product_id"], found["text"]))
    """
    source = Dataset(dataset)
    embedder = Embedder(source, settings.device, settings.part(Workers))
    checkpoints = _required_checkpoints(embedder, settings)
    photos = source.photo_numbers("products")
    names = item_names(source, "products")
    arrays = {"product_id": np.asarray(source.table("products", ["product_id"])[0])}
    for modality, table in embedder.features(checkpoints, transform_of(source), photos, names).items():
        arrays[modality] = table.vectors[table.numbers]
    return arrays
