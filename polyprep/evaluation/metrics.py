"""Classification metrics, and the credit for a fill-in-the-blank answer."""

import numpy as np

from polyprep.evaluation.results import Metrics

TIE_TOLERANCE = 1e-6


def weighted_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric as (weightings,), NaN where undefined. `weights` (weightings, examples) counts each example."""
    order = np.argsort(scores)
    levels, level_starts = np.unique(scores[order], return_index=True)

    def weight_by_level(label: int) -> np.ndarray:
        return np.add.reduceat((weights * (labels == label))[:, order], level_starts, axis=1)

    positives, negatives = weight_by_level(1), weight_by_level(0)  # (weightings, levels)
    all_positives = positives.sum(axis=1)
    all_negatives = negatives.sum(axis=1)
    negatives_beaten = negatives.cumsum(axis=1) - negatives / 2  # a tie counts half
    is_called = levels >= threshold
    true_positives = positives[:, is_called].sum(axis=1)
    false_positives = negatives[:, is_called].sum(axis=1)
    with np.errstate(invalid="ignore"):
        return {
            "auc": (positives * negatives_beaten).sum(axis=1) / (all_positives * all_negatives),
            "accuracy": (true_positives + all_negatives - false_positives) / (all_positives + all_negatives),
            "precision": true_positives / (true_positives + false_positives),
            "recall": true_positives / all_positives,
            "f1": 2 * true_positives / (true_positives + false_positives + all_positives),
        }


def measure(labels: np.ndarray, scores: np.ndarray, threshold: float = 0.5) -> Metrics:
    """The metrics of examples that each count once."""
    found = weighted_metrics(labels, scores, threshold, np.ones((1, len(labels)))) if len(labels) else {}
    defined = {name: float(value[0]) for name, value in found.items() if not np.isnan(value[0])}
    return Metrics(
        auc=defined.get("auc"),
        accuracy=defined.get("accuracy"),
        precision=defined.get("precision"),
        recall=defined.get("recall"),
        f1=defined.get("f1"),
    )


def blank_credit(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From `scores` (questions, answers) to (questions,). Answers that tie for the best share the credit."""
    is_best = scores >= scores.max(axis=1, keepdims=True) - TIE_TOLERANCE
    return is_best[np.arange(len(labels)), labels] / is_best.sum(axis=1)
