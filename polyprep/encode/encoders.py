"""Pretrained encoders behind two small interfaces: images to vectors, and texts to vectors."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from polyprep.encode import resnet
from polyprep.encode.bfloat16 import in_bfloat16
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.colours import COLOURS, ColourEncoder
from polyprep.encode.devices import has_bfloat16
from polyprep.encode.linear import with_fast_linear
from polyprep.encode.model_files import image_processing
from polyprep.encode.photo_pixels import Square
from polyprep.encode.vit_weights import UnknownLayout, load_vision_transformer
from polyprep.images.normalization import Transform
from polyprep.store.errors import PolyprepError

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CPU_BATCH, CPU_TRANSFORMER_BATCH, GPU_BATCH = 8, 4, 256  # on a CPU, small batches stay in the cache
MODELS_KEPT = 9  # as many as a run may use at once
_loading = threading.RLock()  # threads share one copy of a model


def load_resnet(checkpoint: Checkpoint) -> nn.Module:
    """Torchvision's ResNet-18 up to its pooled features, to be trained."""
    from safetensors.torch import load_file
    from torchvision.models import resnet18

    with torch.device("meta"):
        network = resnet18()
    with _loading_errors(checkpoint):
        network.load_state_dict(load_file(checkpoint.folder / "model.safetensors"), assign=True)
    network.fc = nn.Identity()
    return network


def _hide_loading_bars() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()


@contextmanager
def _loading_errors(checkpoint: Checkpoint) -> Iterator[None]:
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


