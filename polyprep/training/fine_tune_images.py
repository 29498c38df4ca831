"""Images for a ResNet that is fine-tuned, so that no cached feature can stand in for it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from polyprep.dataset.reading import Dataset
from polyprep.encode.embedding import number_photos
from polyprep.encode.encoders import ImageEncoder, Preprocessor
from polyprep.images.decoder import decode
from polyprep.store.console import progress
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

IMAGES_PER_TASK = 16
IMAGES_PER_PASS = 512


class FineTuneImages:
    """The images that `Features.numbers` counts, from 1."""

    def __init__(self, dataset: Dataset, photos: np.ndarray, preprocessor: Preprocessor) -> None:
        """`photos` has each item's row in the photo tables, or -1."""
        self.preprocessor = preprocessor
        distinct_photos, self.item_numbers = number_photos(photos)
        self.photos = dataset.stored_photos(distinct_photos)

    def _decode(self, numbers: Sequence[int]) -> list[np.ndarray]:
        return [self.preprocessor.pixels(decode(self.photos[number - 1].read()).image) for number in numbers]

    def load(self, numbers: list[int]) -> list[np.ndarray]:
        tasks = in_tasks(numbers, IMAGES_PER_TASK)
        return [pixels for some in parallel_map(self._decode, tasks, Workers(), None) for pixels in some]

    def features(self, backbone: nn.Module, pixels: np.ndarray, device: torch.device) -> Tensor:
        """From (images, side, side, 3) to (images, size). Batches are too alike for new batch-norm statistics."""
        return backbone.eval()(self.preprocessor.normalize(torch.from_numpy(pixels).to(device))).float()

    def refreshed(self, backbone: nn.Module, stale: Tensor, numbers: np.ndarray, device: torch.device) -> np.ndarray:
        """A feature table with these images' rows computed by the backbone as it now is."""
        table, encoder = stale.cpu().numpy().copy(), ImageEncoder(backbone.eval(), self.preprocessor, device)
        numbers = np.unique(numbers[numbers > 0])
        starts = range(0, len(numbers), IMAGES_PER_PASS)
        for start in progress(starts, "Encoding images", len(starts)):
            some = numbers[start : start + IMAGES_PER_PASS]
            table[some] = encoder.encode_prepared(self.load(some.tolist()))
        return table
