"""The choice model: each type's weight, by exact conditional likelihood with one urn per search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyprep.display.hypergeometric import moments
from polyprep.display.logs import SearchLog
from polyprep.display.settings import ClassifierSettings
from polyprep.store.errors import PolyprepError
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike

NEWTON_STEPS = 100


@dataclass(frozen=True)
class ChoiceFit:
    """Weights are relative to `reference`. A type with no finite weight has None, and a line in `notes`."""

    weights: dict[str, float | None]
    standard_errors: dict[str, float | None]  # of the log of each weight
    intervals: dict[str, tuple[float, float] | None]  # 95%
    reference: str
    log_likelihood: float
    lr_statistic: float  # against equal weights
    degrees_of_freedom: int
    p_value: float
    searches: int
    informative_searches: int
    notes: list[str]


def _reachable(shown: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[i, j]: whether a chain of choices puts type i before type j. Weights are finite only where both orders occur."""
    was_chosen = (chosen > 0).astype(np.float32)  # (searches, types)
    was_passed_over = (chosen < shown).astype(np.float32)
    reach = (was_chosen.T @ was_passed_over > 0) | np.eye(shown.shape[1], dtype=bool)
    for middle in range(len(reach)):
        reach |= reach[:, [middle]] & reach[middle]
    return reach


def _distinct_urns(shown: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows of `shown` (searches, types) and `drawn` (searches,), and how often each occurs."""
    urns = np.column_stack([shown, drawn])
    urns = urns[np.lexsort(urns.T)]
    firsts = np.flatnonzero(np.append(True, (urns[1:] != urns[:-1]).any(axis=1)))
    return urns[firsts, :-1], urns[firsts, -1], np.diff(firsts, append=len(urns))


def _maximise(shown: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Newton's method, with the first log weight held at 0: the estimate, its errors, and both log-likelihoods."""
    observed = chosen.sum(axis=0)
    sizes, drawn, repeats = _distinct_urns(shown, chosen.sum(axis=1))

    def at(log_weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        urns = moments(sizes, drawn, log_weights)
        information = np.tensordot(repeats, urns.covariance, 1)[1:, 1:]
        return observed @ log_weights - repeats @ urns.log_total, (observed - repeats @ urns.mean)[1:], information

    estimate = np.zeros(len(observed))
    likelihood, gradient, information = at(estimate)
    null = likelihood
    for _ in range(NEWTON_STEPS):
        step = np.append(0, np.linalg.solve(information, gradient))
        if np.abs(step).max() < 1e-8:
            break
        step /= max(1, np.abs(step).max() / 3)
        while (trial := at(estimate + step))[0] < likelihood - 1e-11 * abs(null):
            step /= 2
        estimate = estimate + step
        likelihood, gradient, information = trial
    errors = np.append(0, np.sqrt(np.diag(np.linalg.inv(information))))
    return estimate, errors, float(likelihood), float(null)


def fit_weights(shown: np.ndarray, chosen: np.ndarray, types: Sequence[str]) -> ChoiceFit:
    """Fit to counts of shape (searches, types)."""
    from scipy.special import chdtrc

    reach = _reachable(shown, chosen)
    comparable = reach & reach.T
    reference = int(comparable.sum(axis=1).argmax())  # person, unless it is the odd one out
    fitted = np.flatnonzero(comparable[reference])
    weights = dict[str, Any]()
    notes = []
    for kind in np.flatnonzero(~comparable[reference]).tolist():
        name, other = types[kind], types[reference]
        weights[name] = 0.0 if reach[reference, kind] else None
        if reach[reference, kind]:
            notes.append(f"{name} is never chosen while {other} is passed over, so its weight is 0")
        elif reach[kind, reference]:
            notes.append(
                f"{name} is always chosen before {other}, so it has no finite weight; more searches would give one"
            )
        else:
            notes.append(f"no search compares {name} with {other}, so its weight is unknown")

    shown, chosen = shown[:, fitted], chosen[:, fitted]
    totals = chosen.sum(axis=1)
    informative = (totals > 0) & (totals < shown.sum(axis=1))
    estimate = np.zeros(1)
    errors = np.zeros(1)
    likelihood = 0.0
    null = 0.0
    if len(fitted) > 1:
        estimate, errors, likelihood, null = _maximise(shown[informative], chosen[informative])
    logs = {
        types[kind]: (float(value), float(error))
        for kind, value, error in zip(fitted.tolist(), estimate, errors, strict=True)
    }
    statistic = max(0.0, 2 * (likelihood - null))
    return ChoiceFit(
        weights={name: math.exp(logs[name][0]) if name in logs else weights[name] for name in types},
        standard_errors={name: logs[name][1] if name in logs else None for name in types},
        intervals={name: _interval(*logs[name]) if name in logs else None for name in types},
        reference=types[reference],
        log_likelihood=likelihood,
        lr_statistic=statistic,
        degrees_of_freedom=len(fitted) - 1,
        p_value=float(chdtrc(len(fitted) - 1, statistic)) if len(fitted) > 1 else 1.0,
        searches=len(shown),
        informative_searches=int(informative.sum()),
        notes=notes,
    )


def _interval(log_weight: float, error: float) -> tuple[float, float]:
    return math.exp(log_weight - 1.96 * error), math.exp(log_weight + 1.96 * error)


@public
def choice(log: PathLike, *, settings: ClassifierSettings) -> ChoiceFit:
    """Fit how strongly shoppers prefer each display type. The keywords matter only for a log with photos.

    Args:
        log: A search log.

    Returns:
        Each type's weight with its interval, and a test against equal weights.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> weight_of_flat = polyprep.display.choice(log).weights["flat"]
    """
    searches = SearchLog(log, [], settings)
    if not searches.clicked.any():
        raise PolyprepError(f"{log}: has no click, so there is no choice to fit")
    fit = fit_weights(searches.tally(), searches.tally(searches.clicked), searches.types)
    return replace(fit, notes=[*fit.notes, searches.caveat]) if searches.caveat else fit
