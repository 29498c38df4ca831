"""Recall: how often a ranking of a category's products has, near its top, the one that the outfit really held."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from polyprep.curate.candidates import Candidates, product_outfits
from polyprep.curate.example_sets import ExampleSet, has_benchmark
from polyprep.dataset.ragged import RaggedArray, distinct
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.baselines import Ranker, TrainCounts
from polyprep.evaluation.bootstrap import percentile_interval, resampled_ratios
from polyprep.evaluation.differences import Figure
from polyprep.evaluation.results import PublishedRecall, Recall, Retrieval

CUTOFFS = (10, 30, 50)
RECALLS = [f"{prefix}recall@{cutoff}" for prefix in ("", "new_") for cutoff in CUTOFFS]
PUBLISHED_POOL = 3000  # the candidates of each category in Lin et al. (2020)
SCORES_AT_ONCE = 1 << 23


class ProductBlanks(NamedTuple):
    """Outfits that lack one product, and that product. Both are product rows."""

    questions: RaggedArray
    answers: np.ndarray

    def take(self, chosen: np.ndarray) -> "ProductBlanks":
        return ProductBlanks(self.questions.take(chosen), self.answers[chosen])


def _hits(rank: Ranker, blanks: ProductBlanks, pool: np.ndarray) -> np.ndarray:
    """(blanks, CUTOFFS): 1 where the answer is within the cutoff, and its chance of that where it ties."""
    hits = []
    blocks = 1 + len(blanks.answers) * len(pool) // SCORES_AT_ONCE
    for block in map(blanks.take, np.array_split(np.arange(len(blanks.answers)), min(blocks, len(blanks.answers)))):
        scores = rank(block.questions, pool)
        answer_places = np.arange(len(scores)), pool.searchsorted(block.answers)
        own_scores = scores[answer_places]
        scores[block.questions.places_in(pool)] = np.nan  # what the outfit holds already is never suggested
        scores[answer_places] = own_scores
        ahead = (scores > own_scores[:, None]).sum(axis=1)
        tied = (scores == own_scores[:, None]).sum(axis=1)
        hits.append(((np.array(CUTOFFS) - ahead[:, None]) / tied[:, None]).clip(0, 1))
    return np.concatenate(hits)


class RetrievalTest:
    """Each place of each kept outfit of a split is a blank."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        self.dataset = dataset
        self.split = split
        self.candidates = Candidates.of(dataset)
        self.outfits = product_outfits(dataset, split)
        self.blanks = ProductBlanks(self.outfits.less_each(), self.outfits.rows)
        self.is_new = self.candidates.train_uses[self.blanks.answers] == 0

    def _by_category(self, blanks: ProductBlanks) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each category of an answer: the numbers of its blanks, and whether each product is of it."""
        categories = self.candidates.category[blanks.answers]
        for category in distinct(categories):
            yield np.flatnonzero(categories == category), self.candidates.category == category

    def figures(self, rank: Ranker) -> dict[str, Figure]:
        """By the names of RECALLS. Outfits are resampled whole, since their blanks share items."""
        hits = np.zeros((len(self.is_new), len(CUTOFFS)))
        for numbers, is_of_category in self._by_category(self.blanks):
            pool = np.flatnonzero(is_of_category & self.candidates.is_offered)
            hits[numbers] = _hits(rank, self.blanks.take(numbers), pool)

        is_counted = np.repeat(np.column_stack([np.ones(len(hits)), self.is_new]), len(CUTOFFS), axis=1)
        by_blank = np.tile(hits, 2) * is_counted, is_counted  # (blanks, RECALLS)
        found, asked = (np.add.reduceat(of, self.outfits.starts) for of in by_blank)
        columns = zip(RECALLS, found.sum(axis=0), asked.sum(axis=0), resampled_ratios(found, asked).T, strict=True)
        return {
            name: Figure(float(hit / total) if total else None, resampled) for name, hit, total, resampled in columns
        }

    def recall(self, rank: Ranker) -> Recall:
        figures = self.figures(rank)
        intervals = {name: percentile_interval(figure.resampled) for name, figure in figures.items()}
        return cast(Recall, {name: figure.value for name, figure in figures.items()} | {"intervals": intervals})

    def _benchmark_blanks(self) -> ProductBlanks | None:
        if self.dataset.source.name != "polyvore-outfits" or not has_benchmark(self.dataset, self.split):
            return None
        product = self.dataset.item_products()
        blanks = ExampleSet(self.dataset, None, self.split).blanks
        return ProductBlanks(blanks.questions.mapped(product), product[blanks.right_answers])

    def published_recall(self, rank: Ranker) -> PublishedRecall | None:
        """As in Lin et al.: the benchmark's blanks, a pool of fixed size, and the mean over the large categories."""
        if (blanks := self._benchmark_blanks()) is None:
            return None
        rng = np.random.default_rng(0)
        by_category = []
        # A pool takes the answers first, then the split's other products, and then those of train.
        priority = np.where(self.candidates.train_uses > 0, 2.0, np.inf)
        priority[self.outfits.rows] = 1
        priority[blanks.answers] = 0
        priority += rng.random(len(priority))
        for numbers, is_of_category in self._by_category(blanks):
            products = np.flatnonzero(is_of_category & np.isfinite(priority))
            if len(products) >= PUBLISHED_POOL:
                pool = np.sort(products[np.argsort(priority[products])[:PUBLISHED_POOL]])
                asked = numbers[np.isin(blanks.answers[numbers], pool)]
                by_category.append(_hits(rank, blanks.take(asked), pool).mean(axis=0))
        if not by_category:
            return None
        at_10, at_30, at_50 = np.mean(by_category, axis=0).tolist()
        return {"recall@10": at_10, "recall@30": at_30, "recall@50": at_50, "categories": len(by_category)}

    def results(self, rank: Ranker) -> Retrieval:
        baselines = TrainCounts(self.dataset).rankers
        return {
            **self.recall(rank),
            "blanks": len(self.is_new),
            "new_blanks": int(self.is_new.sum()),
            "baselines": {name: self.recall(baseline) for name, baseline in baselines.items()},
            "published_protocol": self.published_recall(rank),
        }
