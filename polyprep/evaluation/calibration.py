"""From logits to probabilities, and the choice of threshold."""

import numpy as np

Calibration = tuple[float, float]  # a score is sigmoid(slope * logit + intercept)
MIN_SLOPE = 0.01  # it stays positive, to keep the order


def probabilities(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    slope, intercept = calibration
    return np.exp(-np.logaddexp(0, -(slope * logits + intercept)))


def fit_calibration(labels: np.ndarray, logits: np.ndarray) -> Calibration:
    """Platt's slope and intercept, for equal shares of the labels."""
    from sklearn.linear_model import LogisticRegression

    centre = float(logits.mean())
    spread = float(logits.std()) or 1.0
    model = LogisticRegression(class_weight="balanced").fit((logits[:, None] - centre) / spread, labels)
    slope = max(float(model.coef_[0, 0]), MIN_SLOPE) / spread
    return slope, float(model.intercept_[0]) - slope * centre


def balanced_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """The threshold of best balanced accuracy, halfway between the two scores that it parts."""
    levels, level_of_example = np.unique(scores, return_inverse=True)
    if len(levels) < 2:
        return 0.5

    def share_up_to_level(label: int) -> np.ndarray:
        return np.bincount(level_of_example, labels == label).cumsum() / (labels == label).sum()

    gain = share_up_to_level(0) - share_up_to_level(1)
    best = int(gain[:-1].argmax())
    return float(levels[best : best + 2].mean())
