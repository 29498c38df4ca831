"""Finding a whole pretrained model, on the Hub or in a folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from polyprep.encode.model_files import (
    JOINT_TYPES,
    SENTENCE_FILES,
    SMALL_FILES,
    WEIGHT_FILES,
    missing_files,
    model_files,
    model_modalities,
    read_config,
)
from polyprep.encode.settings import RESNET, Precision
from polyprep.store.console import log
from polyprep.store.disk import file_sha256
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import fingerprint

ALIASES = {"resnet18": RESNET, "resnet-18": RESNET}
FAMILIES = {"image": "ResNet-18, CLIP, SigLIP or DINOv2", "text": "Sentence-BERT, CLIP or SigLIP"}
LONGEST_HUB_WAIT = 20 * 24 * 3600  # seconds


class Checkpoint(NamedTuple):
    """`revision` is the Hub's commit, or the hash of a folder's files."""

    name: str
    revision: str
    folder: Path
    precision: Precision = "float32"  # that it is run in

    @property
    def config(self) -> dict[str, Any]:
        return read_config(self.folder / "config.json")

    @property
    def is_resnet(self) -> bool:
        return self.config.get("architecture") == "resnet18"

    @property
    def joins_image_and_text(self) -> bool:
        return self.config.get("model_type") in JOINT_TYPES

    @property
    def is_local(self) -> bool:
        return self.name == str(self.folder)


def _refuse_other_layouts(name: str, folder: Path) -> None:
    """Name the layouts that look like models that polyprep reads, and are not."""
    config = read_config(folder / "config.json")
    model_type = config.get("model_type")
    if (folder / "open_clip_config.json").exists() and model_type not in JOINT_TYPES:
        cause = "is in OpenCLIP's layout; name a copy in that of transformers, such as patrickjohncyh/fashion-clip"
    elif model_type == "siglip2":
        cause = "is a NaFlex SigLIP 2; name one of a fixed size, such as google/siglip2-base-patch16-224"
    elif model_type is None and config.get("architecture", "resnet18") != "resnet18":
        cause = f"is timm's {config['architecture']}; of timm's models polyprep reads ResNet-18 alone, such as {RESNET}"
    else:
        return
    raise PolyprepError(f"{name}: {cause}")


def _from_folder(folder: Path, modality: str, revision: str | None) -> Checkpoint:
    _refuse_other_layouts(str(folder), folder)
    found = fingerprint([file_sha256(path) for path in model_files(folder)])
    if revision not in (None, found):
        raise PolyprepError(f"{folder}: its files have changed since it was trained with; put the original ones back")
    # A recorded revision is the very files that were trained with, whatever they lack.
    if revision is None and (missing := missing_files(folder, modality)):
        raise PolyprepError(
            f"{folder}: lacks {', '.join(missing)}; name the folder of a whole {FAMILIES[modality]} model, "
            "as `hf download NAME --local-dir FOLDER` makes it"
        )
    return Checkpoint(str(folder), found, folder)


def _lacking(name: str, snapshot: Path, modality: str) -> list[str]:
    """A snapshot's missing files, less the optional ones that the Hub is known not to have."""
    from huggingface_hub import try_to_load_from_cache

    return [
        file
        for file in missing_files(snapshot, modality)
        if file not in SENTENCE_FILES or try_to_load_from_cache(name, file, revision=snapshot.name) is None
    ]


def _cached_snapshot(name: str, revision: str | None) -> Path | None:
    """Other tools fill the same cache, each with only the files that it needs."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _download(name: str, revision: str | None, modality: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError

    # For a slow mirror, this may be set to years. It overrides any argument, and httpcore2 overflows at 25 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_HUB_WAIT)
    log.info("Downloading %s", name)
    snapshot = Path(snapshot_download(name, revision=revision, allow_patterns=SMALL_FILES))
    _refuse_other_layouts(name, snapshot)
    for weights in WEIGHT_FILES:
        if any(file.endswith((".safetensors", ".bin")) for file in missing_files(snapshot, modality)):
            snapshot_download(name, revision=snapshot.name, allow_patterns=weights)
    for file in set(SENTENCE_FILES).intersection(_lacking(name, snapshot, modality)):
        with suppress(EntryNotFoundError):  # the cache then records that there is none
            hf_hub_download(name, file, revision=snapshot.name)
    return snapshot


def _from_hub(name: str, modality: str, revision: str | None) -> Checkpoint:
    from huggingface_hub.errors import GatedRepoError

    snapshot, failure = None, None
    try:
        snapshot = _cached_snapshot(name, revision)
        if snapshot is None or _lacking(name, snapshot, modality):  # a whole copy needs no network
            snapshot = _download(name, revision, modality)
    except PolyprepError:
        raise
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise PolyprepError(
                f"{name}: is a gated model; accept its terms at https://huggingface.co/{name}, "
                "then run `hf auth login` or set HF_TOKEN"
            ) from None
        failure = type(error).__name__
    remedy = f"run `hf download {name}` on a machine with a network and copy its cache here"
    if snapshot is None:
        raise PolyprepError(
            f"{name}: not a folder, not in the Hugging Face cache, and not downloadable ({failure}). "
            f"Check the name, or {remedy}"
        )
    _refuse_other_layouts(name, snapshot)
    if lacking := _lacking(name, snapshot, modality):
        outcome = f"failed ({failure})" if failure else "did not supply that"
        raise PolyprepError(
            f"{name}: the Hugging Face cache lacks {', '.join(lacking)}, and downloading {outcome}. "
            f"If it is a {FAMILIES[modality]} model, {remedy}"
        )
    return Checkpoint(name, snapshot.name, snapshot)


def locate(name: str, modality: str, revision: str | None = None) -> Checkpoint:
    """The model of this Hub name or folder, whole enough to encode an 'image' or a 'text'."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        checkpoint = _from_folder(folder.resolve(), modality, revision)
    else:
        checkpoint = _from_hub(ALIASES.get(name.lower(), name), modality, revision)
    if modality not in model_modalities(checkpoint.folder):
        raise PolyprepError(f"{name}: not a {FAMILIES[modality]} {modality} model")
    return checkpoint
