"""Changing a folder: take its lock, stage steps, and commit them all at one point."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polyprep.store.disk import file_sha256, file_size, sync, write_atomically
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import REPORT, STAGED, WORK, Folder, Manifest, Step, current_format, kind_of, read_manifest
from polyprep.store.journal import commit, finish_interrupted_commit, plan_commit
from polyprep.store.outputs import refuse_managed_path
from polyprep.store.ownership import SYSTEM_FILES, Survey, is_as_written, keep_edited_copy, take_survey
from polyprep.store.parquet import from_parquet
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.stage import Stage, receipts_of


def _is_same_result(new: Step, new_root: Path, old: Step, old_root: Path) -> bool:
    """Whether the same inputs gave the same data, whichever version of the code or of pyarrow wrote it."""

    def is_same_file(name: str) -> bool:
        if new.files[name] == old.files[name]:
            return True
        # Each release of pyarrow writes a table as other bytes.
        old_file = old_root / name
        if not (name.endswith(".parquet") and old_file.is_file() and file_sha256(old_file) == old.files[name].sha256):
            return False
        return from_parquet((new_root / name).read_bytes()).equals(from_parquet(old_file.read_bytes()))

    ignored = {"fingerprint", "version", "files"}
    if new.model_dump(mode="json", exclude=ignored) != old.model_dump(mode="json", exclude=ignored):
        return False
    return new.files.keys() == old.files.keys() and all(map(is_same_file, new.files))


class Draft(Folder):
    """A folder as it will be after the commit. Reads see the staged steps."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self.kind = path, kind
        self.edition = None  # the lock keeps other writers out
        self._start_afresh()

    def _start_afresh(self) -> None:
        manifest = read_manifest(self.path)
        self.format_version = manifest.format_version if manifest else current_format(self.kind)
        self.committed = manifest.steps if manifest else {}
        self.steps = dict(self.committed)
        self.staged: dict[str, Path] = {}
        self.cache_changes: dict[str, Path | None] = {}  # files outside the manifest to put in place, or to remove
        self._editable: set[str] = set()
        self._notes: dict[str, bytes] = {}

    def root_of(self, step: str) -> Path:
        return self.staged.get(step, self.path)

    def step(
        self,
        name: str,
        make: Callable[[Stage], dict[str, Any]],
        *,
        version: str,
        settings: dict[str, Any],
        needs: Mapping[str, str | None],
        outputs: Sequence[str] = (),
        stamp: str = "",
        editable: bool = False,
    ) -> None:
        """Stage a step unless it is up to date. `make` writes `outputs` and returns the step's summary.

        `version` stands for the step's code and built-in data, and changes whenever they would give another result.
        `stamp` stands for the sizes and times of outside files. It is cached, and stays out of the manifest.
        If the outputs are `editable`, a user's changes to them are kept in a copy and do not stop the commit.
        """
        if self.is_current(name, version, settings, needs, stamp):
            return
        stage = Stage(self.path / STAGED / fingerprint(name, version, settings, needs, stamp), self.path, name, version)
        summary = make(stage)
        if stamp:
            write_atomically(stage.root / stage.receipts / "stamp", stamp.encode(), durable=False)
        step = Step(
            fingerprint=fingerprint(name, version, settings, needs, stage.inputs),
            version=version,
            settings=settings,
            needs=dict(needs),
            inputs=stage.inputs,
            summary=summary,
            outputs=[output for output in outputs if (stage.root / output).exists()],
            files=stage.records(),
            listing=stage.listing,
        )
        if (old := self.committed.get(name)) and _is_same_result(step, stage.root, old, self.path):
            step.fingerprint = old.fingerprint  # so that runs, and all else built on it, stay valid
        self.adopt(name, step, stage.root, editable)

    def adopt(self, name: str, step: Step, root: Path, editable: bool = False) -> None:
        """Stage a step as it is described, with its files under `root`."""
        self.steps[name], self.staged[name] = step, root
        if editable:
            self._editable.update(step.outputs)

    def stamp_of(self, name: str) -> str:
        file = self.root_of(name) / receipts_of(name) / "stamp"
        return file.read_text(errors="replace") if file.is_file() else ""

    def is_current(
        self, name: str, version: str, settings: dict[str, Any], needs: Mapping[str, str | None], stamp: str = ""
    ) -> bool:
        step = self.steps.get(name)
        root = self.root_of(name)
        if step is None or (step.version, step.settings, step.needs) != (version, settings, needs):
            return False
        if stamp and stamp != self.stamp_of(name):
            return False
        if any(file_size(root / file) != record.bytes for file, record in step.files.items()):
            return False
        return all(file_size(f"{root}/{file}") for file in self.listed(name))

    def drop(self, name: str) -> None:
        self.steps.pop(name, None)
        self.staged.pop(name, None)

    def keep_note(self, name: str, data: bytes) -> None:
        """Have `Folder.note` return this after the commit."""
        self._notes[name] = data

    def survey(self, step: str, outputs: Sequence[str]) -> Survey:
        """The user's files at or below a step's outputs."""
        return take_survey(self.path, outputs, self._committed_hashes([step] if step in self.committed else []))

    def commit(self, keep_report: bool = False) -> None:
        """Make the draft the folder. It can then take further changes."""
        has_changes = bool(self.staged) or self.steps != self.committed
        if has_changes:
            self._commit_steps(keep_report)
        for name, data in self._notes.items():
            if self.note(name) != data:
                write_atomically(self.path / WORK / name, data)
        if has_changes:
            self._start_afresh()

    def _commit_steps(self, keep_report: bool) -> None:
        replaced = [name for name in self.committed if name in self.staged or name not in self.steps]
        made = self._committed_hashes(replaced)
        replacements: dict[str, Path | None] = {
            output: None for name in replaced for output in self.committed[name].outputs
        }
        incoming: dict[str, str] = {}
        for name, root in self.staged.items():
            replacements |= {output: root / output for output in self.steps[name].outputs}
            incoming |= self.hashes(name)
        if self.steps != self.committed and not keep_report and self._is_regular_file(REPORT):
            replacements[REPORT] = None  # it describes the old version
        self._keep_edited_pages([*self._editable, *{REPORT} & set(replacements)], made)
        survey = take_survey(self.path, replacements, made, incoming)

        # Receipts lie in the work folder, where nothing is the user's.
        replacements |= {receipts_of(name): None for name in replaced}
        for name, root in self.staged.items():
            if (root / receipts_of(name)).exists():
                replacements[receipts_of(name)] = root / receipts_of(name)
        replacements |= self.cache_changes
        steps = dict(sorted(self.steps.items()))
        manifest = Manifest(format_version=current_format(self.kind), kind=self.kind, steps=steps)
        journal = plan_commit(survey, replacements, manifest.text())
        self._sync_staged_files()
        commit(self.path, journal)

    def _is_regular_file(self, name: str) -> bool:
        return (self.path / name).is_file() and not (self.path / name).is_symlink()

    def _committed_hashes(self, steps: Sequence[str]) -> dict[str, str]:
        hashes: dict[str, str] = {}
        for name in steps:
            hashes |= {file: record.sha256 for file, record in self.committed[name].files.items()}
            with suppress(PolyprepError):  # without its listing, a step's files count as the user's
                hashes |= self.committed[name].listed(self.path)
        return hashes

    def _keep_edited_pages(self, pages: Sequence[str], made: dict[str, str]) -> None:
        """Copy each page that was edited, and enter it in `made`, since it may then be replaced."""
        for name in filter(self._is_regular_file, pages):
            sha256 = file_sha256(self.path / name)
            if sha256 != made.get(name) and not is_as_written(self.path / name):
                keep_edited_copy(self.path / name)
            made[name] = sha256

    def _sync_staged_files(self) -> None:
        """All but the files of a listing. Those are too many, and are made again if a power cut empties them."""
        files = [root / file for name, root in self.staged.items() for file in self.steps[name].files]
        files += filter(None, self.cache_changes.values())
        for path in (*files, *{file.parent for file in files}):
            sync(path)


