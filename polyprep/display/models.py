"""A display-type classifier: a linear map from image features, fitted or made from text prompts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from polyprep.display import sift
from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device
from polyprep.encode.features import unit_length
from polyprep.encode.image_encoders import image_encoder
from polyprep.encode.photos import PhotoEncoder
from polyprep.encode.text_encoders import text_encoder
from polyprep.store.errors import PolyprepError, SettingsError

MODEL_VERSION = 1
GARMENTS = ("top", "dress", "jacket", "pair of trousers")
PROMPTS = {
    "person": (
        "a {} worn by a person",
        "a {} worn by a fashion model",
        "a photo of a woman wearing a {}",
        "a person wearing a {}",
        "a {} on a model",
    ),
    "mannequin": (
        "a {} on a mannequin",
        "a {} on a dress form",
        "a photo of a mannequin wearing a {}",
        "a mannequin wearing a {}",
        "a {} displayed on a headless mannequin",
    ),
    "flat": (
        "a {} laid flat",
        "a {} on a hanger",
        "a flat lay photo of a {}",
        "a {} lying flat on a surface",
        "a {} on a plain background",
    ),
}
COSINE_SCALE = 100  # about the temperature of CLIP and SigLIP


@dataclass(frozen=True)
class Classifier:
    """`checkpoint` gives the features, or else the visual `words` of the paper's do."""

    types: list[str]
    weights: np.ndarray
    bias: np.ndarray
    checkpoint: Checkpoint | None
    words: np.ndarray

    @classmethod
    def zero_shot(cls, encoder: str, device: str) -> Self:
        checkpoint = locate(encoder, "image")
        if not checkpoint.joins_image_and_text:
            raise SettingsError(f"{encoder}: zero-shot classification needs a CLIP or SigLIP model")
        locate(encoder, "text")  # it needs its tokenizer too
        prompts = [
            prompt.format(garment) for wordings in PROMPTS.values() for prompt in wordings for garment in GARMENTS
        ]
        cache = FeatureCache.of(None, "text", checkpoint)
        if not cache.keys().issuperset(prompts):
            cache.add(prompts, text_encoder(checkpoint, choose_device(device))(prompts))
        vectors = unit_length(cache.matrix(prompts)[1:])
        weights = COSINE_SCALE * unit_length(vectors.reshape(len(PROMPTS), -1, vectors.shape[1]).mean(axis=1))
        # Centred, so that a score above 0 speaks for a type, as an SVM's does.
        return cls(list(PROMPTS), weights - weights.mean(axis=0), np.zeros(len(PROMPTS)), checkpoint, np.zeros(0))

    @classmethod
    def load(cls, path: Path) -> Self:
        about, arrays = _read_model_file(path)
        name, revision = about["encoder"] or (None, None)
        checkpoint = locate(name, "image", revision) if name else None
        return cls(about["types"], arrays["weights"], arrays["bias"], checkpoint, arrays["words"])

    def to_bytes(self) -> bytes:
        about = {"version": MODEL_VERSION, "types": self.types, "encoder": self.checkpoint and self.checkpoint[:2]}
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in ("weights", "bias", "words")}
        return save(arrays, {"polyprep": json.dumps(about)})

    def photo_encoder(self, device: str) -> PhotoEncoder:
        if self.checkpoint:
            return image_encoder(self.checkpoint, None, choose_device(device))
        return lambda images: [sift.bag_of_words(sift.dense_sift(image), self.words) for image in images]

    def scores(self, features: np.ndarray) -> np.ndarray:
        return unit_length(features) @ self.weights.T + self.bias


def _read_model_file(path: Path) -> tuple[dict, dict[str, np.ndarray]]:
    try:
        with safe_open(path, "np") as file:
            about = json.loads((file.metadata() or {})["polyprep"])
            arrays = {name: file.get_tensor(name) for name in ("weights", "bias", "words")}
    except (OSError, SafetensorError, KeyError):
        raise PolyprepError(f"{path}: not a classifier made by `polyprep display fit`") from None
    if about["version"] > MODEL_VERSION:
        raise PolyprepError(f"{path}: made by a newer polyprep; upgrade polyprep")
    return about, arrays
