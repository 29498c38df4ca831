"""The files that make a pretrained model whole. Loaders make up for a missing one in silence, with other results."""

import json
from pathlib import Path
from typing import Any

from polyprep.store.errors import PolyprepError

SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference. Transformers reads the second kind with torch's weights-only loader.
WEIGHT_FILES = [["model*.safetensors", "*_Dense/model.safetensors"], ["pytorch_model*.bin", "*_Dense/*.bin"]]
VOCABULARIES = [["tokenizer.json"], ["vocab.txt"], ["vocab.json", "merges.txt"], ["*.model"]]
SENTENCE_FILES = ["modules.json", "sentence_bert_config.json"]  # pooling and length; not every model has them
JOINT_TYPES = ("clip", "siglip")


def read_config(file: Path) -> Any:
    """A model's JSON file, or an empty dict if there is none."""
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise PolyprepError(f"{file}: not valid JSON ({error}); download the model again") from None


def image_processing(folder: Path) -> dict[str, Any]:
    """The image processor's settings. Transformers 5 saves them within those of the whole processor."""
    nested = read_config(folder / "processor_config.json").get("image_processor")
    return nested or read_config(folder / "preprocessor_config.json")


def model_files(folder: Path) -> list[Path]:
    patterns = [*(f"**/{pattern}" for pattern in SMALL_FILES), *WEIGHT_FILES[0], *WEIGHT_FILES[1]]
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    return sorted(file for file in found if not str(file.relative_to(folder)).startswith("."))


def _has(folder: Path, pattern: str) -> bool:
    return any(file.is_file() for file in folder.glob(pattern))


def _missing_weights(folder: Path) -> list[str]:
    for single_file in ("model.safetensors", "pytorch_model.bin"):
        if _has(folder, single_file):
            return []
        if index := read_config(folder / f"{single_file}.index.json"):
            return sorted({shard for shard in index["weight_map"].values() if not _has(folder, shard)})
    return ["model.safetensors"]


def _missing_tokenizer(folder: Path) -> list[str]:
    has_vocabulary = any(all(_has(folder, name) for name in names) for names in VOCABULARIES)
    missing = [] if _has(folder, "tokenizer_config.json") else ["tokenizer_config.json"]
    return missing if has_vocabulary else [*missing, "tokenizer.json"]


def _missing_sentence_files(folder: Path) -> list[str]:
    missing = [name for name in SENTENCE_FILES if not _has(folder, name)]
    for module in read_config(folder / "modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind in ("Pooling", "Dense") and not _has(folder / module["path"], "config.json"):
            missing.append(f"{module['path']}/config.json")
        if kind == "Dense":
            missing += [f"{module['path']}/{name}" for name in _missing_weights(folder / module["path"])]
    return missing


def model_modalities(folder: Path) -> set[str]:
    """What the model encodes, going by its configuration."""
    config = read_config(folder / "config.json")
    if config.get("model_type") in JOINT_TYPES:
        return {"image", "text"}
    return {"text"} if "vocab_size" in config else {"image"}


def missing_files(folder: Path, modality: str) -> list[str]:
    """The files that the folder lacks for encoding an 'image' or a 'text'."""
    if not (config := read_config(folder / "config.json")):
        return ["config.json"]
    missing = _missing_weights(folder)
    if modality not in model_modalities(folder) or "model_type" not in config:
        return missing  # a ResNet needs no more, and a model of the wrong kind is refused as such
    if modality == "image":
        return missing if image_processing(folder) else [*missing, "preprocessor_config.json"]
    missing += _missing_tokenizer(folder)
    return missing if config["model_type"] in JOINT_TYPES else missing + _missing_sentence_files(folder)