def _claim(path: Path, kind: str) -> None:
    found = kind_of(path)
    if found and found != kind:
        raise PolyprepError(f"{path}: holds a polyprep {found}, so the {kind} needs another folder")
    if not found:
        refuse_managed_path(path)
        if path.exists() and (not path.is_dir() or set(os.listdir(path)) - SYSTEM_FILES - {WORK}):
            raise PolyprepError(f"{path}: exists and polyprep did not make it; name a new or empty folder")
    if not file_size(path / WORK / "kind"):
        write_atomically(path / WORK / "kind", kind.encode())


@contextmanager
def edit(folder: PathLike, kind: str, wait: bool = False) -> Iterator[Draft]:
    """Yield a draft of the folder and commit it. After an error the folder is as it was, with finished work staged."""
    path = Path(os.path.abspath(folder))
    was_there = path.exists()
    _claim(path, kind)
    try:
        held = FileLock(path / WORK / "lock").acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise PolyprepError(f"{folder}: another polyprep command is writing here; wait for it to end") from None
    with held:
        try:
            finish_interrupted_commit(path)
            draft = Draft(path, kind)
            yield draft
            draft.commit()
            shutil.rmtree(path / STAGED, ignore_errors=True)
        except OSError as error:
            error.filename = error.filename or str(folder)  # a failed write names no file
            raise
        except PolyprepError:
            if set(os.listdir(path)) == {WORK} and not any((path / STAGED).glob(f"*/{WORK}")):
                shutil.rmtree(path / WORK if was_there else path, ignore_errors=True)  # nothing to resume from
            raise
