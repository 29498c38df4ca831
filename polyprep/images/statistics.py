"""Exact channel statistics, pooled over all pixels."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polyprep.dataset.reading import Dataset
from polyprep.dataset.tables import HISTOGRAM_SIZE
from polyprep.images.decoder import BadImage, decode, read_image
from polyprep.store.console import counted, log
from polyprep.store.draft import Draft
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.files import FileTree
from polyprep.store.folder import kind_of
from polyprep.store.members import Member
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.parquet import from_parquet
from polyprep.store.settings import PathLike, Workers

VERSION = "1"
LEVELS = np.arange(256, dtype=np.int64)
FILES_PER_TASK = 64


@dataclass(frozen=True)
class ChannelStats:
    """Mean and population standard deviation of red, green and blue, from 0 to 1."""

    mean: list[float]
    std: list[float]
    images: int
    pixels: int

    @classmethod
    def from_sums(cls, sums: Sequence[int], squares: Sequence[int], images: int, pixels: int) -> "ChannelStats":
        # Python's integers keep the variance exact, where int64 would overflow.
        variances = [pixels * square - total * total for total, square in zip(sums, squares, strict=True)]
        scale = 255 * pixels
        return cls([total / scale for total in sums], [math.sqrt(v) / scale for v in variances], images, pixels)

    @classmethod
    def from_histogram(cls, histogram: np.ndarray, images: int) -> "ChannelStats":
        sums = (histogram @ LEVELS).tolist()
        squares = (histogram @ LEVELS**2).tolist()
        return cls.from_sums(sums, squares, images, int(histogram[0].sum()))


def image_rows(dataset: Dataset, split: str | None) -> np.ndarray:
    """The kept items that have an image. With no split named: those of train, or of all if train has none."""
    dataset.require_outfits()
    usable = dataset.has_image()
    table = "kept_items" if "filter" in dataset.folder.steps else "items"
    default_choices = ["train", "all"] if "train" in dataset.splits else ["all"]
    for choice in [split] if split else default_choices:
        rows = np.asarray(dataset.table(table, ["row"], None if choice == "all" else choice)[0])
        if usable[rows].any():
            return rows[usable[rows]]
    raise PolyprepError(f"{dataset.path}: has no images" + (f" in {split}" if split not in (None, "all") else ""))


def dataset_stats(dataset: Dataset, split: str | None = None) -> ChannelStats:
    rows = image_rows(dataset, split)
    moments = [f"{moment}_{channel}" for moment in ("sum", "squares") for channel in "rgb"]
    facts = dataset.table("items", ["width", "height", *moments])
    width, height, *columns = (np.asarray(column)[rows].astype(np.int64) for column in facts.columns)
    totals = [int(column.sum()) for column in columns]
    return ChannelStats.from_sums(totals[:3], totals[3:], len(rows), int(width @ height))


def stats_step(draft: Draft) -> None:
    needs = draft.fingerprints("filter")
    draft.step("stats", lambda _: vars(dataset_stats(Dataset(draft))), version=VERSION, settings={}, needs=needs)


def dataset_histogram(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """(3, 256): pixel counts by channel and level, from the stored histograms."""
    uses = np.bincount(dataset.photo_numbers()[rows])  # a photo counts once for each item that has it
    total = np.zeros(HISTOGRAM_SIZE, np.int64)
    start = 0
    for file in dataset.folder.files("photo_histograms"):
        counts = np.asarray(from_parquet(file.read(), ["histogram"])[0].combine_chunks().flatten())
        counts = counts.reshape(-1, HISTOGRAM_SIZE)
        own_uses = uses[start : start + len(counts)]
        total += own_uses @ counts[: len(own_uses)]
        start += len(counts)
    return total.reshape(3, 256)


def _count_pixels(members: Sequence[Member]) -> tuple[np.ndarray, list[str]]:
    counts, skipped = [], []
    for member in members:
        try:
            counts.append(decode(read_image(member)).image.histogram())
        except BadImage as reason:
            skipped.append(f"{member.name} ({reason})")
    return np.array(counts, np.int64).reshape(-1, 3, 256).sum(axis=0), skipped


def folder_stats(path: PathLike, workers: Workers) -> ChannelStats:
    with tempfile.TemporaryDirectory() as work:
        members = FileTree(path, Path(work)).images()
        tasks = in_tasks(members, FILES_PER_TASK)
        histogram = np.zeros((3, 256), np.int64)
        skipped = []
        # An archive's spool lies in this machine's temporary folder, so this work stays here.
        for counts, bad in parallel_map(
            _count_pixels, tasks, Workers(jobs=workers.jobs), "Counting pixels", len(members)
        ):
            histogram += counts
            skipped += bad
    if skipped:
        log.warning("Skipped %s in %s: %s", counted(len(skipped), "unusable image"), path, some_of(skipped, 20))
    if len(skipped) == len(members):
        raise PolyprepError(f"{path}: holds no usable image")
    return ChannelStats.from_histogram(histogram, len(members) - len(skipped))


def measure(path: PathLike, split: str | None, workers: Workers) -> ChannelStats:
    if kind_of(path) == "dataset":
        return dataset_stats(Dataset(path), split)
    if split not in (None, "all"):
        raise PolyprepError(f"{path}: not a dataset, so it has no {split} split")
    return folder_stats(path, workers)
