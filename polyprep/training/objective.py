"""The training loss of a batch of outfits and their negatives."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from polyprep.dataset.ragged import PADDING
from polyprep.model.loss import focal_loss
from polyprep.model.network import OutfitTransformer
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.fine_tune_images import FineTuneImages
from polyprep.training.settings import TrainSettings


class Epoch(NamedTuple):
    """For each training outfit, its versions: itself and then its negatives.

    The last outfit is all padding, and fills up batches.
    """

    rows: Tensor  # (outfits, versions, places)
    weights: Tensor  # (outfits, versions); 0 for an outfit that has no negative


class Objective(nn.Module):
    """The network with its losses, as one module, so that DistributedDataParallel sees every parameter used."""

    def __init__(
        self,
        network: OutfitTransformer,
        tables: FeatureTables,
        categories: Tensor,
        fine_tune_images: FineTuneImages | None,
        settings: TrainSettings,
    ) -> None:
        super().__init__()
        self.network = network
        self.tables = tables
        self.categories = categories.to(tables.home)  # of each item row, and of padding
        self.fine_tune_images = fine_tune_images
        self.settings = settings
        self.dimension_folds = torch.arange(settings.pair_rank, device=tables.device) % 2

    def _hide_modalities(self, numbers: dict[str, Tensor]) -> dict[str, Tensor]:
        """Hide the image or the text of some items, and of some whole outfits, as users will.

        `numbers` are (outfits, versions, places). All versions lose the same, so absence tells nothing of the label.
        """
        rate = self.settings.modality_dropout
        if not rate or "image" not in numbers or "text" not in numbers:
            return numbers
        outfits, _, places = numbers["image"].shape
        outfit_chance = torch.rand(outfits, 1, 1, device=self.tables.home)
        item_chance = torch.rand(outfits, 1, places, device=self.tables.home)
        chance = torch.where(outfit_chance < 2 * rate, outfit_chance, item_chance)
        has_both = (numbers["image"] > 0) & (numbers["text"] > 0)
        hides_image = has_both & (chance < rate)
        hides_text = has_both & (chance >= rate) & (chance < 2 * rate)
        # The words go with the text.
        return {name: of.masked_fill(hides_image if name == "image" else hides_text, 0) for name, of in numbers.items()}

    def forward(self, epoch: Epoch, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For the outfits that `batch` numbers: the summed focal loss, the summed contrastive loss, and three counts.

        The counts give F1: true positives, examples called compatible, and positives.
        """
        network, device = self.network, self.tables.device
        rows = epoch.rows[batch]
        weights = epoch.weights[batch].to(device)
        if device.type == "cpu":  # a GPU would have to wait for this length
            longest = int((rows != PADDING).sum(-1).max())
            rows = rows[..., : max(2, longest)]
        versions = rows.shape[1]

        # The network sees (outfits * versions, places).
        visible = self._hide_modalities(self.tables.numbers(rows))
        numbers = {name: by_version.flatten(0, 1) for name, by_version in visible.items()}
        inputs = self.tables.gather(rows.flatten(0, 1), numbers)
        if self.fine_tune_images and network.backbone:
            # Batches are too small and too alike for new batch-norm statistics.
            inputs["image"] = self.fine_tune_images.features(network.backbone.eval(), numbers["image"], device)
        outfit_folds = batch.to(device)[:, None, None] % 2
        held_out = (outfit_folds == self.dimension_folds).float()
        output = network(inputs, held_out.repeat_interleave(versions, dim=0))

        logits = output.logits.view_as(weights)
        labels = (torch.arange(versions, device=device) == 0).float().expand_as(weights)
        focal = (focal_loss(logits, labels, self.settings.alpha, self.settings.gamma) * weights).sum()
        contrastive = torch.zeros_like(focal)
        if network.pairs:
            real_styles = [vectors[::versions] for vectors in output.styles]
            real_mask = inputs["mask"][::versions]
            real_categories = self.categories[rows[:, 0]].to(device)
            contrastive = network.pairs.contrastive_loss(real_styles, real_categories, real_mask, held_out)

        counts = weights > 0
        is_called = (logits.detach() >= 0) & counts
        return focal, contrastive, torch.stack([is_called[:, 0].sum(), is_called.sum(), counts[:, 0].sum()])
