"""What a run knows about completing outfits: how to rank products, and which types of item make an outfit."""

import numpy as np
from pydantic import BaseModel

POPULARITY = "popularity"
# Where the fit starts, by the part of a name before any slash. They serve as they are for a run that has no fit.
USUAL_WEIGHTS = {"style networks": 10.0, "styles": 2.0, "features": 1.0, "price": 0.5, POPULARITY: 0.5}


def popularity(train_uses: np.ndarray) -> np.ndarray:
    """A new product counts as used once, so that it is not buried under those that merely came earlier."""
    return np.log(np.maximum(train_uses, 1)).astype(np.float32)


class Ranking(BaseModel):
    """The content of `ranking.json`."""

    weights: dict[str, float] = {}  # of each kind of item vector, and of popularity
    shapes: list[tuple[list[str], int]] = []  # the types that an outfit holds, and how many training outfits do

    def weight(self, name: str) -> float:
        return self.weights.get(name, USUAL_WEIGHTS[name.partition("/")[0]])

    def joined(self, vectors: dict[str, np.ndarray]) -> np.ndarray:
        """(items, size): side by side, and scaled so that a product of two is the weighted sum of the parts'."""
        return np.hstack([self.weight(name) ** 0.5 * part for name, part in vectors.items()])
