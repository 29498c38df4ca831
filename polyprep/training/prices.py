"""How dear items are for their category. People put like with like, and a name tells much of the price."""

from typing import NamedTuple

import numpy as np

from polyprep.dataset.reading import Dataset

FEWEST_PRICES = 100


class PriceLevels(NamedTuple):
    """Item `rows`, and the log price of each less its category's mean, in standard deviations."""

    rows: np.ndarray
    levels: np.ndarray


def price_levels(dataset: Dataset, rows: np.ndarray, categories: np.ndarray) -> PriceLevels | None:
    """For those of `rows` that have a price, or None if too few do. `categories` has a code for each item row."""
    prices = np.asarray(dataset.table("items", ["price"])[0])
    rows = rows[np.isfinite(prices[rows]) & (prices[rows] > 0)]
    if len(rows) < FEWEST_PRICES:
        return None
    log_prices = np.log1p(prices[rows])
    own_categories = categories[rows]
    category_means = np.bincount(own_categories, log_prices) / np.bincount(own_categories).clip(1)
    deviations = log_prices - category_means[own_categories]
    return PriceLevels(rows, deviations / max(deviations.std(), 1e-3))
