"""The one way from stored photos to a network's input: workers decode ahead of whatever consumes the batches.

Nothing here imports torch, so that worker processes start quickly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

from polyprep.dataset.reading import Dataset
from polyprep.encode.features import number_photos
from polyprep.images.decoder import decode, square
from polyprep.images.normalization import Transform
from polyprep.store.folder import StoredFile
from polyprep.store.parallel import core_count, in_tasks, parallel_map
from polyprep.store.settings import Workers

PHOTOS_PER_TASK = 16
Preparation = Callable[[Image.Image], np.ndarray]


@dataclass(frozen=True)
class Square:
    """From an image to (side, side, 3): the dataset's transform, and then a white square."""

    side: int
    transform: Transform | None

    def __call__(self, image: Image.Image) -> np.ndarray:
        return np.asarray(square(self.transform.apply(image) if self.transform else image, self.side))


def prepared(preparations: Sequence[Preparation], photos: Sequence[StoredFile]) -> list[np.ndarray]:
    """An array (photos, ...) for each preparation. A photo is decoded once for all of them."""
    images = (decode(photo.read()).image for photo in photos)
    by_photo = [[prepare(image) for prepare in preparations] for image in images]
    return list(map(np.stack, zip(*by_photo, strict=True)))


def prepared_batches(
    preparations: Sequence[Preparation], batches: Sequence[list[StoredFile]], jobs: int | None, label: str | None = None
) -> Iterator[list[np.ndarray]]:
    """What `prepared` gives for each batch. The workers stay a batch ahead, and no further."""
    tasks_by_batch = [in_tasks(batch, PHOTOS_PER_TASK) for batch in batches]
    tasks = [task for own_tasks in tasks_by_batch for task in own_tasks]
    ahead = max(map(len, tasks_by_batch), default=0) + 2 * (jobs or core_count())
    photos = sum(map(len, batches))
    with closing(
        parallel_map(partial(prepared, preparations), tasks, Workers(jobs=jobs), label, photos, ahead)
    ) as done:
        for own_tasks in tasks_by_batch:
            yield list(map(np.concatenate, zip(*islice(done, len(own_tasks)), strict=True)))
        list(done)  # which ends its progress bar


class PhotoPixels:
    """`item_numbers` has the number of each item's photo, from 1, and 0 for none."""

    def __init__(self, dataset: Dataset, photos: np.ndarray, as_square: Square) -> None:
        """`photos` has each item's row in the photo tables, or -1."""
        self.as_square = as_square
        distinct_photos, self.item_numbers = number_photos(photos)
        self.photos = dataset.stored_photos(distinct_photos)

    def batches(self, number_lists: Sequence[np.ndarray], jobs: int | None = None) -> Iterator[np.ndarray]:
        """(numbers, side, side, 3) for each list of numbers from 1."""
        batches = [[self.photos[number - 1] for number in numbers.tolist()] for numbers in number_lists]
        no_pixels = np.zeros((0, self.as_square.side, self.as_square.side, 3), np.uint8)
        for arrays in prepared_batches([self.as_square], batches, jobs):
            yield arrays[0] if arrays else no_pixels

    def load(self, numbers: np.ndarray, jobs: int | None = None) -> np.ndarray:
        """Pixels for an array of numbers, with zeros for 0. A photo that is asked for twice is decoded once."""
        pixels = np.zeros((*numbers.shape, self.as_square.side, self.as_square.side, 3), np.uint8)

        def fill(some: list[int]) -> None:
            [decoded] = prepared([self.as_square], [self.photos[number - 1] for number in some])
            for number, own_pixels in zip(some, decoded, strict=True):
                pixels[numbers == number] = own_pixels

        tasks = in_tasks(np.unique(numbers[numbers > 0]).tolist(), PHOTOS_PER_TASK // 4)
        list(parallel_map(fill, tasks, Workers(jobs=jobs), None))
        return pixels
