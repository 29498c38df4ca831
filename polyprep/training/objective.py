"""The training loss of a batch of outfits and their negatives."""

from typing import NamedTuple

import torch
from torch import Tensor

from polyprep.dataset.ragged import PADDING
from polyprep.encode.settings import medium_of
from polyprep.model.layers import Packing
from polyprep.model.loss import RealItems, focal_loss
from polyprep.model.network import Inputs, OutfitTransformer
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.settings import TrainSettings


class Epoch(NamedTuple):
    """For each training outfit, its versions: itself, then its negatives and, for composition, a misfit.

    The last outfit is all padding, and fills up batches. Every weight holds the outfit's likes.
    """

    rows: Tensor  # (outfits, versions, places)
    weights: Tensor  # (outfits, versions); 0 for a misfit, and for an outfit that has no negative
    composition_weights: Tensor  # (outfits, versions)
    outfit_weights: Tensor  # (outfits,), for the losses of its items


class ItemLabels(NamedTuple):
    """Codes for each item row, and then one for padding."""

    categories: Tensor
    pools: Tensor
    products: Tensor


class Objective:
    """The network's losses, each summed over the outfits that `batch` numbers."""

    def __init__(self, network: OutfitTransformer, labels: ItemLabels, settings: TrainSettings) -> None:
        self.network = network
        self.labels = labels
        self.settings = settings

    def _hide_modalities(self, numbers: dict[str, Tensor]) -> dict[str, Tensor]:
        """Hide the image, the text or the attributes of some items, and of some whole outfits, as users will.

        `numbers` are (outfits, versions, places). All versions lose the same, so absence tells nothing of the label.
        """
        rate = self.settings.modality_dropout
        first = next(iter(numbers.values()))
        if not rate:
            return numbers
        outfits, _, places = first.shape
        outfit_chance = torch.rand(outfits, 1, 1, device=first.device)
        item_chance = torch.rand(outfits, 1, places, device=first.device)
        chance = torch.where(outfit_chance < 2 * rate, outfit_chance, item_chance)
        has_image, has_text = (numbers.get(name, torch.zeros_like(first)) > 0 for name in ("image", "text"))
        hides_text = has_image & has_text & (chance >= rate) & (chance < 2 * rate)
        hidden = {
            "image": has_image & has_text & (chance < rate),
            "text": hides_text,
            "words": hides_text,
            "attributes": (has_image | has_text) & (chance < 3 * rate),  # a user's own item has none
        }
        return {name: of.masked_fill(hidden[medium_of(name)], 0) for name, of in numbers.items()}

    def _inputs(self, tables: FeatureTables, rows: Tensor) -> tuple[Tensor, Inputs]:
        """From (outfits, versions, places) to those rows and their inputs, as (outfits * versions, places)."""
        if tables.device.type == "cpu":  # a GPU would have to wait for this length
            longest = int((rows != PADDING).sum(-1).max())
            rows = rows[..., : max(2, longest)]
        visible = self._hide_modalities(tables.numbers(rows))
        numbers = {name: by_version.flatten(0, 1) for name, by_version in visible.items()}
        return rows.flatten(0, 1), tables.gather(rows.flatten(0, 1), numbers)

    def _held_out(self, batch: Tensor, device: torch.device) -> Tensor:
        dimension_folds = torch.arange(self.settings.pair_rank, device=device) % 2
        return (batch.to(device)[:, None, None] % 2 == dimension_folds).float()

    def outfit_losses(self, tables: FeatureTables, epoch: Epoch, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The focal losses of compatibility and of composition, and three counts.

        The counts give F1: true positives, examples called compatible, and positives.
        """
        device, alpha, gamma = tables.device, self.settings.alpha, self.settings.gamma
        weights = epoch.weights[batch].to(device)
        versions = epoch.rows.shape[1]
        _, inputs = self._inputs(tables, epoch.rows[batch])
        output = self.network(inputs, self._held_out(batch, device).repeat_interleave(versions, dim=0))

        version = torch.arange(versions, device=device).expand_as(weights)
        logits = output.trained_logits.view_as(weights)
        compatibility = (focal_loss(logits, (version == 0).float(), alpha, gamma) * weights).sum()
        composition = torch.zeros_like(compatibility)
        if self.network.composition:
            losses = focal_loss(output.composition.view_as(weights), (version < versions - 1).float(), 0.5, gamma)
            composition = (losses * epoch.composition_weights[batch].to(device)).sum()

        counts = weights > 0
        is_called = (logits.detach() >= 0) & counts
        return compatibility, composition, torch.stack([is_called[:, 0].sum(), is_called.sum(), counts[:, 0].sum()])

    def item_loss(self, tables: FeatureTables, epoch: Epoch, batch: Tensor) -> Tensor:
        """The losses of the real outfits' items. Each is picked out of these outfits' others."""
        device = tables.device
        rows, inputs = self._inputs(tables, epoch.rows[batch, :1])
        categories, pools, products = (codes[rows].to(device) for codes in self.labels)
        items = RealItems(Packing(inputs["mask"]), categories, pools, products, epoch.outfit_weights[batch].to(device))
        return self.network.item_loss(inputs, items, self._held_out(batch, device))
