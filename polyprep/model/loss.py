"""The focal loss. `weighting` gives the weights that multiply it."""

import torch
import torch.nn.functional as F
from torch import Tensor


def focal_loss(logits: Tensor, labels: Tensor, alpha: float = 0.5, gamma: float = 2) -> Tensor:
    """The loss of each example. It is computed from logits, so that it stays finite for any of them."""
    margins = torch.where(labels > 0, logits, -logits)
    balance = labels * (2 * alpha - 1) + 1 - alpha
    focus = (gamma * F.logsigmoid(-margins)).exp()  # (1 - p) ** gamma, where p is that of the right label
    return -balance * focus * F.logsigmoid(margins)
