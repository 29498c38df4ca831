"""The training loss of a batch of outfits and their negatives."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from polyprep.model.items import Items
from polyprep.model.loss import focal_loss
from polyprep.model.network import OutfitTransformer
from polyprep.model.pixels import Pixels
from polyprep.model.settings import TrainSettings


class Epoch(NamedTuple):
    """For each training outfit, itself and then its negatives. The last is all padding, and fills up batches."""

    rows: Tensor  # (outfits, 1 + negatives, places)
    weights: Tensor  # (outfits, 1 + negatives); 0 for an outfit that has no negative


class Objective(nn.Module):
    def __init__(
        self,
        network: OutfitTransformer,
        items: Items,
        categories: Tensor,
        pixels: Pixels | None,
        settings: TrainSettings,
    ) -> None:
        super().__init__()
        self.network, self.items, self.pixels, self.settings = network, items, pixels, settings
        self.categories = categories.to(items.home)
        self.dimension_folds = torch.arange(settings.pair_rank, device=items.device) % 2

    def _hide_modalities(self, numbers: dict[str, Tensor]) -> dict[str, Tensor]:
        """Hide the image or the text of some items, and of some whole outfits, as users will."""
        rate, shape = self.settings.modality_dropout, next(iter(numbers.values())).shape
        if not rate or "image" not in numbers or "text" not in numbers:
            return numbers
        # A positive and its negatives lose the same, so that absence tells nothing about the label.
        outfit, item = (torch.rand(shape[0], 1, size, device=self.items.home) for size in (1, shape[2]))
        luck = torch.where(outfit < 2 * rate, outfit, item)
        has_both = (numbers["image"] > 0) & (numbers["text"] > 0)
        no_image, no_text = has_both & (luck < rate), has_both & (luck >= rate) & (luck < 2 * rate)
        return {name: n.masked_fill(no_image if name == "image" else no_text, 0) for name, n in numbers.items()}

    def forward(self, epoch: Epoch, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The summed focal and contrastive losses, and the counts of hits, positive calls and positives."""
        network, device = self.network, self.items.device
        rows, weights = epoch.rows[batch], epoch.weights[batch].to(device)
        if device.type == "cpu":
            rows = rows[..., : max(2, int((rows >= 0).sum(-1).max()))]
        versions = rows.shape[1]
        numbers = {name: n.flatten(0, 1) for name, n in self._hide_modalities(self.items.numbers(rows)).items()}
        inputs = self.items.gather(rows.flatten(0, 1), numbers)
        if self.pixels and network.backbone:
            # Batches are too small and too alike for new batch-norm statistics.
            inputs["image"] = self.pixels.features(network.backbone.eval(), numbers["image"], device)

        held_out = (batch.to(device)[:, None, None] % 2 == self.dimension_folds).float()
        logits, styles = network(inputs, held_out.repeat_interleave(versions, dim=0))
        logits = logits.view_as(weights)
        labels = (torch.arange(versions, device=device) == 0).float().expand_as(weights)
        focal = (focal_loss(logits, labels, self.settings.alpha, self.settings.gamma) * weights).sum()
        contrastive = torch.zeros_like(focal)
        if network.pairs:
            real, categories = [vectors[::versions] for vectors in styles], self.categories[rows[:, 0]].to(device)
            contrastive = network.pairs.contrastive_loss(real, categories, inputs["mask"][::versions], held_out)
        called = (logits.detach() >= 0) & (weights > 0)
        return focal, contrastive, torch.stack([called[:, 0].sum(), called.sum(), (weights[:, 0] > 0).sum()])
