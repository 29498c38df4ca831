"""Images for a ResNet that is fine-tuned, so that no cached feature can stand in for it."""

import numpy as np
import torch
from torch import Tensor, nn

from polyprep.dataset.reading import Dataset
from polyprep.encode.image_encoders import ImageEncoder, Preprocessor
from polyprep.encode.photo_pixels import PhotoPixels
from polyprep.encode.pipeline import encoded_batches
from polyprep.store.settings import Workers


class FineTuneImages(PhotoPixels):
    """The photos that `Features.numbers` counts, and the backbone's features of them."""

    def __init__(
        self, dataset: Dataset, photos: np.ndarray, preprocessor: Preprocessor, jobs: int | None = None
    ) -> None:
        super().__init__(dataset, photos, preprocessor.as_square)
        self.preprocessor = preprocessor
        self.jobs = jobs

    def features(self, backbone: nn.Module, pixels: np.ndarray, device: torch.device) -> Tensor:
        """From (images, side, side, 3) to (images, size). Batches are too alike for new batch-norm statistics."""
        return backbone.eval()(self.preprocessor.normalize(torch.from_numpy(pixels).to(device))).float()

    def refreshed(self, backbone: nn.Module, stale: Tensor, numbers: np.ndarray, device: torch.device) -> np.ndarray:
        """A feature table with these images' rows computed by the backbone as it now is."""
        table = stale.cpu().numpy().copy()
        encoder = ImageEncoder.of_backbone(backbone, self.preprocessor, device)
        numbers = np.unique(numbers[numbers > 0])
        photos = [self.photos[number - 1] for number in numbers.tolist()]
        if batches := list(encoded_batches(lambda: [encoder], photos, device, Workers(jobs=self.jobs))):
            table[numbers] = np.concatenate([vectors for [vectors] in batches])
        return table
