"""Reading a folder that polyprep made. Its manifest lists each step and the hash of each file."""

import hashlib
import os
import time
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError

from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.settings import PathLike, parse_yaml

MANIFEST = "data_manifest.yaml"
WORK = ".polyprep"  # the ownership marker, and the home of the lock, staged work and caches
STAGED = f"{WORK}/staged"
JOURNAL = f"{WORK}/commit.json"  # there only during a commit, or after one that was cut short
REPORT = "report.html"
COMMIT_WAIT_SECONDS = 3


def current_format(kind: object) -> int:
    """Each kind of folder has a format version of its own."""
    return {"dataset": 2, "run": 2}.get(str(kind), 1)


def _inside_folder(name: str) -> str:
    # Commits delete what the old manifest lists, so a damaged one must not reach beyond its folder.
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if not parts or parts[0] == "/" or ".." in parts or ":" in name:
        raise ValueError("not a path inside the folder")
    return name


Name = Annotated[str, AfterValidator(_inside_folder)]


class FileRecord(BaseModel):
    """A file as it was written."""

    bytes: int
    sha256: str


class Edition(NamedTuple):
    """One commit of a folder. Each commit puts a new manifest file in place, even if the text is the same."""

    folder: Path
    manifest_identity: tuple[int, int] | None

    @classmethod
    def of(cls, folder: Path) -> "Edition":
        try:
            status = os.stat(folder / MANIFEST)
        except OSError:
            return cls(folder, None)
        return cls(folder, (status.st_ino, status.st_mtime_ns))

    def require_current(self) -> None:
        if Edition.of(self.folder) != self:
            raise PolyprepError(f"{self.folder}: changed since it was opened; open it, or run the command, again")


class StoredFile(NamedTuple):
    """A file, or `size` bytes of one from `offset` on, and the hash they must have. It can be sent to a worker."""

    path: Path
    sha256: str
    edition: Edition | None = None
    offset: int = 0
    size: int = -1

    def read(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                data = file.read(self.size)
        except FileNotFoundError:
            data = None
        if data is not None and hashlib.sha256(data).hexdigest() == self.sha256:
            return data
        if self.edition:
            self.edition.require_current()
        cause = "missing;" if data is None else "damaged, its hash differs from the manifest's; delete it and"
        raise PolyprepError(f"{self.path}: {cause} run the command that made it again")


class Step(BaseModel):
    """What one step was given, and what it made."""

    fingerprint: str
    version: str = "1"  # of its code and built-in data
    settings: dict[str, Any]
    needs: dict[str, str | None]  # the fingerprints of the steps it was built on; None for one that was absent
    inputs: dict[str, str]
    summary: dict[str, Any]
    outputs: list[Name]
    files: dict[Name, FileRecord]
    listing: Name | None  # a sha256sum file, for outputs too many for the manifest

    def listed(self, root: Path, edition: Edition | None = None) -> dict[str, str]:
        """The hashes in the listing, by path within the folder."""
        if self.listing is None:
            return {}
        text = StoredFile(root / self.listing, self.files[self.listing].sha256, edition).read().decode()
        prefix = self.listing[: self.listing.rfind("/") + 1]
        lines = (line.split("  ", 1) for line in text.splitlines())
        return {prefix + name: sha256 for sha256, name in lines}


class Manifest(BaseModel):
    """The content of `data_manifest.yaml`."""

    made_by: str = "polyprep"
    format_version: int
    kind: str
    steps: dict[str, Step]

    def text(self) -> str:
        return yaml.dump(self.model_dump(), Dumper=yaml.CSafeDumper, sort_keys=False)


def read_manifest(path: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none of polyprep's."""
    file = path / MANIFEST
    try:
        values = parse_yaml(file.read_bytes(), file)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    if values.get("made_by") != "polyprep":
        if (path / WORK).is_dir():
            raise PolyprepError(f"{file}: damaged; delete the folder and make it again")
        return None
    version = values.get("format_version")
    newest = current_format(values.get("kind"))
    if isinstance(version, int) and version > newest:
        raise PolyprepError(
            f"{file}: format version {version} is newer than this polyprep reads ({newest}); upgrade polyprep"
        )
    try:
        return Manifest.model_validate(values)
    except ValidationError as error:
        raise PolyprepError(f"{file}: damaged ({first_problem(error)}); delete the folder and make it again") from None


def _read_settled_manifest(path: Path) -> tuple[Manifest | None, Edition]:
    """The manifest and its edition. A commit takes the manifest away for a moment, and this waits for the new one."""
    deadline = time.monotonic() + COMMIT_WAIT_SECONDS
    while True:
        edition = Edition.of(path)
        manifest = read_manifest(path)
        is_committing = manifest is None and (path / JOURNAL).exists()
        if Edition.of(path) == edition and (not is_committing or time.monotonic() > deadline):
            return manifest, edition
        time.sleep(0.002)


def kind_of(path: PathLike) -> str | None:
    """What polyprep made here ('dataset', 'run', ...), finished or not. None for any other path."""
    if manifest := read_manifest(Path(path)):
        return manifest.kind
    marker = Path(path, WORK, "kind")
    return (marker.read_text() or None) if marker.is_file() else None


class Folder:
    """A finished folder. Every read is checked against the manifest."""

    def __init__(self, path: PathLike, kind: str | None = None) -> None:
        self.path = Path(os.path.abspath(path))
        manifest, edition = _read_settled_manifest(self.path)
        if manifest is None:
            if (self.path / WORK).is_dir():
                raise PolyprepError(f"{path}: unfinished; run the command that was making it again, and it resumes")
            found = f"it has no {MANIFEST} of polyprep's" if self.path.exists() else "it does not exist"
            raise PolyprepError(f"{path}: not a polyprep {kind or 'folder'}: {found}")
        if kind and manifest.kind != kind:
            raise PolyprepError(f"{path}: expected a polyprep {kind}, found a polyprep {manifest.kind}")
        self.kind = manifest.kind
        self.format_version = manifest.format_version
        self.steps = manifest.steps
        self.edition: Edition | None = edition

    @property
    def needs_upgrade(self) -> bool:
        """Other kinds of folder are read as they are."""
        return self.kind == "dataset" and self.format_version < current_format(self.kind)

    def require_unchanged(self) -> None:
        """Raise if a commit has come since the folder was opened."""
        if self.edition:
            self.edition.require_current()

    def fingerprints(self, *names: str) -> dict[str, str | None]:
        return {name: self.steps[name].fingerprint if name in self.steps else None for name in names}

    def is_stale(self, name: str) -> bool:
        """Whether a step was built on another version of those that it needs."""
        needs = self.steps[name].needs
        return needs != self.fingerprints(*needs)

    def root_of(self, step: str) -> Path:
        return self.path

    def files(self, output: str) -> list[StoredFile]:
        """The file called `output`, or those in the folder of that name, in the order of writing."""
        return [
            StoredFile(self.root_of(step_name) / name, record.sha256, self.edition)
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
        return self.steps[step].listed(self.root_of(step), self.edition)

    def hashes(self, step: str) -> dict[str, str]:
        """The hashes of all a step's files."""
        return {name: record.sha256 for name, record in self.steps[step].files.items()} | self.listed(step)

    def note(self, name: str) -> bytes | None:
        """A fact about this machine, such as a path. It stays out of the manifest, and may be lost in a copy."""
        file = self.path / WORK / name
        return (file.read_bytes() or None) if file.is_file() else None
