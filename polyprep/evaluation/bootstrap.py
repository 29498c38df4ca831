"""95% intervals by resampling. Whole outfits are resampled, since a positive and its negatives share items."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polyprep.evaluation.metrics import measure, weighted_metrics

RESAMPLES = 1000
RESAMPLES_AT_ONCE = 50


@lru_cache(maxsize=2)
def _resampled_counts(units: int) -> list[np.ndarray]:
    """How often each unit occurs in each resample, in batches of (RESAMPLES_AT_ONCE, units)."""
    rng = np.random.default_rng(0)
    chances = np.full(units, 1 / units)
    batches = RESAMPLES // RESAMPLES_AT_ONCE
    return [rng.multinomial(units, chances, RESAMPLES_AT_ONCE).astype(np.int16) for _ in range(batches)]


def _resampled_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, sources: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric as (RESAMPLES,). The resamples depend on `sources` alone, so two models' figures are paired."""
    outfits, outfit_of_example = np.unique(sources, return_inverse=True)
    batches = [
        weighted_metrics(labels, scores, threshold, counts[:, outfit_of_example].astype(float))
        for counts in _resampled_counts(len(outfits))
    ]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _interval(values: np.ndarray) -> list[float] | None:
    defined = values[~np.isnan(values)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else None


def metric_intervals(
    labels: np.ndarray, scores: np.ndarray, threshold: float, sources: np.ndarray
) -> dict[str, list[float] | None]:
    """The interval of each metric. `sources` (examples,) has the outfit that each example was made from."""
    if not len(labels):
        return dict.fromkeys(measure(labels, scores))
    return {name: _interval(values) for name, values in _resampled_metrics(labels, scores, threshold, sources).items()}


def mean_interval(values: np.ndarray) -> list[float] | None:
    return ratio_intervals(values[:, None], np.ones((len(values), 1)))[0]


def ratio_intervals(numerators: np.ndarray, denominators: np.ndarray) -> list[list[float] | None]:
    """From two arrays (outfits, figures) to the interval of each figure, which is the ratio of its two sums."""
    if not len(numerators):
        return [None] * numerators.shape[1]
    with np.errstate(invalid="ignore"):
        ratios = [(counts @ numerators) / (counts @ denominators) for counts in _resampled_counts(len(numerators))]
    return list(map(_interval, np.concatenate(ratios).T))


def auc_difference(
    labels: np.ndarray, sources: np.ndarray, first: Sequence[np.ndarray], other: Sequence[np.ndarray]
) -> list[float]:
    """The mean AUC of `other` less that of `first`, and its interval. Each holds a model's scores for each seed.

    Test outfits and seeds are resampled together.
    """

    def resampled_aucs(by_seed: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([_resampled_metrics(labels, scores, 0.5, sources)["auc"] for scores in by_seed], axis=1)

    def mean_auc(by_seed: Sequence[np.ndarray]) -> float:
        return float(np.array([measure(labels, scores)["auc"] for scores in by_seed], float).mean())

    differences = resampled_aucs(other) - resampled_aucs(first)  # (RESAMPLES, seeds)
    seed_counts = np.concatenate(_resampled_counts(len(first)))
    resampled_means = (differences * seed_counts).mean(axis=1)
    return [mean_auc(other) - mean_auc(first), *np.percentile(resampled_means, [2.5, 97.5]).tolist()]
