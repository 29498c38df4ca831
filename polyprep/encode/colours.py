"""A garment's colours as a feature. Pretrained networks say much about its shape, and little about its exact shade."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from polyprep.encode.checkpoints import Checkpoint
from polyprep.images.normalization import Transform

COLOURS = Checkpoint(name="colours", folder=Path(), revision="1")  # raise its revision when the histograms change
SIDE, BORDER = 64, 2
BACKDROP_TOLERANCE = 16  # levels
FEWEST_PIXELS = 20
LEVEL_BINS, CHROMA_BINS = 6, 7
LUMA_AND_CHROMA = np.array([[0.3, 0.59, 0.11], [0.5, -0.5, 0], [0.25, 0.25, -0.5]])  # red-green, and yellow-blue


def _garment_pixels(image: Image.Image) -> np.ndarray:
    """(pixels, 3): those unlike the backdrop at the ends of their row or, if hardly any is, those in the middle."""
    pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX), np.int64)
    backdrop = np.median(np.hstack([pixels[:, :BORDER], pixels[:, -BORDER:]]), axis=1, keepdims=True)
    is_garment = np.abs(pixels - backdrop).max(axis=2) > BACKDROP_TOLERANCE
    if is_garment.sum() < FEWEST_PIXELS:
        middle = slice(SIDE * 3 // 8, SIDE * 5 // 8)
        is_garment[middle, middle] = True
    return pixels[is_garment]


def _histogram(bins: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    return np.bincount(np.ravel_multi_index(tuple(bins.T), shape), minlength=np.prod(shape)) / len(bins)


class ColourEncoder:
    """The roots of two histograms: one over RGB, and one that is finer among the dull colours of most clothes."""

    def __init__(self, transform: Transform | None) -> None:
        self.transform = transform

    def prepare(self, image: Image.Image) -> np.ndarray:
        pixels = _garment_pixels(self.transform.apply(image) if self.transform else image)
        luma, chroma = np.split(pixels @ LUMA_AND_CHROMA.T, [1], axis=1)
        reach = CHROMA_BINS // 2
        chroma_bins = reach + np.rint(np.sign(chroma) * np.sqrt(np.abs(chroma)) / 2).clip(-reach, reach)
        shades = np.hstack([luma * LEVEL_BINS // 256, chroma_bins]).astype(np.int64)
        by_rgb = _histogram(pixels * LEVEL_BINS // 256, (LEVEL_BINS, LEVEL_BINS, LEVEL_BINS))
        by_shade = _histogram(shades, (LEVEL_BINS, CHROMA_BINS, CHROMA_BINS))
        return np.sqrt(np.concatenate([by_rgb, by_shade])).astype(np.float32)

    def encode_prepared(self, histograms: np.ndarray) -> np.ndarray:
        return histograms

    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        return np.stack(list(map(self.prepare, images)))
