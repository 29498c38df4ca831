"""A simulated search log with known weights. What is measured on it says nothing about real shoppers."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from polyprep.display.settings import TYPES, SimulateSettings
from polyprep.store.errors import SettingsError
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table

SHOWN_SHARES = (0.25, 0.34, 0.41)
MAX_ROWS = 50_000_000


def simulate_searches(settings: SimulateSettings) -> pa.Table:
    """Clicks are independent, with odds of a search's own base times the type's weight. Position has no effect."""
    rng = np.random.default_rng(settings.seed)
    rows = settings.searches * settings.page
    search = np.repeat(np.arange(settings.searches), settings.page)
    kinds = rng.choice(len(TYPES), rows, p=SHOWN_SHARES)
    weight = np.array([1, settings.mannequin, settings.flat])[kinds]
    odds = rng.lognormal(-2.2, 0.5, settings.searches)[search] * weight
    clicked = rng.random(rows) < odds / (1 + odds)
    top_seller = rng.random(rows) < 0.3
    scores = (2 * np.eye(len(TYPES))[kinds] - 1 + rng.normal(0, 0.35, (rows, len(TYPES)))).round(4)

    def happens(chance: np.ndarray) -> np.ndarray:
        return (rng.random(rows) < chance).astype(np.int8)

    return pa.table(
        {
            "session_id": pa.array([f"simulated-{number}" for number in range(settings.searches)]).take(search),
            "position": np.tile(np.arange(1, settings.page + 1), settings.searches),
            "item_id": np.arange(rows),
            "display_type": pa.array(TYPES).take(kinds),
            **{f"score_{name}": column for name, column in zip(TYPES, scores.T, strict=True)},
            "clicked": clicked.astype(np.int8),
            "watched": rng.poisson(weight * (2 + top_seller)),
            "purchased": happens(0.05 + 0.25 * clicked),
            "shared": happens(0.4 * clicked),
            "gifted": happens(0.3 * clicked),
            "price": rng.lognormal(3.3, 0.7, rows).round(2),
            "seller_type": pa.array(["casual", "top"]).take(top_seller.astype(np.int8)),
        }
    )


@public
def simulate(log: PathLike, *, settings: SimulateSettings) -> Path:
    """Write a simulated search log with known weights.

    Args:
        log: The CSV or Parquet file to write.

    Returns:
        Its path.

    Example:
        >>> log = polyprep.display.simulate("searches.parquet", searches=500, flat=0.3)
    """
    path = Path(log)
    if settings.searches * settings.page > MAX_ROWS:
        raise SettingsError(f"searches times page is above the limit of {MAX_ROWS:,} rows")
    output = OutputFile(path)
    save_table(output, simulate_searches(settings))
    return path
