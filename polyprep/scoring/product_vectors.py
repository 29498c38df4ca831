"""A vector for each product of a dataset, as one run sees it. Items go together as far as their product is high.

The network's own vectors have thousands of values. Only the products' main directions are kept, which ranks nearly as
well and makes an exact search quick.
"""

from typing import NamedTuple

import numpy as np
import torch

from polyprep.curate.candidates import Candidates
from polyprep.dataset.ragged import PADDING, RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.cache import cache_folders, files_in
from polyprep.store.console import progress
from polyprep.store.disk import write_atomically
from polyprep.store.settings import fingerprint
from polyprep.store.vectors import vector_file
from polyprep.training.feature_tables import FeatureTables, StoredItems, item_vectors
from polyprep.training.ranking import POPULARITY, popularity
from polyprep.training.runs import Run

VERSION = "1"
VECTOR_SIZE = 256
AXES_SAMPLE = ITEMS_PER_PASS = 4096


class Space(NamedTuple):
    """The `axes` (network's size, size) that vectors are projected on, and the `vectors` (products, size)."""

    axes: np.ndarray
    vectors: np.ndarray


def _main_axes(sample: np.ndarray) -> np.ndarray:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return torch.svd_lowrank(torch.from_numpy(sample), min(VECTOR_SIZE, *sample.shape))[2].numpy()


def _projected(run: Run, tables: FeatureTables, rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
    vectors = np.zeros((len(rows), axes.shape[1]), np.float32)
    starts = range(0, len(rows), ITEMS_PER_PASS)
    for start in progress(starts, "Placing products", len(starts)):
        one_pass = slice(start, start + ITEMS_PER_PASS)
        vectors[one_pass] = run.ranking.joined(item_vectors(run.network, tables, rows[one_pass])) @ axes
    return vectors


def _computed_space(run: Run, dataset: Dataset, is_offered: np.ndarray) -> Space:
    offered = np.flatnonzero(is_offered)
    features = run.stored_features(dataset, StoredItems.of_rows(dataset, "products", offered))
    run.require_features(dataset, features)
    tables = FeatureTables.of(features, run.device)
    rows = np.arange(len(offered))
    sample = np.random.default_rng(0).permutation(rows)[:AXES_SAMPLE]
    axes = _main_axes(run.ranking.joined(item_vectors(run.network, tables, sample)))
    vectors = np.zeros((len(is_offered), axes.shape[1]), np.float32)
    vectors[offered] = _projected(run, tables, rows, axes)
    return Space(axes, vectors)


def _cached_space(run: Run, dataset: Dataset, is_offered: np.ndarray, keep: bool) -> Space:
    """One file holds the products' rows, and then the axes'."""
    key = fingerprint(VERSION, run.folder.hashes("train"), dataset.folder.fingerprints("convert", "filter"))
    folders = cache_folders(dataset.path, f"features/products-{key}")
    for file in files_in(folders):
        vectors, axes = np.split(file.rows(np.arange(len(file.keys))), [len(is_offered)])
        return Space(axes, vectors)
    space = _computed_space(run, dataset, is_offered)
    if keep:
        keys = ["product"] * len(space.vectors) + ["axes"] * len(space.axes)
        name, data = vector_file(keys, np.vstack([space.vectors, space.axes]))
        write_atomically(folders[-1] / name, data)
    return space


def mean_vectors(vectors: np.ndarray, outfits: RaggedArray) -> np.ndarray:
    """(outfits, size): the mean over each outfit's rows of `vectors`. Zeros, which stand for none, do not count."""
    totals = np.zeros((len(outfits), vectors.shape[1]), np.float32)
    counts = np.zeros(len(outfits), np.float32)
    for rows in outfits.padded().T:
        at_place = vectors[rows]
        at_place[rows == PADDING] = 0
        totals += at_place
        counts += at_place.any(axis=1)
    return totals / counts.clip(1)[:, None]


class ProductVectors:
    """A product's fit to an outfit is its vector times the mean of the outfit's, plus its `priors` entry.

    With `keep`, the vectors are cached beside the dataset's features.
    """

    def __init__(self, run: Run, dataset: Dataset, keep: bool = False) -> None:
        self.run = run
        self.candidates = Candidates.of(dataset)
        self.axes, self.vectors = _cached_space(run, dataset, self.candidates.is_offered, keep)
        self.is_candidate = self.vectors.any(axis=1)
        priors = run.ranking.weight(POPULARITY) * popularity(self.candidates.train_uses)
        self.priors = np.where(self.is_candidate, priors, -np.inf)

    def of_items(self, tables: FeatureTables, count: int) -> np.ndarray:
        """(count, size): the vectors of any items, such as a user's own."""
        return _projected(self.run, tables, np.arange(count), self.axes)

    def rank(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        """(questions, candidates): each fit. Both are product rows."""
        return mean_vectors(self.vectors, questions) @ self.vectors[candidates].T + self.priors[candidates]
