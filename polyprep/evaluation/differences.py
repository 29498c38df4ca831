"""Whether one model beats another by more than chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from polyprep.evaluation.results import Difference
from polyprep.evaluation.split_evaluation import SplitEvaluation


class Figure(NamedTuple):
    """A metric's `value` on a test set, and on each of its bootstrap resamples."""

    value: float | None
    resampled: np.ndarray


def figures_of(evaluation: SplitEvaluation) -> dict[str, Figure]:
    values: dict[str, float | None] = dict(evaluation.headline())  # type: ignore[arg-type]
    return {name: Figure(values[name], resampled) for name, resampled in evaluation.resampled.items()}


def paired_difference(first: Sequence[Figure], other: Sequence[Figure]) -> Difference | None:
    """`other` less `first`, where each has a figure for each seed. None if one is undefined.

    The variance is that over the resampled outfits plus that over the seeds. Seeds are few, so Student's t takes the
    place of the normal distribution, with Welch's degrees of freedom.
    """
    values = np.array([[figure.value for figure in figures] for figures in (first, other)], float)
    by_resample = np.mean([b.resampled - a.resampled for a, b in zip(first, other, strict=True)], axis=0)
    if np.isnan(values).any() or np.isnan(by_resample).all():
        return None
    by_seed = values[1] - values[0]
    seeds = len(first)
    seed_variance = by_seed.var(ddof=1) / seeds if seeds > 1 else 0.0
    variance = np.nanvar(by_resample) + seed_variance
    freedom = (seeds - 1) * (variance / seed_variance) ** 2 if seed_variance else np.inf
    mean = float(by_seed.mean())
    margin = float(stdtrit(freedom, 0.975) * variance**0.5)
    return Difference(difference=mean, interval=[mean - margin, mean + margin])
