"""The items that users give, and all that a run reads about them."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.features import Features, number_keys
from polyprep.encode.image_encoders import ImageEncoder, Preprocessor, image_encoder
from polyprep.encode.photos import PhotoEncoder, encode_photos
from polyprep.encode.settings import medium_of
from polyprep.encode.text_encoders import text_encoder
from polyprep.images.decoder import as_shown
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.members import Member, single_file
from polyprep.store.settings import PathLike
from polyprep.training.feature_tables import StoredItems, word_features
from polyprep.training.runs import Run


class Item(NamedTuple):
    """A garment: a photo (a path or a Pillow image), a name, or both. Or else the id of a product of the dataset."""

    image: PathLike | Image.Image | None = None
    text: str | None = None
    product: str | None = None


class DumpItem(Item):
    """A row of a dataset's items, whose features are those that `evaluate` reads. Its name is only for showing it."""

    row: int

    def __new__(cls, row: int, name: str) -> "DumpItem":
        item = super().__new__(cls, text=name)
        item.row = row
        return item


GivenItem = Item | tuple[Any, str | None] | PathLike


def _as_item(given: GivenItem) -> Item:
    if isinstance(given, Item):
        item = given
    elif isinstance(given, tuple | list):
        item = Item(*given)
    else:
        item = Item(given)
    if item.product is not None and (item.image or item.text):
        raise SettingsError(f"the product {item.product!r} has its own photo and name; give those or the product")
    return item


def as_items(given: Sequence[GivenItem] | Item | PathLike) -> list[Item]:
    """One `Item` or path by itself is an outfit of one."""
    return list(map(_as_item, [given] if isinstance(given, str | os.PathLike | Item) else given))


def path_of(item: Item) -> str:
    return os.fspath(item.image) if isinstance(item.image, str | os.PathLike) else ""


def describe(item: Item, position: int) -> str:
    return item.text or path_of(item) or str(item.product or f"item {position + 1}")


def require_readable(
    run: Run, outfits: RaggedArray, items: list[Item], is_readable: np.ndarray, names: Sequence[str], fewest: int
) -> None:
    """Refuse an outfit with too few items that the run can read, and say so if any are left out."""
    reads = f"{run.folder.path} reads only {' and '.join(run.media)}"
    if len(blind := np.flatnonzero(outfits.count(is_readable[outfits.rows]) < fewest)):
        too_few = f"fewer than {fewest}" if fewest > 1 else "none"
        raise PolyprepError(f"outfit {names[int(blind[0])]}: {reads}, which {too_few} of its items have")
    if len(unread := np.flatnonzero(~is_readable[outfits.rows])):
        first = describe(items[outfits.rows[unread[0]]], outfits.position[unread[0]])
        log.warning("%s, so it leaves out %d of the items, such as %s", reads, len(unread), first)


def _merged(first: Features, second: Features, second_rows: Sequence[int]) -> Features:
    """`first`, with the features of `second` for the items in these rows."""
    numbers = first.numbers.copy()
    numbers[second_rows] = np.where(second.numbers > 0, second.numbers + len(first.vectors) - 1, 0)
    return Features(np.vstack([first.vectors, second.vectors[1:]]), numbers)


