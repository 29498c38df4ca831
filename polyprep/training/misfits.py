"""Sets of items that are no outfit. A negative keeps its outfit's categories, so it cannot teach that."""

import numpy as np

from polyprep.dataset.ragged import PADDING, RaggedArray

SHARE_OF_REPEATS = 0.3


class Misfits:
    """Draws a misfit for each of `outfits`. `groupings` are codes for each item row, such as its category."""

    def __init__(self, outfits: RaggedArray, groupings: list[np.ndarray]) -> None:
        self.outfits = outfits
        self.groupings = groupings
        self.pools = [RaggedArray.grouping(grouping[outfits.rows]).mapped(outfits.rows) for grouping in groupings]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(outfits, places): the outfit with one item in another's place, or as many items that are all like one."""
        rows = self.outfits.padded()
        sizes = self.outfits.sizes
        each = np.arange(len(rows))
        chosen_place = rng.integers(sizes)
        chosen = rows[each, chosen_place]
        misfits = rows.copy()
        misfits[each, (chosen_place + rng.integers(1, sizes)) % sizes] = chosen

        kind = np.where(rng.random(len(rows)) < SHARE_OF_REPEATS, -1, rng.integers(len(self.pools), size=len(rows)))
        for number, (grouping, pool) in enumerate(zip(self.groupings, self.pools, strict=True)):
            groups = grouping[chosen[kind == number], None]
            entries = pool.starts[groups] + rng.integers(pool.sizes[groups], size=(len(groups), rows.shape[1]))
            misfits[kind == number] = pool.rows[entries]
        return np.where(rows == PADDING, PADDING, misfits)
