"""Scoring users' own outfits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from polyprep.dataset.ragged import RaggedArray
from polyprep.encode.embedding import Features, number_keys
from polyprep.encode.encoders import ImageEncoder, Preprocessor, image_encoder, text_encoder, unit_length
from polyprep.encode.photos import encode_photos
from polyprep.images.decoder import as_shown
from polyprep.scoring.keywords import keyword_list, tidy_keywords
from polyprep.scoring.settings import DEFAULT_STYLE_METHOD, StyleChoice, StyleMethod
from polyprep.scoring.styles import NO_STYLE, Stylist
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.members import single_file
from polyprep.store.settings import PathLike
from polyprep.training.feature_tables import predict, word_features
from polyprep.training.outfit_views import pooled
from polyprep.training.runs import Run

MIN_ITEMS, MAX_ITEMS = 2, 8
BEST_STYLES = 3


class Item(NamedTuple):
    """A garment: a photo (a path or a Pillow image), a name, or both."""

    image: PathLike | Image.Image | None = None
    text: str | None = None


Outfit = Sequence[Item | tuple[Any, str | None] | PathLike]


@dataclass(frozen=True)
class OutfitScore:
    """The verdict on one outfit."""

    score: float
    compatible: bool  # whether the score reaches the run's threshold
    styles: dict[str, float | None]  # the style-specific score of each style asked for; None if there is no style
    best_styles: dict[str, float]
    items: list[str]
    least_fitting: int | None  # the position of the item without which the rest score best; None for a pair


def _path_of(item: Item) -> str:
    return os.fspath(item.image) if isinstance(item.image, str | os.PathLike) else ""


def _describe(item: Item, position: int) -> str:
    return item.text or _path_of(item) or f"item {position + 1}"


class Scorer:
    """Loads a run once, and scores any number of outfits. It needs no dataset.

    Args:
        run: A finished run.
        device: auto, cpu, cuda or cuda:N.

    Example:
        >>> scorer = polyprep.Scorer("out/run", device="cpu")
    """

    def __init__(self, run: PathLike, device: str = "auto") -> None:
        self.run = Run(run, device)
        self.stylist = Stylist(self.run)

    @cached_property
    def _image_encoder(self) -> ImageEncoder:
        checkpoint, transform, device = self.run.encoders["image"], self.run.record.transform, self.run.device
        if backbone := self.run.network.backbone:
            return ImageEncoder(backbone, Preprocessor(checkpoint, transform), device)
        return image_encoder(checkpoint, transform, device)

    def _image_features(self, items: list[Item]) -> Features:
        paths, numbers = number_keys([_path_of(item) for item in items])
        vectors = [np.zeros(self.run.record.shape.dimensions["image"], np.float32)]
        if paths:
            vectors += encode_photos(list(map(single_file, paths)), self._image_encoder, strict=True).features
        opened = {row: item.image for row, item in enumerate(items) if isinstance(item.image, Image.Image)}
        if opened:
            numbers[list(opened)] = len(vectors) + np.arange(len(opened))
            vectors += list(self._image_encoder([as_shown(image) for image in opened.values()]))
        return Features(np.stack(vectors), numbers)

    def _text_features(self, names: list[str]) -> Features:
        texts, numbers = number_keys(names)
        vectors = np.zeros((1, self.run.record.shape.dimensions["text"]), np.float32)
        if texts:
            encode = text_encoder(self.run.encoders["text"], self.run.device)
            vectors = np.vstack([vectors, encode(texts)])
        return Features(vectors, numbers)

    def _features(self, items: list[Item]) -> dict[str, Features]:
        """All that the run reads about these items, with a row for each."""
        names = [(item.text or "").strip() for item in items]
        features = {}
        if "image" in self.run.record.shape.dimensions:
            features["image"] = self._image_features(items)
        if "text" in self.run.record.shape.dimensions:
            features["text"] = self._text_features(names)
        if self.run.vocabulary:
            features["words"] = word_features(names, self.run.vocabulary)
        return features

    def _check_sizes(self, outfits: Sequence[Outfit]) -> None:
        largest = max(MAX_ITEMS, self.run.record.largest_outfit)
        for number, outfit in enumerate(outfits, 1):
            if isinstance(outfit, str | Item) or not MIN_ITEMS <= len(outfit) <= largest:
                raise SettingsError(f"outfit {number}: an outfit is a list of {MIN_ITEMS} to {largest} items")

    def _check_readable(self, outfits: RaggedArray, features: dict[str, Features], items: list[Item]) -> None:
        is_readable = np.any([table.numbers for table in features.values()], axis=0)
        reads = f"{self.run.folder.path} reads only {' and '.join(self.run.record.shape.dimensions)}"
        if len(blind := np.flatnonzero(outfits.count(is_readable) < MIN_ITEMS)):
            raise PolyprepError(f"outfit {blind[0] + 1}: {reads}, which fewer than {MIN_ITEMS} of its items have")
        if len(unread := np.flatnonzero(~is_readable)):
            first = _describe(items[unread[0]], outfits.position[unread[0]])
            log.warning("%s, so it knows nothing of %d of the items, such as %s", reads, len(unread), first)

    def _logits(self, features: dict[str, Features], outfits: RaggedArray) -> tuple[np.ndarray, np.ndarray]:
        """The logit of each outfit, and for each item that of its outfit without it. Item rows count from 0."""
        outfit_of_each_item = outfits.take(outfits.group_index)
        less_one_item = outfit_of_each_item.keep(outfit_of_each_item.rows != outfit_of_each_item.group_index)
        logits = predict(self.run.network, self.run.feature_tables(features), RaggedArray.join(outfits, less_one_item))
        return logits[: len(outfits)], logits[len(outfits) :]

    def _style_fits(
        self, features: dict[str, Features], outfits: RaggedArray, keywords: list[str], method: str
    ) -> np.ndarray:
        views = {}
        if "text" in features:
            views["names"] = unit_length(pooled(features["text"], outfits))
        if self.stylist.sees_images:
            views["images"] = unit_length(pooled(features["image"], outfits))
        return self.stylist.fits(views, len(outfits), keywords, method)

    def score(
        self,
        outfits: Sequence[Outfit],
        *,
        style: str | Sequence[str] = (),
        keywords: str | Sequence[str] = (),
        method: StyleMethod = DEFAULT_STYLE_METHOD,
    ) -> list[OutfitScore]:
        """Score a batch of outfits.

        Args:
            outfits: Each a list of items. An item is an `Item`, an (image, text) pair or a photo's path.
            style: The keywords to give a score for.
            keywords: Your own keywords in place of the built-in 20.
            method: How a style's fit is scaled.

        Returns:
            A result for each outfit.

        Example:
            >>> outfit = [polyprep.Item(text="lace blouse"), polyprep.Item(text="maxi skirt")]
            >>> [result] = polyprep.Scorer("out/run").score([outfit], style="boho")
        """
        choice = StyleChoice.parse({"style": style, "keywords": keywords, "method": method})
        all_keywords, asked = keyword_list(choice), tidy_keywords(choice.style)
        self._check_sizes(outfits)
        if not outfits:
            return []
        items = [Item(*item) if isinstance(item, tuple | list) else Item(item) for outfit in outfits for item in outfit]
        rows = RaggedArray(np.arange(len(items)), np.array([len(outfit) for outfit in outfits]))
        features = self._features(items)
        self._check_readable(rows, features, items)

        logits, logits_without_item = self._logits(features, rows)
        scores = self.run.probabilities(logits)
        style_scores = scores[:, None] * self._style_fits(features, rows, all_keywords, choice.method)
        if asked and np.isnan(style_scores).any():
            log.warning(NO_STYLE)

        results = []
        for number, (start, size) in enumerate(zip(rows.starts, rows.sizes, strict=True)):
            own_rows, score = slice(start, start + size), float(scores[number])
            has_style = not np.isnan(style_scores[number, 0])
            by_style = dict(zip(all_keywords, style_scores[number].tolist(), strict=True)) if has_style else {}
            best_first = sorted(by_style.items(), key=lambda pair: -pair[1])
            result = OutfitScore(
                score=score,
                compatible=score >= self.run.record.threshold,
                styles={keyword: by_style.get(keyword) for keyword in asked},
                best_styles=dict(best_first[:BEST_STYLES]),
                items=[_describe(item, place) for place, item in enumerate(items[own_rows])],
                least_fitting=int(logits_without_item[own_rows].argmax()) if size > MIN_ITEMS else None,
            )
            results.append(result)
        return results
