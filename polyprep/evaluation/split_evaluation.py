"""Measuring any model's scores on one split of a negative set."""

from functools import cached_property
from typing import Self

import numpy as np

from polyprep.curate.example_sets import ExampleSet
from polyprep.evaluation.bootstrap import percentile_interval, resampled_metrics, resampled_ratios
from polyprep.evaluation.metrics import blank_credit, measure
from polyprep.evaluation.results import Evaluation, Headline, LikesSubset, Retrieval, SizeSubset, Subset

LIKES_BANDS = {"0 to 9": (0, 10), "10 to 99": (10, 100), "100 to 999": (100, 1000), "1000 and more": (1000, np.inf)}


def _matching_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """The score from which as many examples are called compatible as are real, or as nearly as ties allow."""
    if not len(scores):
        return 0.0
    levels, counts = np.unique(scores, return_counts=True)
    called = np.cumsum(counts[::-1])[::-1]
    return float(levels[np.abs(called - labels.sum()).argmin()])


class SplitEvaluation:
    """All that follows from the `scores` of the examples, and the `answer_scores` of the completed questions."""

    def __init__(
        self, example_set: ExampleSet, scores: np.ndarray, answer_scores: np.ndarray, threshold: float
    ) -> None:
        self.example_set = example_set
        self.examples = example_set.examples
        self.scores = scores
        self.answer_scores = answer_scores  # empty if the questions were left out
        self.threshold = threshold

    @classmethod
    def of_scores(cls, example_set: ExampleSet, all_scores: np.ndarray, threshold: float | None = None) -> Self:
        """For scores of any scale, in the order of the set's outfits. Only equal ones tie."""
        scores, answer_scores = np.split(all_scores.astype(float), [len(example_set.examples.labels)])
        answer_ranks = np.unique(answer_scores, return_inverse=True)[1]
        if threshold is None:
            threshold = _matching_threshold(example_set.examples.labels, scores)
        return cls(example_set, scores, answer_ranks, threshold)

    @cached_property
    def blank_credit(self) -> np.ndarray:
        """(questions,): 1 for a right answer, 0 for a wrong one, and a share for a tie."""
        if not len(self.answer_scores):
            return np.zeros(0)
        answers = self.example_set.blanks.answers
        by_question = np.full((len(answers), answers.sizes.max()), -np.inf)
        by_question[answers.group_index, answers.position] = self.answer_scores
        return blank_credit(by_question, self.example_set.blanks.labels)

    @cached_property
    def resampled(self) -> dict[str, np.ndarray]:
        """Each metric in each bootstrap resample. Those are the same for all models on a set, so they pair up."""
        credit = self.blank_credit[:, None]
        metrics = resampled_metrics(self.examples.labels, self.scores, self.threshold, self.examples.sources)
        return metrics | {"fitb": resampled_ratios(credit, np.ones_like(credit))[:, 0]}

    def _subset(self, mask: np.ndarray) -> Subset:
        metrics = measure(self.examples.labels[mask], self.scores[mask], self.threshold)
        return Subset(examples=int(mask.sum()), auc=metrics["auc"], accuracy=metrics["accuracy"])

    def _by_size(self) -> list[SizeSubset]:
        sizes = self.examples.outfits.sizes
        return [{"size": int(size), **self._subset(sizes == size)} for size in np.unique(sizes)]

    def _by_likes(self) -> list[LikesSubset]:
        if self.example_set.is_benchmark:
            return []
        likes = self.example_set.dataset.likes(self.example_set.split)[self.examples.sources]
        masks = {band: (likes >= lowest) & (likes < beyond) for band, (lowest, beyond) in LIKES_BANDS.items()}
        return [{"likes": band, **self._subset(mask)} for band, mask in masks.items() if mask.any()]

    def _altered_share(self) -> float:
        if self.example_set.is_benchmark or not len(self.scores):
            return 0.0
        is_altered = self.example_set.dataset.table("kept_outfits", ["altered"], self.example_set.split)[0]
        return float(np.asarray(is_altered)[np.unique(self.examples.sources)].mean())

    def headline(self) -> Headline:
        fitb = float(self.blank_credit.mean()) if len(self.blank_credit) else None
        return {**measure(self.examples.labels, self.scores, self.threshold), "fitb": fitb, "threshold": self.threshold}

    def results(self, on_benchmark: Self | None, retrieval: Retrieval | None) -> Evaluation:
        labels, benchmarks = self.examples.labels, {}
        if on_benchmark:
            headline = on_benchmark.headline()
            found = {"auc": headline["auc"], "fitb": headline["fitb"]}
            benchmarks = {name: value for name, value in found.items() if value is not None}
        return {
            **self.headline(),
            "split": self.example_set.split,
            "negatives": self.example_set.name,
            "examples": len(labels),
            "questions": len(self.blank_credit),
            "fingerprint": self.example_set.fingerprint,
            "altered_share": self._altered_share(),
            "baseline_f1": measure(labels, np.ones(len(labels)))["f1"],
            "intervals": {name: percentile_interval(values) for name, values in self.resampled.items()},
            "by_size": self._by_size(),
            "by_likes": self._by_likes(),
            "benchmarks": benchmarks,
            "retrieval": retrieval,
        }
