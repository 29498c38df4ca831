"""A copy of a folder in the current format, for one that cannot be upgraded where it lies."""

import os
from pathlib import Path

from polyprep.dataset.migration import stage_upgrade
from polyprep.dataset.source import ORIGIN_NOTE
from polyprep.store.console import progress
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import STAGED, Folder, StoredFile
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.stage import Writer
from polyprep.store.vectors import SUFFIX


def _copy_step(draft: Draft, source: Folder, name: str) -> None:
    writer = Writer(draft.path / STAGED / fingerprint("copy", name))
    hashes = source.hashes(name)
    for file, sha256 in progress(hashes.items(), f"Copying {name}", len(hashes)):
        is_editable = name == "card"
        stored = source.path / file
        writer.write(file, stored.read_bytes() if is_editable else StoredFile(stored, sha256, source.edition).read())
    draft.adopt(name, source.steps[name], writer.root)


def _copy_features(draft: Draft, source: Folder) -> None:
    writer = Writer(draft.path / STAGED / "copied-features")
    for file in source.path.glob(f"features/*/[!.]*{SUFFIX}"):
        name = file.relative_to(source.path).as_posix()
        writer.write(name, file.read_bytes())
        draft.cache_changes[name] = writer.root / name


def _copy_notes(draft: Draft, source: Folder) -> None:
    if origin := source.note(ORIGIN_NOTE):
        draft.keep_note(ORIGIN_NOTE, origin)
    if source.kind == "run":
        from polyprep.training.runs import DATASET_NOTE, Run  # it imports torch

        places = Run(source.path, "cpu").dataset_places()
        draft.keep_note(DATASET_NOTE, os.fsencode(next(filter(Path.exists, places), places[-1])))


def upgrade(path: PathLike, dest: PathLike) -> Path:
    """Copy a dataset or run into the current format. A folder that can be written is upgraded on first use instead.

    Args:
        path: The dataset or run, which is only read.
        dest: A new folder.

    Returns:
        The new folder.

    Example:
        >>> folder = polyprep.upgrade("out/dataset", "data/upgraded")
    """
    source = Folder(path)
    if source.kind not in ("dataset", "run"):
        raise PolyprepError(f"{path}: is a polyprep {source.kind}, which needs no upgrade")
    refuse_overlap(dest, path)
    with edit(dest, source.kind) as draft:
        if draft.steps and draft.fingerprints(*source.steps) != source.fingerprints(*source.steps):
            raise PolyprepError(f"{dest}: holds another {source.kind}; name a new folder")
        if source.needs_upgrade:
            stage_upgrade(draft, source)
        for name in source.steps:
            if name not in draft.staged:
                _copy_step(draft, source, name)
        _copy_features(draft, source)
        _copy_notes(draft, source)
    return Path(dest)
