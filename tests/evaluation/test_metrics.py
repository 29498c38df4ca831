import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from polyprep.evaluation.bootstrap import percentile_interval, resampled_metrics
from polyprep.evaluation.calibration import balanced_threshold, fit_calibration
from polyprep.evaluation.metrics import blank_credit, measure

examples = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), max_size=30).map(
    lambda pairs: (np.array([0, 1, *(label for label, _ in pairs)]), np.array([7, 6, *(n for _, n in pairs)]) / 10)
)


@given(examples)
def test_metrics_agree_with_scikit_learn(pair):
    labels, scores = pair
    expected = {
        name: getattr(metrics, f"{name}_score")(labels, scores >= 0.5)
        for name in ("accuracy", "precision", "recall", "f1")
    }
    assert measure(labels, scores) == pytest.approx(expected | {"auc": metrics.roc_auc_score(labels, scores)})


@given(examples)
def test_no_threshold_between_scores_has_better_balanced_accuracy(pair):
    labels, scores = pair
    best = max(metrics.balanced_accuracy_score(labels, scores >= level) for level in np.unique(scores)[1:])
    assert metrics.balanced_accuracy_score(labels, scores >= balanced_threshold(labels, scores)) == pytest.approx(best)


def test_undefined_figures_are_none_and_ties_share_the_credit():
    found = measure(np.array([1, 1]), np.array([0.1, 0.2]))
    assert found == {"auc": None, "accuracy": 0, "precision": None, "recall": 0, "f1": 0}
    assert blank_credit(np.array([[1, 1, 1, 1], [2, 2, 0, 0], [0, 3, 1, 1.0]]), np.array([0, 1, 0])).tolist() == [
        0.25,
        0.5,
        0,
    ]


def test_calibration_recovers_the_odds_and_intervals_have_the_binomial_width():
    rng = np.random.default_rng(0)
    labels = (rng.random(8000) < 0.2).astype(int)
    logits = rng.normal(labels, 1)  # the log likelihood ratio is logit - 0.5
    assert fit_calibration(labels, logits) == pytest.approx((1, -0.5), abs=0.08)
    accuracy, (low, high) = (
        measure(labels, logits)["accuracy"],
        percentile_interval(resampled_metrics(labels, logits, 0.5, np.arange(8000))["accuracy"]),
    )
    assert high - low == pytest.approx(3.92 * (accuracy * (1 - accuracy) / 8000) ** 0.5, rel=0.1)
