"""The per-channel transform that brings a dataset's pixels in line with a reference."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from polyprep.dataset.reading import Dataset
from polyprep.images.settings import NormalizeSettings, Reference
from polyprep.images.statistics import LEVELS, dataset_histogram, image_rows, measure
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError, SettingsError, first_problem
from polyprep.store.settings import Workers
from polyprep.store.stage import Stage

VERSION = "1"
GAIN_RANGE = (1 / 16, 16.0)


class Transform(BaseModel, frozen=True):
    """`match` maps level x to clip(round(gain * x + offset)); `standardize` only carries the reference."""

    mode: Literal["match", "standardize"]
    reference: Reference
    gain: tuple[float, ...] = (1.0, 1.0, 1.0)
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)

    @cached_property
    def levels(self) -> np.ndarray:
        """The new value of each level of each channel."""
        return np.stack([_mapped(gain, offset) for gain, offset in zip(self.gain, self.offset, strict=True)])

    @cached_property
    def changes_pixels(self) -> bool:
        return bool((self.levels != LEVELS).any())

    @property
    def identity(self) -> list[list[float]] | None:
        """What it does to pixels, for a cache's key."""
        return self.levels.tolist() if self.changes_pixels else None

    @cached_property
    def _lookup(self) -> list[int]:
        return self.levels.astype(int).ravel().tolist()

    def apply(self, image: Image.Image) -> Image.Image:
        return image.point(self._lookup) if self.changes_pixels else image


def transform_of(dataset: Dataset) -> Transform | None:
    step = dataset.folder.steps.get("normalize")
    return Transform.model_validate(step.summary["transform"]) if step else None


def _mapped(gain: float, offset: float) -> np.ndarray:
    return np.rint(gain * LEVELS + offset).clip(0, 255)


def _moments(shares: np.ndarray, levels: np.ndarray) -> tuple[float, float]:
    mean = float(shares @ levels)
    return mean, float(shares @ (levels - mean) ** 2) ** 0.5


def _bisect(excess: Callable[[float], float], low: float, high: float) -> float:
    """The best zero of a rising step function. Rounding makes steps, which a gradient method cannot climb."""
    for _ in range(26):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) < 0 else (low, middle)
    return min(low, high, key=lambda x: abs(excess(x)))


def solve_channel(shares: np.ndarray, mean: float, std: float) -> tuple[float, float]:
    """The gain and offset that give a histogram this mean and deviation (in levels), clipping included."""
    if np.allclose(_moments(shares, LEVELS), (mean, std), rtol=0, atol=0.01):
        return 1.0, 0.0

    def offset_for(gain: float) -> float:
        return _bisect(lambda offset: float(shares @ _mapped(gain, offset)) - mean, -255 * gain, 255)

    gain = _bisect(lambda gain: _moments(shares, _mapped(gain, offset_for(gain)))[1] - std, *GAIN_RANGE)
    return gain, offset_for(gain)


def load_reference(source: Path, workers: Workers) -> Reference:
    try:
        if source.suffix.lower() == ".json" and not source.is_dir():
            if not source.is_file():
                raise PolyprepError(f"{source}: no such file")
            return Reference.model_validate_json(source.read_text("utf-8-sig", errors="replace"))
        return Reference.model_validate(vars(measure(source, None, workers)))
    except ValidationError as error:
        raise PolyprepError(
            f"{source}: {first_problem(error)}; a reference needs 'mean' and 'std', three values each from 0 to 1"
        ) from None


def _match(dataset: Dataset, reference: Reference, split: str) -> dict[str, Any]:
    histogram = dataset_histogram(dataset, image_rows(dataset, split))
    shares = histogram / histogram[0].sum()
    aims = 255 * np.array([reference.mean, reference.std]).T
    gain, offset = zip(*(solve_channel(channel, *aim) for channel, aim in zip(shares, aims, strict=True)), strict=True)
    transform = Transform(mode="match", reference=reference, gain=gain, offset=offset)
    reached = np.array([_moments(*channel) for channel in zip(shares, transform.levels, strict=True)])
    miss = float(np.abs(reached - aims).max())
    if miss > 1:
        log.warning("The reference is out of these images' reach: the closest match misses by %.1f of 255 levels", miss)
    mean, std = (reached.T / 255).round(6).tolist()
    return {"transform": transform.model_dump(mode="json"), "reached": {"mean": mean, "std": std}}


def normalize_step(draft: Draft, settings: NormalizeSettings, workers: Workers) -> None:
    dataset = Dataset(draft)
    source = settings.reference
    if source is None:
        raise SettingsError("normalize needs a reference: a statistics file, a folder of images or a dataset")
    dataset.step("filter")
    if not dataset.has_images:
        raise PolyprepError(f"{dataset.path}: has no images to normalise")
    reference = source if isinstance(source, Reference) else load_reference(source, workers)

    def make(_: Stage) -> dict[str, Any]:
        if settings.mode == "match":
            return _match(dataset, reference, settings.match_on)
        return {"transform": Transform(mode="standardize", reference=reference).model_dump(mode="json")}

    resolved = settings.model_copy(update={"reference": reference})
    draft.step("normalize", make, version=VERSION, settings=resolved.plain(), needs=draft.fingerprints("filter"))
