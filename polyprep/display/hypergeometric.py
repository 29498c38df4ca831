"""The multivariate Fisher noncentral hypergeometric distribution.

It is the law of independent binomials, one for each type, given their total. Scaling all weights alike changes
nothing, so they are scaled until that total is the expected one. The terms that matter are then near 1, however large
the urn, and sums over outcomes are plain convolutions.
"""

from collections.abc import Iterator, Sequence
from math import lgamma
from typing import NamedTuple

import numpy as np

from polyprep.store.errors import SettingsError

CELLS_PER_BATCH = 1 << 21


class Moments(NamedTuple):
    """For each urn: the log of the sum of g over all outcomes, and the mean and covariance of the counts."""

    log_total: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def log_binomials(shown: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """log C(shown, chosen), and minus infinity where more are chosen than shown."""
    factorials = np.array([lgamma(n + 1) for n in range(int(max(shown.max(), chosen.max())) + 1)])
    rest = shown - chosen
    return np.where(rest < 0, -np.inf, factorials[shown] - factorials[chosen] - factorials[np.abs(rest)])


def _balancing_shift(shown: np.ndarray, drawn: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """The log of the scale at which the binomials' expected total is about `drawn`."""
    low, high = (np.full(len(drawn), bound) for bound in (-log_weights.max() - 25, -log_weights.min() + 25))
    while (high - low).max() * np.sqrt(shown.max()) > 2:
        middle = (low + high) / 2
        expected = (shown * (1 + np.tanh((log_weights + middle[:, None]) / 2))).sum(axis=1) / 2
        low = np.where(expected < drawn, middle, low)
        high = np.where(expected < drawn, high, middle)
    return (low + high) / 2


def _convolve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the first axis, and no longer than it."""
    result = first[0] * second
    for count in range(1, len(first)):
        result[count:] += first[count] * second[:-count]
    return result


def _batch_moments(shown: np.ndarray, drawn: np.ndarray, log_weights: np.ndarray) -> Moments:
    urns, types = shown.shape
    shift = _balancing_shift(shown, drawn, log_weights)
    counts = np.arange(drawn.max() + 1)[:, None]
    log_terms = log_binomials(shown.T[:, None], counts) + counts * (log_weights[:, None, None] + shift)
    scales = log_terms.max(axis=1, keepdims=True)
    terms = np.exp(log_terms - scales)  # (types, counts, urns)

    # Each series is a product of the types so far, with a factor of the count for each type in its key.
    series: dict[tuple[int, ...], np.ndarray] = {(): terms[0], (0,): terms[0] * counts, (0, 0): terms[0] * counts**2}
    for kind in range(1, types):
        series = {
            (*key, *[kind] * power): _convolve(values, terms[kind] * counts**power)
            for key, values in series.items()
            for power in range(3 - len(key))
        }
    at_total = {key: values[drawn, np.arange(urns)] for key, values in series.items()}
    mean = np.stack([at_total[kind,] for kind in range(types)], axis=1) / at_total[()][:, None]
    products = np.array([[at_total[min(i, j), max(i, j)] for j in range(types)] for i in range(types)]) / at_total[()]
    log_total = np.log(at_total[()]) + scales.sum(axis=(0, 1)) - drawn * shift
    return Moments(log_total, mean, products.T - mean[:, :, None] * mean[:, None, :])


def _batches(drawn: np.ndarray, types: int) -> Iterator[np.ndarray]:
    """Urns with like totals go together, since a batch costs the square of its largest."""
    bands = np.log2(np.maximum(drawn, 4)).astype(int)
    for band in np.unique(bands):
        members = np.flatnonzero(bands == band)
        yield from np.array_split(members, min(len(members), 1 + len(members) * types**2 * 2**band // CELLS_PER_BATCH))


def moments(shown: np.ndarray, drawn: np.ndarray, log_weights: np.ndarray) -> Moments:
    """For urns with `shown` items of each type (urns, types), of which `drawn` are chosen."""
    batches = list(_batches(drawn, shown.shape[1]))
    parts = [_batch_moments(shown[batch], drawn[batch], log_weights) for batch in batches]
    back = np.argsort(np.concatenate(batches))
    return Moments(*(np.concatenate(columns)[back] for columns in zip(*parts, strict=True)))


def _one_urn(shown: Sequence[int], total: int, weights: Sequence[float]) -> tuple[np.ndarray, np.ndarray, Moments]:
    sizes = np.asarray(shown, np.int64)
    odds = np.asarray(weights, float)
    if sizes.shape != odds.shape or (sizes < 0).any() or not (np.isfinite(odds) & (odds >= 0)).all():
        raise SettingsError("give a count shown and a finite weight for each type, none of them negative")
    sizes = sizes * (odds > 0)  # a type of weight 0 is never chosen
    if not 0 <= total <= sizes.sum():
        raise SettingsError(f"cannot choose {total} of {sizes.sum()} items with a weight above 0")
    log_weights = np.log(np.where(odds > 0, odds, 1))
    return sizes, log_weights, moments(sizes[None], np.array([total]), log_weights)


def fisher_pmf(chosen: Sequence[int], shown: Sequence[int], weights: Sequence[float]) -> float:
    """Fisher's multivariate noncentral hypergeometric probability.

    Args:
        chosen: The count chosen of each type.
        shown: The count shown of each type.
        weights: The odds of each type.

    Returns:
        The probability of choosing these counts, given their total.

    Example:
        >>> probability = polyprep.display.fisher_pmf([2, 1, 0], [4, 4, 4], [1, 0.8, 0.5])
    """
    counts = np.asarray(chosen, np.int64)
    if len(counts) != len(shown) or (counts < 0).any():
        raise SettingsError("give a count chosen for each type, none of them negative")
    sizes, log_weights, urn = _one_urn(shown, int(counts.sum()), weights)
    return float(np.exp(log_binomials(sizes, counts).sum() + counts @ log_weights - urn.log_total[0]))


def fisher_mean(total: int, shown: Sequence[int], weights: Sequence[float]) -> list[float]:
    """The mean of Fisher's multivariate noncentral hypergeometric distribution.

    Args:
        total: How many items are chosen.
        shown: The count shown of each type.
        weights: The odds of each type.

    Returns:
        The expected count chosen of each type.

    Example:
        >>> expected = polyprep.display.fisher_mean(3, [4, 4, 4], [1, 0.8, 0.5])
    """
    return _one_urn(shown, total, weights)[2].mean[0].tolist()
