"""Pretrained models as functions from images to vectors."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from polyprep.encode import resnet
from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.colours import COLOURS, ColourEncoder
from polyprep.encode.loading import LOADING_LOCK, MODELS_KEPT, autocast, load_transformer, loading_errors
from polyprep.encode.model_files import image_processing
from polyprep.encode.photo_pixels import Square
from polyprep.encode.vit_weights import UnknownLayout, load_vision_transformer
from polyprep.images.normalization import Transform

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CPU_BATCH, CPU_TRANSFORMER_BATCH, GPU_BATCH = 8, 4, 256  # on a CPU, small batches stay in the cache


def load_resnet(checkpoint: Checkpoint) -> nn.Module:
    """Torchvision's ResNet-18 up to its pooled features, to be trained."""
    from safetensors.torch import load_file
    from torchvision.models import resnet18

    with torch.device("meta"):
        network = resnet18()
    with loading_errors(checkpoint):
        network.load_state_dict(load_file(checkpoint.folder / "model.safetensors"), assign=True)
    network.fc = nn.Identity()
    return network


class Preprocessor:
    """From a decoded image to a network's input: the dataset's transform, a white square, then the constants."""

    def __init__(self, checkpoint: Checkpoint, transform: Transform | None) -> None:
        self.transform = transform
        if checkpoint.is_resnet:
            self.side, (mean, std) = resnet.SIDE, IMAGENET
            if transform and transform.mode == "standardize":  # in place of ImageNet's, so never twice
                mean, std = transform.reference.mean, transform.reference.std
        else:
            with loading_errors(checkpoint):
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
    """For what `load_vision_transformer` does not know, such as weights in several files or DINOv2's giant model."""
    model = load_transformer(checkpoint, device)
    forward = model.get_image_features if checkpoint.joins_image_and_text else model

    def encode(normalized: Tensor) -> Tensor:
        with autocast(checkpoint, device):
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
    with LOADING_LOCK, loading_errors(checkpoint):
        if checkpoint.is_resnet:
            network = _resnet(checkpoint, tuple(preprocessor.mean), tuple(preprocessor.std), device)
            return ImageEncoder(network, preprocessor.as_square, device)
        encode = _vision_transformer(checkpoint, preprocessor.side, device)
    return ImageEncoder(
        lambda pixels: encode(preprocessor.normalize(pixels)), preprocessor.as_square, device, CPU_TRANSFORMER_BATCH
    )
