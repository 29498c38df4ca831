"""Loading a pretrained model whole, once, and in its precision."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import nn

from polyprep.encode.bfloat16 import in_bfloat16
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.devices import has_bfloat16
from polyprep.encode.linear import with_fast_linear
from polyprep.store.errors import PolyprepError

MODELS_KEPT = 9  # as many as a run may use at once
LOADING_LOCK = threading.RLock()  # threads share one copy of a model


def hide_loading_bars() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()


@contextmanager
def loading_errors(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except (PolyprepError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # each library, and each model's code, has errors of its own
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise PolyprepError(
            f"{checkpoint.name}: cannot be loaded ({cause:.200}). polyprep reads whole ResNet-18, CLIP, SigLIP, DINOv2 "
            "and Sentence-BERT models, and runs no code that comes with one"
        ) from None


def load_whole(model_class: Any, checkpoint: Checkpoint, unused: tuple[str, ...] = ()) -> Any:
    """Transformers fills in missing weights at random. Only those whose names start with `unused` may be."""
    hide_loading_bars()
    model, report = model_class.from_pretrained(
        checkpoint.folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    if missing := [name for name in report["missing_keys"] if not name.startswith(unused)]:
        raise PolyprepError(f"{checkpoint.name}: lacks the weights for {min(missing)}; download it again")
    return model


def in_precision(model: nn.Module, checkpoint: Checkpoint, device: torch.device) -> Any:
    return in_bfloat16(model, device) if checkpoint.precision == "bfloat16" else with_fast_linear(model)


def autocast(checkpoint: Checkpoint, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, checkpoint.precision == "bfloat16" and has_bfloat16(device))


@lru_cache(maxsize=MODELS_KEPT)
def load_transformer(checkpoint: Checkpoint, device: torch.device) -> Any:
    from transformers import AutoModel

    return in_precision(load_whole(AutoModel, checkpoint).to(device).eval(), checkpoint, device)
