"""`stats` with OpenCV, which releases the GIL."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.scripts import moments


def _sums(path: Path) -> np.ndarray:
    image = cv2.imread(str(path))
    mean, std = (values[::-1, 0] / 255 for values in cv2.meanStdDev(image))
    return image.size // 3 * np.concatenate([[1], mean, std**2 + mean**2])


def stats(folder: str) -> list[float]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return moments(list(pool.map(_sums, Path(folder).rglob("*.jpg"))))
