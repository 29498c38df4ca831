"""Changing a folder: take its lock, stage steps, and commit them all at one point."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import MANIFEST, WORK, Folder, Manifest, Step, kind_of, read_manifest
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.stage import Stage, has_size, receipts_of, write_atomically

JOURNAL = f"{WORK}/commit.json"
STAGED = f"{WORK}/staged"
DISCARDED = f"{WORK}/discarded"
LONG_LISTING_BYTES = 1 << 20  # about 10,000 files
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Draft(Folder):
    """A folder as it will be after the commit. Reads see the staged steps."""

    def __init__(self, path: Path, kind: str) -> None:
        manifest = read_manifest(path)
        self.path, self.kind = path, kind
        self.committed = manifest.steps if manifest else {}
        self.steps = dict(self.committed)
        self.staged: dict[str, Path] = {}

    def root_of(self, step: str) -> Path:
        return self.staged.get(step, self.path)

    def step(
        self,
        name: str,
        make: Callable[[Stage], dict[str, Any]],
        *,
        settings: dict[str, Any],
        needs: Mapping[str, str | None],
        outputs: Sequence[str] = (),
        stamp: str = "",
    ) -> None:
        """Stage a step unless it is up to date. `make` writes `outputs` and returns the step's summary.

        `stamp` stands for the sizes and times of outside files. It is cached, and stays out of the manifest.
        """
        if self.is_current(name, settings, needs, stamp):
            return
        self._refuse_foreign(outputs)
        stage = Stage(self.path / STAGED / fingerprint(name, settings, needs, stamp), self.path, name)
        summary = make(stage)
        if stamp:
            write_atomically(stage.root / stage.receipts / "stamp", stamp.encode())
        self.staged[name] = stage.root
        self.steps[name] = Step(
            fingerprint=fingerprint(name, settings, needs, stage.inputs),
            settings=settings,
            needs=dict(needs),
            inputs=stage.inputs,
            summary=summary,
            outputs=[output for output in outputs if (stage.root / output).exists()],
            files=stage.records(),
            listing=stage.listing,
        )

    def is_current(self, name: str, settings: dict[str, Any], needs: Mapping[str, str | None], stamp: str = "") -> bool:
        step, root = self.steps.get(name), self.root_of(name)
        if step is None or step.settings != settings or step.needs != needs:
            return False
        stamp_file = root / receipts_of(name) / "stamp"
        return (
            (not stamp or (stamp_file.is_file() and stamp_file.read_text() == stamp))
            and all(has_size(root / file, record.bytes) for file, record in step.files.items())
            and all(os.path.exists(f"{root}/{file}") for file in self.listed(name))
        )

    def is_stale(self, name: str) -> bool:
        needs = self.steps[name].needs
        return needs != self.fingerprints(*needs)

    def drop(self, name: str) -> None:
        self.steps.pop(name, None)
        self.staged.pop(name, None)

    def commit(self) -> None:
        if not self.staged and self.steps == self.committed:
            return
        moves = [
            (str((root / output).relative_to(self.path)), output)
            for name, root in self.staged.items()
            for output in (*self.steps[name].outputs, receipts_of(name))
            if (root / output).exists()
        ]
        replaced = [name for name in self.committed if name in self.staged or name not in self.steps]
        old = {output for name in replaced for output in (*self.committed[name].outputs, receipts_of(name))}
        if any(self.steps[name].listing for name in self.staged):
            shutil.rmtree(self.path / DISCARDED, ignore_errors=True)
        journal = {
            "moves": self._slow_removals() + moves,
            "removals": sorted(old - {target for _, target in moves}),
            "manifest": Manifest(kind=self.kind, steps=dict(sorted(self.steps.items()))).text(),
        }
        write_atomically(self.path / JOURNAL, json.dumps(journal).encode())
        _finish_commit(self.path)

    def _slow_removals(self) -> list[tuple[str, str]]:
        """Deleting a large export takes ten times as long as a filter, so that is left to the next export."""
        moves = [
            (output, f"{DISCARDED}/{output}")
            for name, step in self.committed.items()
            if name not in self.steps and step.listing and step.files[step.listing].bytes > LONG_LISTING_BYTES
            for output in step.outputs
        ]
        if moves:
            log.info("The old images wait in %s until the next export; it is safe to delete", self.path / DISCARDED)
        return moves

    def _refuse_foreign(self, outputs: Sequence[str]) -> None:
        ours = {output for step in self.committed.values() for output in step.outputs}
        for output in outputs:
            if output not in ours and (self.path / output).exists():
                raise PolyprepError(f"{self.path / output}: polyprep did not make this and won't replace it; move it")


def _finish_commit(path: Path) -> None:
    """Carry out the journal. Every action can be repeated, so the next writer finishes a commit that was cut short."""
    journal = json.loads((path / JOURNAL).read_bytes())
    trash = path / STAGED / "trash"
    shutil.rmtree(trash, ignore_errors=True)
    trash.mkdir(parents=True)

    def discard(name: str) -> None:
        if (path / name).exists():
            (path / name).rename(trash / fingerprint(name))

    (path / MANIFEST).unlink(missing_ok=True)
    for source, target in journal["moves"]:
        if (path / source).exists():
            discard(target)
            (path / target).parent.mkdir(parents=True, exist_ok=True)
            (path / source).rename(path / target)
    for name in journal["removals"]:
        discard(name)
        with suppress(OSError):
            (path / name).parent.rmdir()  # succeeds only if that emptied it
    (trash / MANIFEST).write_text(journal["manifest"], encoding="utf-8")
    (trash / MANIFEST).replace(path / MANIFEST)
    (path / JOURNAL).unlink()
    shutil.rmtree(path / STAGED)


def _claim(path: Path, kind: str) -> None:
    found = kind_of(path)
    if found and found != kind:
        raise PolyprepError(f"{path}: holds a polyprep {found}, so the {kind} needs another folder")
    if not found and path.exists() and (path.is_file() or set(os.listdir(path)) - SYSTEM_FILES - {WORK}):
        raise PolyprepError(f"{path}: exists and polyprep did not make it; name a new or empty folder")
    if not (path / WORK / "kind").exists():
        write_atomically(path / WORK / "kind", kind.encode())


@contextmanager
def edit(folder: PathLike, kind: str) -> Iterator[Draft]:
    """Yield a draft of the folder and commit it. After an error the folder is as it was, with finished work staged."""
    path = Path(os.path.abspath(folder))
    was_there = path.exists()
    _claim(path, kind)
    try:
        held = FileLock(path / WORK / "lock").acquire(timeout=0)
    except Timeout:
        raise PolyprepError(f"{folder}: another polyprep command is writing here; wait for it to end") from None
    with held:
        try:
            if (path / JOURNAL).exists():
                _finish_commit(path)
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
