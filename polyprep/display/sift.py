"""The paper's features: dense SIFT at three scales, 1,000 visual words and an approximate chi-square map."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from sklearn.cluster import MiniBatchKMeans
from sklearn.kernel_approximation import AdditiveChi2Sampler

from polyprep.store.errors import PolyprepError

LONG_SIDE = 224
STEP = 6
BIN_SIZES = (4, 6, 8)  # pixels in each of a descriptor's 4 by 4 bins
WORDS = 1000


def dense_sift(image: Image.Image) -> np.ndarray:
    try:
        import cv2
    except ImportError:
        raise PolyprepError("the paper's features need OpenCV: install polyprep with its 'sift' extra") from None
    width, height = (max(3 * STEP, round(length * LONG_SIDE / max(image.size))) for length in image.size)
    grey = np.asarray(image.convert("L").resize((width, height)))
    # OpenCV makes a bin 1.5 times a keypoint's size.
    grid = [
        cv2.KeyPoint(x, y, size / 1.5, 0)
        for size in BIN_SIZES
        for y in range(STEP, height - STEP, STEP)
        for x in range(STEP, width - STEP, STEP)
    ]
    return cv2.SIFT_create().compute(grey, grid)[1].astype(np.uint8)


def learn_words(descriptors: Sequence[np.ndarray], seed: int) -> np.ndarray:
    sample = np.random.default_rng(seed).permutation(np.concatenate(descriptors))[: 100 * WORDS].astype(np.float32)
    words = min(WORDS, len(np.unique(sample, axis=0)))
    return MiniBatchKMeans(words, batch_size=4096, n_init=1, random_state=seed).fit(sample).cluster_centers_


def bag_of_words(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    nearest = ((words**2).sum(axis=1) - 2 * descriptors.astype(np.float32) @ words.T).argmin(axis=1)
    shares = np.bincount(nearest, minlength=len(words)) / len(nearest)
    return AdditiveChi2Sampler().fit_transform(shares[None])[0]
