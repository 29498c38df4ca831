"""Measuring any model on one split of a negative set."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from polyprep.curate.negative_sets import Examples
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.bootstrap import mean_interval, metric_intervals
from polyprep.evaluation.metrics import blank_credit, measure
from polyprep.evaluation.results import Evaluation, Headline, LikesSubset, SizeSubset, Subset
from polyprep.evaluation.retrieval import Ranker, RetrievalTest
from polyprep.store.settings import fingerprint

LIKES_BANDS = {"0 to 9": (0, 10), "10 to 99": (10, 100), "100 to 999": (100, 1000), "1000 and more": (1000, np.inf)}
Predictor = Callable[[RaggedArray], np.ndarray]  # from outfits of item rows to their logits


class OutfitModel(Protocol):
    """What is evaluated."""

    def predictor(self, dataset: Dataset, rows: np.ndarray) -> Predictor:
        """Get ready to score any outfits that are made of these item rows."""

    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...


def _credit_by_question(blanks: pa.Table, predict: Predictor) -> np.ndarray:
    if not len(blanks):
        return np.zeros(0)
    questions = RaggedArray.from_arrow(blanks["question_rows"])
    answers = RaggedArray.from_arrow(blanks["answer_rows"])
    question_of_answer = questions.take(answers.group_index)
    completed_rows = np.insert(question_of_answer.rows, question_of_answer.starts, answers.rows)
    completed = RaggedArray(completed_rows, question_of_answer.sizes + 1)
    logits = np.full((len(answers), answers.sizes.max()), -np.inf)
    logits[answers.group_index, answers.position] = predict(completed)
    return blank_credit(logits, np.asarray(blanks["label"]))


class SplitEvaluation:
    """A model's scores on one split of one negative set, and all that follows from them."""

    def __init__(self, model: OutfitModel, dataset: Dataset, negatives: str, split: str, threshold: float) -> None:
        self.model = model
        self.dataset = dataset
        self.negatives = negatives
        self.split = split
        self.threshold = threshold
        self.examples = Examples.load(dataset, negatives, split)
        self._predict = model.predictor(dataset, dataset.kept(split).rows)
        self.scores = model.probabilities(self._predict(self.examples.outfits))

    @cached_property
    def blank_credit(self) -> np.ndarray:
        """(questions,): 1 for a right answer, 0 for a wrong one, and a share for a tie."""
        return _credit_by_question(self.dataset.table(f"blanks/{self.negatives}", split=self.split), self._predict)

    def _benchmarks(self) -> dict[str, float | None]:
        """The source's own, on unfiltered items, as published."""
        compatibility, _ = self.dataset.benchmark("compatibility", self.split)
        blanks, _ = self.dataset.benchmark("blanks", self.split)
        row_lists = [] if compatibility is None else [compatibility["item_rows"]]
        row_lists += [] if blanks is None else [blanks["question_rows"], blanks["answer_rows"]]
        if not row_lists:
            return {}
        predict = self.model.predictor(self.dataset, RaggedArray.join(*map(RaggedArray.from_arrow, row_lists)).rows)
        found: dict[str, float | None] = {}
        if compatibility is not None:
            logits = predict(RaggedArray.from_arrow(compatibility["item_rows"]))
            found["auc"] = measure(np.asarray(compatibility["label"]), logits)["auc"]
        if blanks is not None:
            found["fitb"] = float(_credit_by_question(blanks, predict).mean())
        return found

    def _subset(self, mask: np.ndarray) -> Subset:
        metrics = measure(self.examples.labels[mask], self.scores[mask], self.threshold)
        return Subset(examples=int(mask.sum()), auc=metrics["auc"], accuracy=metrics["accuracy"])

    def _by_size(self) -> list[SizeSubset]:
        sizes = self.examples.outfits.sizes
        return [{"size": int(size), **self._subset(sizes == size)} for size in np.unique(sizes)]

    def _by_likes(self) -> list[LikesSubset]:
        likes = self.dataset.likes(self.split)[self.examples.sources]
        masks = {band: (likes >= lowest) & (likes < beyond) for band, (lowest, beyond) in LIKES_BANDS.items()}
        return [{"likes": band, **self._subset(mask)} for band, mask in masks.items() if mask.any()]

    def headline(self) -> Headline:
        fitb = float(self.blank_credit.mean()) if len(self.blank_credit) else None
        return {**measure(self.examples.labels, self.scores, self.threshold), "fitb": fitb, "threshold": self.threshold}

    def results(self, rank: Ranker) -> Evaluation:
        examples = self.examples
        item_ids = np.asarray(self.dataset.table("items", ["item_id"])[0])[examples.outfits.rows]
        is_altered = np.asarray(self.dataset.table("kept_outfits", ["altered"], self.split)[0])
        source_is_altered = is_altered[np.unique(examples.sources)]
        intervals = metric_intervals(examples.labels, self.scores, self.threshold, examples.sources)
        return {
            **self.headline(),
            "split": self.split,
            "negatives": self.negatives,
            "examples": len(examples.labels),
            "questions": len(self.blank_credit),
            "fingerprint": fingerprint(item_ids.tolist(), examples.outfits.sizes.tolist(), examples.labels.tolist()),
            "altered_share": float(source_is_altered.mean()) if len(source_is_altered) else 0.0,
            "baseline_f1": measure(examples.labels, np.ones(len(examples.labels)))["f1"],
            "intervals": intervals | {"fitb": mean_interval(self.blank_credit)},
            "by_size": self._by_size(),
            "by_likes": self._by_likes(),
            "benchmarks": self._benchmarks(),
            "retrieval": RetrievalTest(self.dataset, self.split).results(rank),
        }
