"""From a network's outputs to probabilities, and the choice of threshold."""

import numpy as np

Calibration = tuple[float, float]  # a score is sigmoid(slope * logit + intercept)
PRIOR_STRENGTH, RANKING_PRIOR_STRENGTH = 2, 20
LEAST_SHARE = 0.01  # of a ranking weight's prior, so that products still differ where validation shows nothing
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


def fit_blend(labels: np.ndarray, parts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """A weight from 0 for each column of `parts` (examples, parts), and then a bias, by logistic regression.

    The weights are drawn towards those of `prior`, which decide where there are few examples.
    """
    from scipy.optimize import minimize

    centres = parts.mean(axis=0)
    spreads = parts.std(axis=0).clip(1e-6)
    inputs = np.column_stack([(parts - centres) / spreads, np.ones(len(parts))])
    start = np.append(prior[:-1] * spreads, 0)
    signs = 2.0 * labels - 1
    balance = np.where(labels, 1, labels.sum() / (labels == 0).sum())

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (inputs @ weights)
        shift = weights - start
        loss = balance @ np.logaddexp(0, -margins) + PRIOR_STRENGTH * shift @ shift / 2
        return loss, PRIOR_STRENGTH * shift - inputs.T @ (balance * signs * probabilities(-margins, (1, 0)))

    bounds = [(0, None)] * parts.shape[1] + [(None, None)]
    fitted = minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    weights = fitted[:-1] / spreads
    return np.append(weights, fitted[-1] - weights @ centres)


def fit_ranking(signals: np.ndarray, is_candidate: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """A positive weight for each of the `signals` (blanks, candidates, signals), so that a softmax picks the first.

    `is_candidate` (blanks, candidates) is false for padding. The weights are drawn towards those of `prior`.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    spreads = signals[is_candidate].std(axis=0).clip(1e-6)
    inputs = signals / spreads
    start = prior * spreads

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = log_softmax(np.where(is_candidate, inputs @ weights, -np.inf), axis=1)
        shift = weights - start
        loss = RANKING_PRIOR_STRENGTH * shift @ shift / 2 - log_chances[:, 0].sum()
        expected = np.tensordot(np.exp(log_chances), inputs, 2)
        return loss, RANKING_PRIOR_STRENGTH * shift + expected - inputs[:, 0].sum(axis=0)

    bounds = [(LEAST_SHARE * weight, None) for weight in start]
    return minimize(loss_and_gradient, start, jac=True, bounds=bounds).x / spreads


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