class ItemReader:
    """Gives a run's features for any items. The dataset is opened only if one is a product."""

    def __init__(self, run: Run, dataset: PathLike | None) -> None:
        self.run = run
        self._given_dataset = dataset
        self._image_encoders: dict[str, PhotoEncoder] = {}

    @cached_property
    def dataset(self) -> Dataset:
        return self.run.dataset(self._given_dataset)

    def _image_encoder(self, modality: str) -> PhotoEncoder:
        run = self.run
        if modality not in self._image_encoders:
            checkpoint = run.encoder_for_own_items(modality)
            transform = run.record.transform
            if run.network.backbone and modality == "image":
                preprocessor = Preprocessor(checkpoint, transform)
                encoder: PhotoEncoder = ImageEncoder.of_backbone(run.network.backbone, preprocessor, run.device)
            else:
                encoder = image_encoder(checkpoint, transform, run.device)
            self._image_encoders[modality] = encoder
        return self._image_encoders[modality]

    def _image_features(self, modality: str, items: list[Item], files: list[Member], numbers: np.ndarray) -> Features:
        vectors = [np.zeros(self.run.record.shape.dimensions[modality], np.float32)]
        numbers = numbers.copy()
        if files:
            vectors += encode_photos(files, self._image_encoder(modality), strict=True).features
        opened = {row: item.image for row, item in enumerate(items) if isinstance(item.image, Image.Image)}
        if opened:
            numbers[list(opened)] = len(vectors) + np.arange(len(opened))
            vectors += list(self._image_encoder(modality)([as_shown(image) for image in opened.values()]))
        return Features(np.stack(vectors), numbers)

    def _text_features(self, names: list[str]) -> Features:
        texts, numbers = number_keys(names)
        vectors = np.zeros((1, self.run.record.shape.dimensions["text"]), np.float32)
        if texts:
            encode = text_encoder(self.run.encoder_for_own_items("text"), self.run.device)
            vectors = np.vstack([vectors, encode(texts)])
        return Features(vectors, numbers)

    def _own_features(self, items: list[Item]) -> dict[str, Features]:
        names = [(item.text or "").strip() for item in items]
        paths, file_numbers = number_keys([path_of(item) for item in items])
        files = list(map(single_file, paths))  # a wrong path is a mistake, even if the run reads no photos
        for medium, noun, is_given in (
            ("image", "photos", any(item.image for item in items)),
            ("text", "names", any(names)),
        ):
            if is_given and medium not in self.run.media:
                log.warning("%s was trained without %s, so it ignores them", self.run.folder.path, noun)

        features = {}
        for modality, size in self.run.record.shape.dimensions.items():
            if medium_of(modality) == "image":
                features[modality] = self._image_features(modality, items, files, file_numbers)
            elif modality == "text":
                features[modality] = self._text_features(names)
            else:
                features[modality] = Features.absent(size, len(items))
        if self.run.vocabulary:
            features["words"] = word_features(names, self.run.vocabulary)
        return features

    def features(self, items: list[Item]) -> dict[str, Features]:
        """A row for each item. Those of the dataset's products and items come from its cache."""
        features = self._own_features([Item() if isinstance(item, DumpItem) else item for item in items])
        product_ids = {place: str(item.product) for place, item in enumerate(items) if item.product is not None}
        if product_ids:
            rows = self.dataset.product_rows(list(product_ids.values()))
            features = self._with_stored(features, StoredItems.of_rows(self.dataset, "products", rows), [*product_ids])
        item_rows = {place: item.row for place, item in enumerate(items) if isinstance(item, DumpItem)}
        if item_rows:
            rows = np.array(list(item_rows.values()))
            features = self._with_stored(features, StoredItems.of_rows(self.dataset, "items", rows), [*item_rows])
        return features

    def _with_stored(self, features: dict[str, Features], items: StoredItems, places: list[int]) -> dict[str, Features]:
        stored = self.run.stored_features(self.dataset, items)
        return {name: _merged(table, stored[name], places) for name, table in features.items()}

    def _item_rows(self, item_ids: Sequence[int]) -> list[int]:
        all_ids = np.asarray(self.dataset.table("items", ["item_id"])[0])
        rows = []
        for item_id in item_ids:
            if not len(matches := np.flatnonzero(all_ids == item_id)):
                raise PolyprepError(f"{self.dataset.path}: has no item {item_id}")
            rows.append(int(matches[0]))
        return rows

    def products_of_items(self, item_ids: Sequence[int]) -> list[Item]:
        product_ids = self.dataset.table("items", ["product_id"])[0].take(self._item_rows(item_ids))
        return [Item(product=product_id) for product_id in product_ids.to_pylist()]

    def items_as_evaluated(self, item_ids: Sequence[int]) -> list[Item]:
        """In a dump an item may have another photo or name than its product. In a catalogue it is the product."""
        if self.dataset.source.is_catalogue:
            return self.products_of_items(item_ids)
        rows = self._item_rows(item_ids)
        names = self.dataset.texts(self.dataset.table("items", ["name"])[0].take(rows))
        return [DumpItem(row, name) for row, name in zip(rows, names, strict=True)]
