"""The settings of encoders and devices."""

from typing import Literal

from pydantic import Field

from polyprep.store.settings import Settings, Workers

RESNET = "timm/resnet18.tv_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
Precision = Literal["float32", "bfloat16", "int8"]


def medium_of(modality: str) -> str:
    """'image' for all that come from a photo: 'colours', 'image', 'image2' and so on."""
    return "image" if modality == "colours" else modality.rstrip("0123456789")


class DeviceSettings(Settings):
    """Where torch runs."""

    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.",
    )


class EncoderSettings(Settings):
    """The pretrained model for each modality."""

    image_encoder: str = Field(
        RESNET, description="Hub name or folder of a ResNet-18, CLIP, SigLIP or DINOv2 model, or none."
    )
    more_image_encoders: tuple[str, ...] = Field(
        (), max_length=8, description="Further image models, whose features are used as well (repeatable)."
    )
    text_encoder: str = Field(
        MINILM, description="Hub name or folder of a Sentence-BERT, CLIP or SigLIP model, or none."
    )
    precision: Literal["auto", "float32", "bfloat16", "int8"] = Field(
        "auto", description="Of the encoders. auto is bfloat16 where that is faster; int8 is for ResNet-18 on a CPU."
    )


class EmbedSettings(Workers, DeviceSettings, EncoderSettings):
    """The settings of `embed`."""
