"""The strong alternatives for `embed`: OpenVINO at its defaults, and the backends of sentence-transformers.

They need an environment of their own, since they hold torch and transformers back.
docs/performance.md says how to make it.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

BATCH, SIDE = 32, 224
# OpenVINO reports each import to its maker, unless this module is absent.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def convert(folder: str, out: str) -> None:
    """Done once beforehand, and not timed."""
    import openvino
    import torch
    from safetensors.torch import load_file
    from torchvision.models import resnet18
    from transformers import AutoModel

    class Pooled(torch.nn.Module):
        """A transformer's one vector for an image."""

        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = getattr(model, "vision_model", model)

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.model(pixel_values=pixels).pooler_output

    if json.loads(Path(folder, "config.json").read_bytes()).get("architecture") == "resnet18":
        network = resnet18()
        network.load_state_dict(load_file(Path(folder, "model.safetensors")))
        network.fc = torch.nn.Identity()
    else:
        network = Pooled(AutoModel.from_pretrained(folder))
    example = torch.zeros(2, 3, SIDE, SIDE)
    openvino.save_model(openvino.convert_model(network.eval(), example_input=example, input=[-1, 3, SIDE, SIDE]), out)


def _direction(features: np.ndarray) -> list[float]:
    return (features / np.linalg.norm(features, axis=1, keepdims=True)).mean(axis=0).tolist()


def embed(model: str, folder: str, mean: str, std: str, out: str) -> list[float]:
    """Threads decode the next batch while this one runs."""
    import openvino

    centre, spread = (255 * np.array(json.loads(values), np.float32)[:, None, None] for values in (mean, std))

    def load(path: Path) -> np.ndarray:
        image = ImageOps.pad(Image.open(path).convert("RGB"), (SIDE, SIDE), Image.Resampling.BILINEAR, "white")
        return (np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1)) - centre) / spread

    network = openvino.compile_model(model, "CPU")
    paths = sorted(Path(folder).rglob("*.jpg"))
    features = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        coming = pool.map(load, paths[:BATCH])
        for start in range(BATCH, len(paths) + BATCH, BATCH):
            batch = np.stack(list(coming))
            coming = pool.map(load, paths[start : start + BATCH])
            features.append(network(batch)[0])
    np.save(out, np.concatenate(features))
    return _direction(np.concatenate(features))


def convert_text(folder: str, backend: str, out: str) -> None:
    """Done once beforehand, and not timed."""
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(folder, backend=backend).save(out)


def embed_texts(model: str, backend: str, names: str, out: str) -> list[float]:
    from sentence_transformers import SentenceTransformer

    features = SentenceTransformer(model, backend=backend).encode(json.loads(Path(names).read_bytes()), batch_size=128)
    np.save(out, features)
    return _direction(features)
