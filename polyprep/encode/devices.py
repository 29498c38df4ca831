"""Choosing the device, and sharing the cores between threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from polyprep.store.errors import SettingsError


def choose_device(name: str) -> torch.device:
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"device {name}: torch sees {torch.cuda.device_count()} CUDA devices; use --device cpu")
    return device


@contextmanager
def cores_shared_by(tasks: int, jobs: int | None) -> Iterator[None]:
    """Give each of the parallel tasks its share of torch's threads. A model per core beats cores per model."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, (jobs or before) // max(1, tasks)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
