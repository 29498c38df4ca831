"""Where a command may write, and the single files that users ask for with --out and the like."""

import os
from contextlib import suppress
from pathlib import Path

from polyprep.store.disk import write_atomically
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import MANIFEST, WORK, read_manifest
from polyprep.store.ownership import is_as_written, record_written
from polyprep.store.settings import PathLike

# These stand for an open descriptor, even where that leads to a regular file.
DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def refuse_overlap(output: PathLike, *inputs: PathLike | None) -> None:
    target = Path(output).resolve()
    for given in filter(None, inputs):
        source = Path(given).resolve()
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise PolyprepError(f"{output}: overlaps the input {given}, which is never written to; name another place")


def refuse_managed_path(output: PathLike) -> None:
    """Refuse a path at or below one that a polyprep folder's manifest accounts for."""
    for target in {Path(os.path.abspath(output)), Path(output).resolve()}:
        for folder in target.parents:
            manifest = None
            with suppress(PolyprepError, OSError):  # a file of that name further up may be anybody's
                manifest = read_manifest(folder)
            if manifest is None:
                continue
            managed = [MANIFEST, WORK, *(name for step in manifest.steps.values() for name in step.outputs)]
            if any(target.is_relative_to(folder / name) for name in managed):
                raise PolyprepError(f"{output}: is part of the {manifest.kind} {folder}; name another place")


def is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or os.path.abspath(path).startswith(DESCRIPTOR_PATHS)


class OutputFile:
    """A file to write. It is checked when named, so that a refusal comes before the work, and again when written."""

    def __init__(self, path: PathLike, *inputs: PathLike | None) -> None:
        self.path = Path(path)
        self.inputs = [source for source in inputs if source and os.path.exists(source)]
        self._check()

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    def _check(self) -> None:
        if is_stream(self.path):
            return
        refuse_managed_path(self.path)
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise SettingsError(f"{self.path}: not a file; name the file to write")
        if any(map(self.path.samefile, self.inputs)):
            raise SettingsError(f"{self.path}: is an input of this command; name another file")
        if not is_as_written(self.path):
            raise PolyprepError(
                f"{self.path}: exists, and polyprep did not write it or it has changed since; "
                "name another file, or delete this one"
            )

    def write(self, data: bytes | memoryview) -> None:
        self._check()
        try:
            if is_stream(self.path):
                with self.path.open("ab") as stream:
                    stream.write(data)
            else:
                record_written(data)
                write_atomically(self.path.resolve(), data)  # resolved, so that a link stays a link
        except OSError as error:
            error.filename = str(self.path)  # in place of the temporary name
            raise
