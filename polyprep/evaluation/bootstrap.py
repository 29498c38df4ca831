"""95% intervals by resampling. Whole outfits are resampled, since a positive and its negatives share items."""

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


def resampled_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, sources: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric as (RESAMPLES,), NaN where undefined. `sources` has the outfit that each example was made from."""
    if not len(labels):
        return {name: np.full(RESAMPLES, np.nan) for name in measure(labels, scores)}
    outfits, outfit_of_example = np.unique(sources, return_inverse=True)
    batches = [
        weighted_metrics(labels, scores, threshold, counts[:, outfit_of_example].astype(float))
        for counts in _resampled_counts(len(outfits))
    ]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def resampled_ratios(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """From two arrays (outfits, figures) to (RESAMPLES, figures), for figures that are the ratio of two sums."""
    if not len(numerators):
        return np.full((RESAMPLES, numerators.shape[1]), np.nan)
    with np.errstate(invalid="ignore"):
        ratios = [(counts @ numerators) / (counts @ denominators) for counts in _resampled_counts(len(numerators))]
    return np.concatenate(ratios)


def percentile_interval(values: np.ndarray) -> list[float] | None:
    defined = values[~np.isnan(values)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else None
