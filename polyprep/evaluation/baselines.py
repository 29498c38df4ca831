"""Models that learn nothing. A trained one has to beat them."""

from functools import cached_property

import numpy as np
from scipy import sparse

from polyprep.curate.candidates import product_outfits
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset

TIE_BREAK = 1e-3  # the weight of popularity in ranking by co-occurrence


def holdings(outfits: RaggedArray, rows: int) -> sparse.csr_matrix:
    """(outfits, rows): how often each outfit holds each row."""
    entries = np.ones(len(outfits.rows), np.float32), (outfits.group_index, outfits.rows)
    return sparse.csr_matrix(entries, shape=(len(outfits), rows))


class TrainCounts:
    """How often train holds each product, and each pair of them, as log(1 + count). All outfits are of product rows."""

    def __init__(self, dataset: Dataset) -> None:
        self.products = dataset.source.products
        self._train = holdings(product_outfits(dataset, "train"), self.products)
        self.uses = np.log1p(np.asarray(self._train.sum(axis=0)).ravel())

    @cached_property
    def together(self) -> sparse.csr_matrix:
        counts = (self._train.T @ self._train).log1p().tocsr()
        return counts - sparse.diags(counts.diagonal())

    def rank_by_popularity(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        return np.tile(self.uses[candidates], (len(questions), 1))

    def rank_by_co_occurrence(self, questions: RaggedArray, candidates: np.ndarray) -> np.ndarray:
        with_question = holdings(questions, self.products) @ self.together[:, candidates]
        return with_question.toarray() + TIE_BREAK * self.uses[candidates]
