"""How much an outfit counts in the loss."""

import numpy as np


def likes_weights(likes: np.ndarray, a: float = 1, b: float = 10, max_weight: float | None = None) -> np.ndarray:
    """w = 1 + a ln(1 + likes / b). Unknown likes (NaN) give 1."""
    return np.minimum(1 + a * np.log1p(np.nan_to_num(likes.astype(np.float64)) / b), max_weight or np.inf)
