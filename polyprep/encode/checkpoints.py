"""Finding a pretrained model's files, on the Hub or in a folder."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from polyprep.encode.settings import RESNET
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import fingerprint

ALIASES = {"resnet18": RESNET, "resnet-18": RESNET}
SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference. Transformers reads the second kind with torch's weights-only loader.
WEIGHT_FILES = [["model*.safetensors", "*_Dense/model.safetensors"], ["pytorch_model*.bin", "*_Dense/*.bin"]]


class Checkpoint(NamedTuple):
    """`revision` is the Hub's commit, or the hash of a folder's files."""

    name: str
    revision: str
    folder: Path

    @property
    def config(self) -> dict[str, Any]:
        file = self.folder / "config.json"
        return json.loads(file.read_bytes()) if file.is_file() else {}

    @property
    def is_resnet(self) -> bool:
        return self.config.get("architecture") == "resnet18"

    @property
    def joins_image_and_text(self) -> bool:
        return self.config.get("model_type") in ("clip", "siglip")

    @property
    def is_local(self) -> bool:
        return self.name == str(self.folder)


def model_files(folder: Path) -> list[Path]:
    patterns = [*(f"**/{pattern}" for pattern in SMALL_FILES), *WEIGHT_FILES[0], *WEIGHT_FILES[1]]
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    return sorted(file for file in found if not str(file.relative_to(folder)).startswith("."))


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(patterns[0])) for patterns in WEIGHT_FILES)


def _from_folder(folder: Path) -> Checkpoint:
    if not _has_weights(folder):
        raise PolyprepError(f"{folder}: holds no model.safetensors; name the folder of a downloaded model")
    hashes = []
    for path in model_files(folder):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return Checkpoint(str(folder), fingerprint(hashes), folder)


def _from_hub(name: str, revision: str | None) -> Checkpoint:
    from huggingface_hub import snapshot_download

    cause = "it has no weights that polyprep reads"
    for offline in (True, False):  # the cache first, so that a finished download needs no network
        if not offline:
            log.info("Downloading %s", name)
        for weights in WEIGHT_FILES:
            patterns = SMALL_FILES + weights
            try:
                folder = Path(
                    snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=offline)
                )
            except Exception as error:  # the Hub's client and its HTTP library share no base class
                if offline:
                    continue
                cause = type(error).__name__
                break
            if _has_weights(folder):
                return Checkpoint(name, folder.name, folder)
    raise PolyprepError(
        f"{name}: not a folder, not in the Hugging Face cache, and not downloadable ({cause}). Check the name, or run "
        f"`hf download {name}` on a machine with a network and copy its cache here"
    )


def locate(name: str, revision: str | None = None) -> Checkpoint:
    """The model of this Hub name or folder. There is no fallback to random weights."""
    if Path(name).expanduser().is_dir():
        return _from_folder(Path(name).expanduser().resolve())
    return _from_hub(ALIASES.get(name.lower(), name), revision)
