"""Scoring users' own outfits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from polyprep.encode.embedding import Features, number_keys
from polyprep.encode.encoders import ImageEncoder, Preprocessor, image_encoder, text_encoder, unit_length
from polyprep.encode.photos import describe_photos
from polyprep.images.decoder import as_shown, decode
from polyprep.model.items import word_features
from polyprep.model.outfit_files import read_outfit
from polyprep.model.outfit_views import pooled
from polyprep.model.runs import Run, probabilities
from polyprep.model.settings import ScoreSettings, StyleChoice
from polyprep.model.styles import NO_STYLE, Stylist, keyword_list, tidy_keywords
from polyprep.store.console import log
from polyprep.store.dataset import Dataset, plain_texts
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.files import single_file
from polyprep.store.groups import Groups
from polyprep.store.settings import PathLike

MIN_ITEMS, MAX_ITEMS = 2, 8
BEST_STYLES = 3


class Item(NamedTuple):
    """A garment: a photo (a path or a Pillow image), a name, or both."""

    image: PathLike | Image.Image | None = None
    text: str | None = None


Outfit = Sequence[Item | tuple[Any, str | None] | PathLike]


@dataclass(frozen=True)
class OutfitScore:
    score: float
    compatible: bool  # whether the score reaches the run's threshold
    styles: dict[str, float | None]  # the style-specific score of each style asked for; None if there is no style
    best_styles: dict[str, float]
    items: list[str]
    least_fitting: int | None  # the position of the item without which the rest score best; None for a pair


def _describe(item: Item, position: int) -> str:
    path = item.image if isinstance(item.image, str | os.PathLike) else ""
    return item.text or os.fspath(path) or f"item {position + 1}"


class Scorer:
    """Loads a run once, and scores any number of outfits. It needs no dataset."""

    def __init__(self, run: PathLike, device: str = "auto") -> None:
        self.run = Run(run, device)
        self.stylist = Stylist(self.run)

    @cached_property
    def _image_encoder(self) -> ImageEncoder:
        checkpoint, transform, device = self.run.encoders["image"], self.run.record.transform, self.run.device
        if backbone := self.run.network.backbone:
            return ImageEncoder(backbone, Preprocessor(checkpoint, transform), device)
        return image_encoder(checkpoint, transform, device)

    def _images(self, items: list[Item]) -> Features:
        paths, index = number_keys(
            [os.fspath(i.image) if isinstance(i.image, str | os.PathLike) else "" for i in items]
        )
        vectors = [np.zeros(self.run.record.shape.dimensions["image"], np.float32)]
        if paths:
            vectors += describe_photos(list(map(single_file, paths)), self._image_encoder, strict=True).features
        if opened := {row: item.image for row, item in enumerate(items) if isinstance(item.image, Image.Image)}:
            index[list(opened)] = len(vectors) + np.arange(len(opened))
            vectors += list(self._image_encoder([as_shown(image) for image in opened.values()]))
        return Features(np.stack(vectors), index)

    def _tables(self, items: list[Item]) -> dict[str, Features]:
        dimensions, names = self.run.record.shape.dimensions, [(item.text or "").strip() for item in items]
        tables = {"image": self._images(items)} if "image" in dimensions else {}
        if "text" in dimensions:
            texts, index = number_keys(names)
            encoded = [text_encoder(self.run.encoders["text"], self.run.device)(texts)] if texts else []
            tables["text"] = Features(np.vstack([np.zeros((1, dimensions["text"]), np.float32), *encoded]), index)
        if self.run.vocabulary:
            tables["words"] = word_features(names, self.run.vocabulary)
        return tables

    def _check(self, outfits: Groups, readable: np.ndarray, items: list[Item]) -> None:
        reads = f"{self.run.folder.path} reads only {' and '.join(self.run.record.shape.dimensions)}"
        if len(blind := np.flatnonzero(outfits.count(readable) < MIN_ITEMS)):
            raise PolyprepError(f"outfit {blind[0] + 1}: {reads}, which fewer than {MIN_ITEMS} of its items have")
        if len(unread := np.flatnonzero(~readable)):
            first = _describe(items[unread[0]], outfits.places[unread[0]])
            log.warning("%s, so it knows nothing of %d of the items, such as %s", reads, len(unread), first)

    def _style_fits(self, tables: dict[str, Features], outfits: Groups, keywords: list[str], method: str) -> np.ndarray:
        views = {"names": pooled(tables["text"], outfits)} if "text" in tables else {}
        if "images/mean" in self.stylist.moments:
            views["images"] = pooled(tables["image"], outfits)
        return self.stylist.fits(
            {name: unit_length(view) for name, view in views.items()}, len(outfits), keywords, method
        )

    def score(self, outfits: Sequence[Outfit], **settings: Any) -> list[OutfitScore]:
        """Score a batch. An item is an `Item`, an (image, text) pair or a path. Settings: `StyleChoice`."""
        choice, largest = StyleChoice.parse(settings), max(MAX_ITEMS, self.run.record.largest_outfit)
        keywords, asked = keyword_list(choice), tidy_keywords(choice.style)
        for number, outfit in enumerate(outfits, 1):
            if isinstance(outfit, str | Item) or not MIN_ITEMS <= len(outfit) <= largest:
                raise SettingsError(f"outfit {number}: an outfit is a list of {MIN_ITEMS} to {largest} items")
        if not outfits:
            return []
        items = [Item(*item) if isinstance(item, tuple | list) else Item(item) for outfit in outfits for item in outfit]
        groups, tables = Groups(np.arange(len(items)), np.array(list(map(len, outfits)))), self._tables(items)
        self._check(groups, np.any([table.numbers for table in tables.values()], axis=0), items)

        copies = groups.take(groups.owners)
        less_one = copies.keep(copies.rows != copies.owners)
        logits = self.run.logits(self.run.items(tables), Groups.join(groups, less_one))
        scores, without = probabilities(logits[: len(groups)], self.run.record.calibration), logits[len(groups) :]
        styled = scores[:, None] * self._style_fits(tables, groups, keywords, choice.method)
        if asked and np.isnan(styled).any():
            log.warning(NO_STYLE)
        results = []
        for score, row, start, size in zip(scores.tolist(), styled.tolist(), groups.starts, groups.sizes, strict=True):
            by_style = {} if np.isnan(row[0]) else dict(zip(keywords, row, strict=True))
            result = OutfitScore(
                score=score,
                compatible=score >= self.run.record.threshold,
                styles={keyword: by_style.get(keyword) for keyword in asked},
                best_styles=dict(sorted(by_style.items(), key=lambda pair: -pair[1])[:BEST_STYLES]),
                items=[_describe(item, place) for place, item in enumerate(items[start : start + size])],
                least_fitting=int(without[start : start + size].argmax()) if size > MIN_ITEMS else None,
            )
            results.append(result)
        return results


def _dataset_items(dataset: Dataset, item_ids: Sequence[int]) -> list[Item]:
    table = dataset.table("items", ["item_id", "name"])
    matches = [np.flatnonzero(np.asarray(table["item_id"]) == item_id) for item_id in item_ids]
    for item_id, found in zip(item_ids, matches, strict=True):
        if not len(found):
            raise PolyprepError(f"{dataset.path}: has no item {item_id}")
    rows = [int(found[0]) for found in matches]
    images = [decode(data).image if data else None for data in dataset.images(rows)]
    return list(map(Item, images, plain_texts(table["name"].take(rows))))


def score(run: PathLike, items: Outfit = (), **settings: Any) -> OutfitScore:
    """Score one outfit: `items`, plus those of an `outfit` file or named by `item_id`. Settings: `ScoreSettings`."""
    parsed = ScoreSettings.parse(settings)
    scorer, outfit = Scorer(run, parsed.device), list(items)
    if parsed.outfit:
        outfit += read_outfit(parsed.outfit)
    if parsed.item_id:
        outfit += _dataset_items(scorer.run.dataset(parsed.dataset), parsed.item_id)
    return scorer.score([outfit], **parsed.part(StyleChoice).plain())[0]
