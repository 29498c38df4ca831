"""Classification metrics with bootstrap intervals, calibration and the choice of threshold."""

import numpy as np

RESAMPLES = 1000
RESAMPLES_AT_ONCE = 50


def weighted_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric for each row of `weights`, which says how often an example counts. NaN where undefined."""
    order = np.argsort(scores)
    levels, starts = np.unique(scores[order], return_index=True)
    positives, negatives = (np.add.reduceat((weights * (labels == kind))[:, order], starts, axis=1) for kind in (1, 0))
    called = levels >= threshold
    hits, false_alarms = positives[:, called].sum(axis=1), negatives[:, called].sum(axis=1)
    real, fake = positives.sum(axis=1), negatives.sum(axis=1)
    with np.errstate(invalid="ignore"):
        return {
            "auc": (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1) / (real * fake),
            "accuracy": (hits + fake - false_alarms) / (real + fake),
            "precision": hits / (hits + false_alarms),
            "recall": hits / real,
            "f1": 2 * hits / (hits + false_alarms + real),
        }


def measure(labels: np.ndarray, scores: np.ndarray, threshold: float = 0.5) -> dict[str, float | None]:
    """AUC, accuracy, precision, recall and F1; None for what the data leaves undefined."""
    if not len(labels):
        return dict.fromkeys(["auc", "accuracy", "precision", "recall", "f1"])
    found = weighted_metrics(labels, scores, threshold, np.ones((1, len(labels))))
    return {name: None if np.isnan(value[0]) else float(value[0]) for name, value in found.items()}


def resampled_counts(units: int) -> list[np.ndarray]:
    """How often each unit occurs in each bootstrap resample, in batches."""
    rng, batches = np.random.default_rng(0), RESAMPLES // RESAMPLES_AT_ONCE
    return [
        rng.multinomial(units, np.full(units, 1 / units), RESAMPLES_AT_ONCE).astype(np.int16) for _ in range(batches)
    ]


def interval(values: np.ndarray) -> list[float] | None:
    defined = values[~np.isnan(values)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else None


def intervals(
    labels: np.ndarray, scores: np.ndarray, threshold: float, outfits: np.ndarray
) -> dict[str, list[float] | None]:
    """95% intervals. Whole outfits are resampled, since a positive and its negatives share items."""
    if not len(labels):
        return dict.fromkeys(measure(labels, scores))
    unit = np.unique(outfits, return_inverse=True)[1]
    batches = [weighted_metrics(labels, scores, threshold, 1.0 * n[:, unit]) for n in resampled_counts(unit.max() + 1)]
    return {name: interval(np.concatenate([batch[name] for batch in batches])) for name in batches[0]}


def blank_credit(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For scores of shape (questions, answers). Answers that tie for the best, to rounding, share the credit."""
    best = scores >= scores.max(axis=1, keepdims=True) - 1e-6
    return best[np.arange(len(labels)), labels] / best.sum(axis=1)


def fit_calibration(labels: np.ndarray, logits: np.ndarray) -> tuple[float, float]:
    """Platt's slope and intercept, for equal shares of the labels. The slope stays positive, to keep the order."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = float(logits.mean()), float(logits.std()) or 1.0
    model = LogisticRegression(class_weight="balanced").fit((logits[:, None] - centre) / spread, labels)
    slope = max(float(model.coef_[0, 0]), 0.01) / spread
    return slope, float(model.intercept_[0]) - slope * centre


def balanced_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """The threshold of best balanced accuracy, halfway between the two scores that it parts."""
    levels, level = np.unique(scores, return_inverse=True)
    if len(levels) < 2:
        return 0.5
    positives, negatives = (np.bincount(level, labels == kind).cumsum() / (labels == kind).sum() for kind in (1, 0))
    best = int((negatives - positives)[:-1].argmax())
    return float(levels[best : best + 2].mean())
