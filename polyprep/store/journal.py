"""The commit point. A journal lists the renames that turn a folder into its next version.

Once the journal is on disk the commit counts. Every action can be repeated, so the next writer finishes one that was
cut short.
"""

import errno
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from polyprep.store.console import log
from polyprep.store.disk import sync, write_atomically
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.folder import JOURNAL, MANIFEST, STAGED, Name
from polyprep.store.ownership import FILES_PER_TASK, SWAP, Survey
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers, fingerprint


class Journal(BaseModel):
    """Names are relative to the folder. No removal overlaps the target of a move."""

    moves: list[tuple[Name, Name]] = []
    removals: list[Name] = []
    manifest: str

    @property
    def parents(self) -> set[str]:
        """The folders whose entries change."""
        return {name.rpartition("/")[0] for name in (*self.removals, *(target for _, target in self.moves))}


def plan_commit(survey: Survey, replacements: Mapping[str, Path | None], manifest: str) -> Journal:
    """Replace each output with what is staged for it (None removes it), around the user's files."""
    folder = survey.folder
    fixed_folders = survey.fixed_folders()
    journal = Journal(manifest=manifest)
    in_the_way = []

    def plan(name: str, staged: Path | None) -> None:
        if name in survey.users_files:
            if staged:
                in_the_way.append(name)
        elif name in fixed_folders and staged and staged.is_file():
            raise PolyprepError(f"{folder / name}: a folder stands where a file must go; move it away")
        elif name in fixed_folders:
            new_names = set(os.listdir(staged)) if staged else set()
            for child in sorted((new_names | set(os.listdir(folder / name))) - {SWAP}):
                plan(f"{name}/{child}", staged / child if staged and child in new_names else None)
        elif staged:
            journal.moves.append((staged.relative_to(folder).as_posix(), name))
        elif (folder / name).exists():
            journal.removals.append(name)

    for name, staged in replacements.items():
        plan(name, staged)
    if in_the_way:
        raise survey.refusal(in_the_way)
    if survey.users_files:
        log.info("Your own files stay in %s: %s", folder, some_of(sorted(survey.users_files)))
    return journal


def _is_on_another_disk(folder: Path, parent: Path) -> bool:
    """Try a rename into `parent`. That also finds a folder that cannot be written, while nothing has changed yet."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise PolyprepError(f"{parent}: a file or a broken link stands where a folder must go; move it away") from None
    shutil.rmtree(parent / SWAP, ignore_errors=True)
    probe = folder / STAGED / "probe"
    probe.mkdir(parents=True, exist_ok=True)
    try:
        probe.rename(parent / SWAP).rmdir()
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise PolyprepError(f"{parent}: cannot be written ({error.strerror})") from None
        return True
    return False


def _rehearse(folder: Path, journal: Journal) -> None:
    """Leave the commit only renames that will work, by copying ahead what is bound for another disk."""
    far_parents = {parent for parent in sorted(journal.parents) if _is_on_another_disk(folder, folder / parent)}
    for number, (source, target) in enumerate(journal.moves):
        if (parent := target.rpartition("/")[0]) not in far_parents:
            continue
        copy = f"{parent}/{SWAP}/new-{number}"
        (folder / copy).parent.mkdir(exist_ok=True)
        if (folder / source).is_dir():
            shutil.copytree(folder / source, folder / copy, copy_function=_copy_durably)
        else:
            _copy_durably(folder / source, folder / copy)
        journal.moves[number] = (copy, target)


def _copy_durably(source: str | Path, target: str | Path) -> None:
    shutil.copyfile(source, target)
    sync(target)


def _discard(path: Path, trash: Path) -> None:
    """Deleting is slow, so it waits until the new version stands."""
    if not path.exists():
        return
    name = fingerprint(str(path))
    try:
        path.rename(trash / name)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        (path.parent / SWAP).mkdir(exist_ok=True)
        path.rename(path.parent / SWAP / name)


def _delete(tree: Path) -> None:
    """Deleting waits on the disk and not the CPU, so more threads than cores halve the time for an export."""
    files = [os.path.join(parent, name) for parent, _, names in os.walk(tree) for name in names]
    tasks = in_tasks(files, FILES_PER_TASK)
    with suppress(OSError):  # the commit stands, whatever remains of the old files
        list(parallel_map(lambda task: list(map(os.unlink, task)), tasks, Workers(jobs=8), "Deleting old files"))
    shutil.rmtree(tree, ignore_errors=True)


def _carry_out(folder: Path, journal: Journal) -> None:
    trash = folder / STAGED / "trash"
    shutil.rmtree(trash, ignore_errors=True)
    trash.mkdir(parents=True)
    (trash / MANIFEST).write_text(journal.manifest, encoding="utf-8")
    sync(trash / MANIFEST)

    # While files are being swapped there is no manifest, so that nobody takes the mix for a version.
    (folder / MANIFEST).unlink(missing_ok=True)
    for source, target in journal.moves:
        if (folder / source).exists():
            _discard(folder / target, trash)
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).rename(folder / target)
    for name in journal.removals:
        _discard(folder / name, trash)
    (trash / MANIFEST).replace(folder / MANIFEST)

    parents = [folder / parent for parent in sorted(journal.parents | {""}, reverse=True) if (folder / parent).is_dir()]
    for parent in parents:
        sync(parent)
    (folder / JOURNAL).unlink()
    sync((folder / JOURNAL).parent)  # or else a power cut could bring the journal back, to act on later work
    _delete(folder / STAGED)
    for parent in parents:
        shutil.rmtree(parent / SWAP, ignore_errors=True)
        with suppress(OSError):
            parent.rmdir()  # succeeds only if the commit emptied it


def commit(folder: Path, journal: Journal) -> None:
    _rehearse(folder, journal)
    write_atomically(folder / JOURNAL, journal.model_dump_json().encode())
    _carry_out(folder, journal)


def finish_interrupted_commit(folder: Path) -> None:
    if not (folder / JOURNAL).exists():
        return
    try:
        journal = Journal.model_validate_json((folder / JOURNAL).read_bytes())
    except ValidationError:
        (folder / JOURNAL).unlink()  # it never reached the disk, so that commit does not count
        return
    _carry_out(folder, journal)
