"""A dataset's photos as squares of pixels, for a network that is trained on them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from polyprep.dataset.reading import Dataset
from polyprep.encode.features import number_photos
from polyprep.images.decoder import decode, square
from polyprep.images.normalization import Transform
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

PHOTOS_PER_TASK = 8


def square_pixels(image: Image.Image, side: int, transform: Transform | None) -> np.ndarray:
    """(side, side, 3): the dataset's transform, and then a white square."""
    return np.asarray(square(transform.apply(image) if transform else image, side))


class PhotoPixels:
    """`item_numbers` has the number of each item's photo, from 1, and 0 for none."""

    def __init__(self, dataset: Dataset, photos: np.ndarray, side: int, transform: Transform | None) -> None:
        """`photos` has each item's row in the photo tables, or -1."""
        self.side = side
        self.transform = transform
        distinct_photos, self.item_numbers = number_photos(photos)
        self.photos = dataset.stored_photos(distinct_photos)

    def load(self, numbers: Sequence[int], jobs: int | None = None) -> np.ndarray:
        """(numbers, side, side, 3), and zeros for number 0. A photo that is asked for twice is decoded once."""
        pixels = np.zeros((len(numbers), self.side, self.side, 3), np.uint8)
        places: dict[int, list[int]] = {}
        for place, number in enumerate(numbers):
            if number:
                places.setdefault(number, []).append(place)

        def fill(some: list[int]) -> None:
            for number in some:
                image = decode(self.photos[number - 1].read()).image
                pixels[places[number]] = square_pixels(image, self.side, self.transform)

        list(parallel_map(fill, in_tasks(list(places), PHOTOS_PER_TASK), Workers(jobs=jobs), None))
        return pixels