def _load_whole(model_class: Any, checkpoint: Checkpoint, unused: tuple[str, ...] = ()) -> Any:
    """Transformers fills in missing weights at random. Only those whose names start with `unused` may be."""
    _hide_loading_bars()
    model, report = model_class.from_pretrained(
        checkpoint.folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    if missing := [name for name in report["missing_keys"] if not name.startswith(unused)]:
        raise PolyprepError(f"{checkpoint.name}: lacks the weights for {min(missing)}; download it again")
    return model


def _in_precision(model: nn.Module, checkpoint: Checkpoint, device: torch.device) -> Any:
    return in_bfloat16(model, device) if checkpoint.precision == "bfloat16" else with_fast_linear(model)


def _autocast(checkpoint: Checkpoint, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, checkpoint.precision == "bfloat16" and has_bfloat16(device))


@lru_cache(maxsize=MODELS_KEPT)
def _load_transformer(checkpoint: Checkpoint, device: torch.device) -> Any:
    from transformers import AutoModel

    return _in_precision(_load_whole(AutoModel, checkpoint).to(device).eval(), checkpoint, device)


class Preprocessor:
    """From a decoded image to a network's input: the dataset's transform, a white square, then the constants."""

    def __init__(self, checkpoint: Checkpoint, transform: Transform | None) -> None:
        self.transform = transform
        if checkpoint.is_resnet:
            self.side, (mean, std) = resnet.SIDE, IMAGENET
            if transform and transform.mode == "standardize":  # in place of ImageNet's, so never twice
                mean, std = transform.reference.mean, transform.reference.std
        else:
            with _loading_errors(checkpoint):
                config = image_processing(checkpoint.folder)
                size = config.get("crop_size") or config["size"]
                self.side = size if isinstance(size, int) else max(filter(None, size.values()))
                mean, std = config["image_mean"], config["image_std"]
        self.mean = list(mean)
        self.std = list(std)
        self.as_square = Square(self.side, transform)

    @property
    def identity(self) -> list[Any]:
        return [self.side, self.mean, self.std, self.transform and self.transform.identity]

    def normalize(self, pixels: Tensor) -> Tensor:
        """Bytes of shape (n, side, side, 3) to floats of shape (n, 3, side, side), stored channels-last."""
        mean, std = (255 * torch.tensor([self.mean, self.std], device=pixels.device)).repeat(1, self.side)
        rows = pixels.flatten(2).float()  # long rows broadcast several times faster than triples
        return rows.sub_(mean).div_(std).view(pixels.shape).permute(0, 3, 1, 2)


class ImageEncoder:
    """From images, or their prepared pixels (images, side, side, 3), to float32 features (images, size)."""

    def __init__(
        self, network: Callable[[Tensor], Tensor], prepare: Square, device: torch.device, cpu_batch: int = CPU_BATCH
    ) -> None:
        """The `network` takes the pixels as bytes."""
        self.network, self.prepare, self.device = network, prepare, device
        self.batch_size = cpu_batch if device.type == "cpu" else GPU_BATCH

    @classmethod
    def of_backbone(cls, backbone: nn.Module, preprocessor: Preprocessor, device: torch.device) -> "ImageEncoder":
        return cls(lambda pixels: backbone.eval()(preprocessor.normalize(pixels)), preprocessor.as_square, device)

    @torch.inference_mode()
    def encode_prepared(self, pixels: np.ndarray) -> np.ndarray:
        batches = torch.from_numpy(pixels).split(self.batch_size)
        return torch.cat([self.network(batch.to(self.device)) for batch in batches]).flatten(1).float().cpu().numpy()

    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        return self.encode_prepared(np.stack(list(map(self.prepare, images))))


@lru_cache(maxsize=2)
def _resnet(
    checkpoint: Checkpoint, mean: tuple[float, ...], std: tuple[float, ...], device: torch.device
) -> resnet.ResNet:
    from safetensors.torch import load_file

    dtype = {"float32": torch.float32, "bfloat16": torch.bfloat16, "int8": torch.uint8}[checkpoint.precision]
    weights = {name: tensor.float() for name, tensor in load_file(checkpoint.folder / "model.safetensors").items()}
    return resnet.ResNet(weights, mean, std, dtype, device)


def _through_transformers(checkpoint: Checkpoint, device: torch.device) -> Callable[[Tensor], Tensor]:
    model = _load_transformer(checkpoint, device)
    forward = model.get_image_features if checkpoint.joins_image_and_text else model

    def encode(normalized: Tensor) -> Tensor:
        with _autocast(checkpoint, device):
            return forward(pixel_values=normalized).pooler_output.flatten(1)

    return encode


@lru_cache(maxsize=MODELS_KEPT)
def _vision_transformer(checkpoint: Checkpoint, side: int, device: torch.device) -> Callable[[Tensor], Tensor]:
    try:
        return load_vision_transformer(checkpoint, side, device)
    except UnknownLayout:
        encode = _through_transformers(checkpoint, device)
    with torch.inference_mode():  # some families give no single vector for an image
        encode(torch.zeros(1, 3, side, side, device=device))
    return encode


def preprocessing_identity(checkpoint: Checkpoint, transform: Transform | None) -> object:
    """All that is done to an image before the encoder sees it. It keys the cache."""
    if checkpoint == COLOURS:
        return transform and transform.identity
    return Preprocessor(checkpoint, transform).identity


def image_encoder(
    checkpoint: Checkpoint, transform: Transform | None, device: torch.device
) -> ImageEncoder | ColourEncoder:
    if checkpoint == COLOURS:
        return ColourEncoder(transform)
    preprocessor = Preprocessor(checkpoint, transform)
    with _loading, _loading_errors(checkpoint):
        if checkpoint.is_resnet:
            network = _resnet(checkpoint, tuple(preprocessor.mean), tuple(preprocessor.std), device)
            return ImageEncoder(network, preprocessor.as_square, device)
        encode = _vision_transformer(checkpoint, preprocessor.side, device)
    return ImageEncoder(
        lambda pixels: encode(preprocessor.normalize(pixels)), preprocessor.as_square, device, CPU_TRANSFORMER_BATCH
    )


TextEncoder = Callable[[Sequence[str]], np.ndarray]


def _clip_text(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    from transformers import AutoTokenizer

    model = _load_transformer(checkpoint, device)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    # SigLIP pools its last position, so it needs the padding that it was trained with.
    padding = "max_length" if checkpoint.config["model_type"] == "siglip" else "longest"
    length = model.config.text_config.max_position_embeddings

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        # All these models were trained on lower case, but SigLIP 2's tokenizer does not see to that.
        lowered = [text.lower() for text in texts]
        tokens = tokenizer(lowered, padding=padding, truncation=True, max_length=length, return_tensors="pt")
        batches = tokens["input_ids"].to(device).split(64)
        with _autocast(checkpoint, device):
            vectors = [model.get_text_features(input_ids=ids).pooler_output for ids in batches]
        return torch.cat(vectors).float().cpu().numpy()

    return encode


@lru_cache(maxsize=2)
def _text_encoder(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    if checkpoint.joins_image_and_text:
        return _clip_text(checkpoint, device)
    from sentence_transformers import SentenceTransformer

    _hide_loading_bars()
    model = SentenceTransformer(str(checkpoint.folder), device=str(device))
    # That does not say which weights it made up. It pools by itself, so it needs no pooler.
    _load_whole(type(model.transformers_model), checkpoint, unused=("pooler.",))
    _in_precision(model, checkpoint, device)

    def encode(texts: Sequence[str]) -> np.ndarray:
        with _autocast(checkpoint, device):
            return model.encode(list(texts), batch_size=128, show_progress_bar=False).astype(np.float32)

    return encode


def text_encoder(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    with _loading, _loading_errors(checkpoint):
        return _text_encoder(checkpoint, device)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
