"""Choosing the device, and sharing the cores between threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from polyprep.store.errors import PolyprepError, SettingsError


def _why_unusable(device: torch.device) -> str | None:
    """Torch also lists a card that its build has no kernels for, or whose driver is too old."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        return (
            f"torch {torch.__version__} cannot run on this GPU ({cause}); "
            "https://pytorch.org/get-started has the build for each card and driver"
        )
    return None


def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise SettingsError("device mps: torch sees no Apple GPU; use --device cpu")
        return torch.device("mps")
    device = torch.device("cuda" if name == "auto" else name)
    if (device.index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"device {name}: torch sees {torch.cuda.device_count()} CUDA devices; use --device cpu")
    if cause := _why_unusable(device):
        raise PolyprepError(f"device {name}: {cause}. Install that, or use --device cpu")
    return device


def _cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN's kernels for x86 run there."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and _cpu_has("avx2")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_onednn(device) and _cpu_has("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@contextmanager
def cores_shared_by(tasks: int, jobs: int | None) -> Iterator[None]:
    """Give each of the parallel tasks its share of torch's threads. A model per core beats cores per model."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, (jobs or before) // max(1, tasks)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
