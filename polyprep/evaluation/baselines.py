"""Models that learn nothing. A trained one has to beat them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from polyprep.curate.candidates import product_outfits
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.encode.cache import stored_caches
from polyprep.encode.features import image_keys, number_keys, number_photos

POPULARITY, CO_OCCURRENCE = "popularity", "co-occurrence"
TIE_BREAK = 1e-3  # the weight of popularity in ranking by co-occurrence
# From questions and candidates, both as product rows, to a new array of scores (questions, candidates).
Ranker = Callable[[RaggedArray, np.ndarray], np.ndarray]


def _mean_over_pairs(sums: np.ndarray, outfits: RaggedArray) -> np.ndarray:
    """It is rounded, so that the order of an outfit's items breaks no tie."""
    return (sums / (outfits.sizes * (outfits.sizes - 1)).clip(1)).round(9)


class TrainCounts:
    """How often train holds each product, and each pair of them, as log(1 + count). Outfits are of product rows."""

    def __init__(self, dataset: Dataset) -> None:
        self.products = dataset.source.products
        self._train = product_outfits(dataset, "train").holdings(self.products)
        self.uses = np.log1p(np.asarray(self._train.sum(axis=0)).ravel())
        self.rankers: dict[str, Ranker] = {POPULARITY: self._rank_by_uses, CO_OCCURRENCE: self._rank_by_pairs}

    @cached_property
    def together(self) -> sparse.csr_matrix:
        counts = (self._train.T @ self._train).log1p().tocsr()
        return counts - sparse.diags(counts.diagonal())

    def popularity(self, outfits: RaggedArray) -> np.ndarray:
        return (outfits.holdings(self.products) @ self.uses / outfits.sizes).round(9)

    def co_occurrence(self, outfits: RaggedArray) -> np.ndarray:
        others = outfits.less_each()
        own = outfits.rows
        pair_counts = np.asarray(self.together[own[others.group_index], others.rows]).ravel()
        outfit_of_pair = outfits.group_index[others.group_index]
        return _mean_over_pairs(np.bincount(outfit_of_pair, pair_counts, len(outfits)), outfits)

    def _rank_by_uses(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        return np.tile(self.uses[candidates], (len(questions), 1))

    def _rank_by_pairs(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        with_question = questions.holdings(self.products) @ self.together[:, candidates]
        return with_question.toarray() + TIE_BREAK * self.uses[candidates]


def _mean_cosines(vectors: np.ndarray, numbers: np.ndarray, outfits: RaggedArray) -> np.ndarray:
    """`vectors[numbers]` has a feature, or zeros, for each entry of `outfits`."""
    lengths = np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    held = RaggedArray(numbers, outfits.sizes).holdings(len(vectors))
    sums = held @ (vectors / lengths.clip(1e-12))
    return _mean_over_pairs(np.square(sums).sum(axis=1) - held @ (lengths[:, 0] > 0), outfits)


def _cached_cosines(dataset: Dataset, outfits: RaggedArray) -> dict[str, np.ndarray]:
    """For each encoder whose features of all these items are cached."""
    photos, photo_numbers = number_photos(dataset.photo_numbers()[outfits.rows])
    names = dataset.texts(dataset.table("items", ["name"])[0].take(outfits.rows))
    keyed = {"image": (image_keys(dataset, photos), photo_numbers), "text": number_keys(list(map(str.strip, names)))}
    cosines = {}
    for modality, (keys, numbers) in keyed.items():
        for model, cache in stored_caches(dataset.path, modality):
            if keys and cache.keys().issuperset(keys):
                cosines[f"cosine, {model}"] = _mean_cosines(cache.matrix(keys), numbers, outfits)
    return cosines


def baseline_scores(dataset: Dataset, outfits: RaggedArray, counts: TrainCounts) -> dict[str, np.ndarray]:
    """By name, a score for each outfit of item rows from each baseline that this dataset allows."""
    from polyprep.curate.cues import Cues  # scikit-learn is slow to import

    of_products = outfits.mapped(dataset.item_products())
    scores = {POPULARITY: counts.popularity(of_products), CO_OCCURRENCE: counts.co_occurrence(of_products)}
    if (shared_words := Cues(dataset).shared_words(outfits)) is not None:
        scores["shared words"] = shared_words[:, 0]
    return scores | _cached_cosines(dataset, outfits)
