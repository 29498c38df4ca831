"""The rule that keeps users' work: polyprep deletes or replaces only files that it made and that are unchanged.

In a folder of its own, the manifest says which files those are. Elsewhere, a ledger of hashes in the user's cache does.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from polyprep.store.console import log
from polyprep.store.disk import file_sha256, file_size, user_cache, write_atomically
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
SWAP = ".polyprep-swap"  # a commit's work folder on another disk
FILES_PER_TASK = 64


def _ledger_entry(sha256: str) -> Path:
    return user_cache() / "written" / sha256


def record_written(data: bytes | memoryview) -> None:
    entry = _ledger_entry(hashlib.sha256(data).hexdigest())
    with suppress(OSError):  # without the entry, the file is merely taken for the user's
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()


def is_as_written(path: Path) -> bool:
    """Whether the ledger knows this file's bytes. An empty file counts too, since it holds nothing to lose."""
    return file_size(path) == 0 or os.path.exists(_ledger_entry(file_sha256(path)))


def keep_edited_copy(path: Path) -> None:
    """For the pages that polyprep rewrites unasked, such as the card, where refusing would block every command."""
    text = path.read_bytes()
    copy = path.with_name(f"{path.stem}.edited-{hashlib.sha256(text).hexdigest()[:8]}{path.suffix}")
    write_atomically(copy, text)
    log.warning("%s is not as polyprep wrote it, so it is kept as %s", path, copy.name)


@dataclass
class Survey:
    """What lies at some paths of a folder, besides polyprep's unchanged files. Names are relative to the folder."""

    folder: Path
    users_files: dict[str, str] = field(default_factory=dict)  # each with the reason why it is not polyprep's
    anchors: set[str] = field(default_factory=set)  # links and mount points that polyprep's files lie behind

    def fixed_folders(self) -> set[str]:
        """The folders that cannot be moved whole."""
        names = [*self.users_files, *self.anchors]
        return self.anchors | {str(parent) for name in names for parent in PurePosixPath(name).parents}

    def refusal(self, names: list[str]) -> PolyprepError:
        others = f" (likewise {some_of(names[1:], 3)})" if names[1:] else ""
        return PolyprepError(
            f"{self.folder / names[0]}: {self.users_files[names[0]]}, so polyprep won't replace it{others}; "
            "move it away or delete it, and run the command again"
        )


def _files_below(survey: Survey, name: str, known_folders: set[str]) -> Iterator[str]:
    """Yield the regular files at or below `name`, and note everything else in the survey."""
    path = f"{survey.folder}/{name}"
    if not os.path.lexists(path):
        return
    is_anchor = os.path.islink(path) or os.path.ismount(path)
    if os.path.isdir(path) and (name in known_folders or not is_anchor):
        if is_anchor:
            survey.anchors.add(name)
        for entry in os.scandir(path):
            if entry.name in SYSTEM_FILES or entry.name == SWAP:
                continue
            if entry.is_file(follow_symlinks=False):
                yield f"{name}/{entry.name}"
            else:
                yield from _files_below(survey, f"{name}/{entry.name}", known_folders)
    elif os.path.isfile(path) and not is_anchor:
        yield name
    else:
        survey.users_files[name] = "a link or special file"


def take_survey(
    folder: Path, outputs: Iterable[str], made: Mapping[str, str], incoming: Mapping[str, str] | None = None
) -> Survey:
    """Find the users' files at or below `outputs`.

    `made` has the hash of each file as polyprep wrote it, and `incoming` that of each file about to be written.
    """
    survey = Survey(folder)
    incoming = incoming or {}
    parents = {name.rpartition("/")[0] for name in (*made, *incoming)}
    known_folders = parents | {str(above) for parent in parents for above in PurePosixPath(parent).parents}
    to_hash = []
    for output in outputs:
        for name in _files_below(survey, output, known_folders):
            if name in made or name in incoming:
                to_hash.append(name)
            else:
                survey.users_files[name] = "not made by polyprep"

    def is_changed(name: str) -> bool:
        path = f"{folder}/{name}"
        # A file that a power cut emptied holds nothing to lose.
        return file_sha256(path) not in (made.get(name), incoming.get(name)) and file_size(path) != 0

    tasks = in_tasks(to_hash, FILES_PER_TASK)
    for changed in parallel_map(lambda names: list(filter(is_changed, names)), tasks, Workers(), "Checking old files"):
        for name in changed:
            survey.users_files[name] = "changed since it was written" if name in made else "not made by polyprep"
    return survey
