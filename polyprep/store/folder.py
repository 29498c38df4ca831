"""Reading a folder that polyprep made. Its manifest lists each step and the hash of each file."""

import hashlib
import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError

from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.settings import PathLike, read_yaml

FORMAT_VERSION = 1
MANIFEST = "data_manifest.yaml"
WORK = ".polyprep"  # the ownership marker, and the home of the lock, staged work and caches


def _inside_folder(name: str) -> str:
    # Commits delete what the old manifest lists, so a damaged one must not reach beyond its folder.
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if not parts or parts[0] == "/" or ".." in parts or ":" in name:
        raise ValueError("not a path inside the folder")
    return name


Name = Annotated[str, AfterValidator(_inside_folder)]


class FileRecord(BaseModel):
    bytes: int
    sha256: str


class Step(BaseModel):
    fingerprint: str
    settings: dict[str, Any]
    needs: dict[str, str | None]  # the fingerprints of the steps it was built on; None for one that was absent
    inputs: dict[str, str]
    summary: dict[str, Any]
    outputs: list[Name]
    files: dict[Name, FileRecord]
    listing: Name | None  # a sha256sum file, for outputs too many for the manifest


class Manifest(BaseModel):
    made_by: str = "polyprep"
    format_version: int = FORMAT_VERSION
    kind: str
    steps: dict[str, Step]

    def text(self) -> str:
        return yaml.dump(self.model_dump(), Dumper=yaml.CSafeDumper, sort_keys=False)


class StoredFile(NamedTuple):
    """A file and the hash it must have. It can be sent to a worker."""

    path: Path
    sha256: str

    def read(self) -> bytes:
        remedy = "run the command that made it again"
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            raise PolyprepError(f"{self.path}: missing; {remedy}") from None
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise PolyprepError(f"{self.path}: damaged, its hash differs from the manifest's; delete it and {remedy}")
        return data


def read_manifest(path: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none of polyprep's."""
    file = path / MANIFEST
    if not file.is_file():
        return None
    values = read_yaml(file)
    if values.get("made_by") != "polyprep":
        if (path / WORK).is_dir():
            raise PolyprepError(f"{file}: damaged; delete the folder and make it again")
        return None
    version = values.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise PolyprepError(
            f"{file}: format version {version} is newer than this polyprep reads ({FORMAT_VERSION}); upgrade polyprep"
        )
    try:
        return Manifest.model_validate(values)
    except ValidationError as error:
        raise PolyprepError(f"{file}: damaged ({first_problem(error)}); delete the folder and make it again") from None


def kind_of(path: PathLike) -> str | None:
    """What polyprep made here ('dataset', 'run', ...), finished or not. None for any other path."""
    if manifest := read_manifest(Path(path)):
        return manifest.kind
    marker = Path(path, WORK, "kind")
    return marker.read_text() if marker.is_file() else None


class Folder:
    """A finished folder. Every read is checked against the manifest."""

    def __init__(self, path: PathLike, kind: str | None = None) -> None:
        self.path = Path(os.path.abspath(path))
        manifest = read_manifest(self.path)
        if manifest is None:
            if (self.path / WORK).is_dir():
                raise PolyprepError(f"{path}: unfinished; run the command that was making it again, and it resumes")
            found = f"it has no {MANIFEST} of polyprep's" if self.path.exists() else "it does not exist"
            raise PolyprepError(f"{path}: not a polyprep {kind or 'folder'}: {found}")
        if kind and manifest.kind != kind:
            raise PolyprepError(f"{path}: expected a polyprep {kind}, found a polyprep {manifest.kind}")
        self.kind = manifest.kind
        self.steps = manifest.steps

    def fingerprints(self, *names: str) -> dict[str, str | None]:
        return {name: self.steps[name].fingerprint if name in self.steps else None for name in names}

    def root_of(self, step: str) -> Path:
        return self.path

    def files(self, output: str) -> list[StoredFile]:
        """The file called `output`, or those in the folder of that name, in the order of writing."""
        return [
            StoredFile(self.root_of(step_name) / name, record.sha256)
            for step_name, step in self.steps.items()
            for name, record in step.files.items()
            if name == output or name.startswith(f"{output}/")
        ]

    def read(self, name: str) -> bytes:
        files = self.files(name)
        if not files:
            raise PolyprepError(f"{self.path}: its manifest lists no {name}")
        return files[0].read()

    def listed(self, step: str) -> dict[str, str]:
        """The hashes in a step's listing, by path within the folder."""
        listing = self.steps[step].listing
        if listing is None:
            return {}
        prefix = listing[: listing.rfind("/") + 1]
        return {prefix + line[66:]: line[:64] for line in self.read(listing).decode().splitlines()}
