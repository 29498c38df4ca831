"""Checking a folder against its manifest, or a raw download against the known dumps."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from polyprep.curate.rules import NegativeRules, conversion_faults, filter_faults
from polyprep.dataset.migration import open_folder
from polyprep.dataset.reading import Dataset
from polyprep.exports.steps import INSIDE_DATASET
from polyprep.sources.dumps import read_dump
from polyprep.sources.labels import LabelFiles
from polyprep.sources.layouts import match_images
from polyprep.store.console import log
from polyprep.store.disk import file_sha256
from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.files import FileTree
from polyprep.store.folder import Folder, kind_of
from polyprep.store.keywords import public
from polyprep.store.ownership import SYSTEM_FILES
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import PathLike, Workers, read_yaml
from polyprep.store.vectors import SUFFIX
from polyprep.workflows.settings import VerifySettings

FILES_PER_TASK = 64


@dataclass(frozen=True)
class Verdict:
    """`faults` names each damage, and is empty for a sound folder."""

    files: int
    faults: list[str]


class KnownFile(BaseModel):
    """What is known of one file of a published dump."""

    optional: bool = False
    sha256: str | None = None
    git_blob: str | None = None
    outfits: int | None = None


class KnownDump(BaseModel):
    """The files of a published dump, by name."""

    files: dict[str, KnownFile]


class KnownDumps(BaseModel):
    """The content of the project's list of known dumps."""

    dumps: dict[str, KnownDump]


def _hash_faults(files: list[tuple[str, str]]) -> list[str]:
    faults = []
    for path, sha256 in files:
        try:
            if file_sha256(path) != sha256:
                faults.append(f"{path}: damaged, its hash differs; delete it and run the command that made it")
        except OSError as error:
            faults.append(f"{path}: {error.strerror}; run the command that made it again")
    return faults


def _strays(folder: Folder, known: dict[str, str]) -> Iterator[str]:
    for output in (output for step in folder.steps.values() for output in step.outputs):
        for parent, _, names in os.walk(folder.path / output):
            for name in names:
                if f"{parent}/{name}" not in known and name not in SYSTEM_FILES and not name.startswith("."):
                    yield f"{parent}/{name}: not in the manifest, yet other tools would read it; move it away"


def _table_faults(dataset: Dataset) -> list[str]:
    faults = list(conversion_faults(dataset))
    if not faults and "filter" in dataset.folder.steps:
        faults += filter_faults(dataset)
    if not faults and dataset.negative_sets:
        rules = NegativeRules(dataset)
        faults += [fault for name in dataset.negative_sets for fault in rules.faults(name)]
    return [f"{dataset.path}/{fault}" for fault in faults]


def _verify_folder(folder: Folder) -> Verdict:
    hashes = {name: record.sha256 for step in folder.steps.values() for name, record in step.files.items()}
    for name, step in folder.steps.items():
        if step.listing and not _hash_faults([(f"{folder.path}/{step.listing}", hashes[step.listing])]):
            hashes |= folder.listed(name)
    known = {f"{folder.path}/{name}": sha256 for name, sha256 in hashes.items()}
    for chunk in folder.path.glob(f"features/*/[!.]*{SUFFIX}"):  # the feature cache names each file by its hash
        known[str(chunk)] = chunk.stem
    pairs = list(known.items())
    tasks = in_tasks(pairs, FILES_PER_TASK)
    faults = [fault for found in parallel_map(_hash_faults, tasks, Workers(), "Checking hashes") for fault in found]
    faults += _strays(folder, known)
    if faults:
        folder.require_unchanged()  # what a commit replaced meanwhile is not damaged
    if folder.kind == "dataset":
        stale = filter(folder.is_stale, folder.steps)
        faults += [f"{folder.path}: the {name} step was built on another version of its inputs" for name in stale]
        faults = faults or _table_faults(Dataset(folder))
    return Verdict(len(known), faults)


def _raw_faults(files: LabelFiles, name: str, known: KnownFile, outfits: dict[str, int]) -> Iterator[str]:
    member = files.find(name.lower())
    if member is None:
        if not known.optional:
            yield f"{files.path}: {name} is missing"
        return
    data = member.read()
    where = files.path / member.name
    blob = hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
    if known.outfits is not None and outfits.get(member.name, known.outfits) != known.outfits:
        yield f"{where}: has {outfits[member.name]:,} outfits, the published file {known.outfits:,}"
    elif known.sha256 not in (None, hashlib.sha256(data).hexdigest()) or known.git_blob not in (None, blob):
        yield f"{where}: its hash differs from the published file's"


def _verify_raw(path: PathLike, manifest: Path) -> Verdict:
    try:
        dumps = KnownDumps.model_validate(read_yaml(manifest)).dumps
    except ValidationError as error:
        raise PolyprepError(f"{manifest}: not a list of known dumps: {first_problem(error)}") from None
    with tempfile.TemporaryDirectory() as work:
        tree = FileTree(path, Path(work))
        files = LabelFiles(tree)
        dump = read_dump(files, None)
        if dump.source not in dumps:
            raise PolyprepError(f"{manifest}: does not describe the {dump.source} dump")
        splits = dump.outfits["split"].to_pylist()
        outfits = {member.name: splits.count(split) for split, member in dump.split_files.items()}
        known = dumps[dump.source].files
        faults = [fault for name, file in known.items() for fault in _raw_faults(files, name, file, outfits)]
        covered = sum(match_images(dump, tree, required=False).layouts.values())
        if not covered:
            log.info("%s holds no images", path)
        elif covered < len(dump.items):
            faults.append(f"{path}: {len(dump.items) - covered:,} of {len(dump.items):,} items have no image file")
        return Verdict(sum(files.find(name.lower()) is not None for name in known), faults)


@public
def verify(path: PathLike, *, settings: VerifySettings) -> Verdict:
    """Check a folder that polyprep made or, given a `manifest`, a raw download.

    Args:
        path: The folder or download.

    Returns:
        The count of files checked, and a line for each fault.

    Example:
        >>> assert not polyprep.verify("out/dataset").faults
    """
    manifest = settings.manifest
    location = Path(os.path.abspath(path))
    if manifest:
        return _verify_raw(path, manifest)
    if location.name == INSIDE_DATASET and not kind_of(location) and kind_of(location.parent):
        return _verify_folder(open_folder(location.parent))
    if location.exists() and not kind_of(location):
        raise PolyprepError(f"{path}: polyprep did not make this; to check a raw download, pass --manifest")
    return _verify_folder(open_folder(path))
