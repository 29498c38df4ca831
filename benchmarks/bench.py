"""The inputs that jobs share, and the rows that they yield."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import polyprep
from benchmarks.inputs import photo_pool, write_dump
from benchmarks.timing import Timing

Rows = Iterator[list[str]]


@dataclass
class Bench:
    """The work folder and the inputs that the jobs share."""

    work: Path
    device: str
    photos: Path | None
    text: Path | None
    dataset: Path | None
    consumer: Path | None
    peers: Path | None

    @cached_property
    def pool(self) -> list[bytes]:
        return photo_pool(self.photos)

    def raw(self, outfits: int, images: bool = True) -> Path:
        folder = self.work / f"raw-{outfits}-{images}"
        return folder if folder.exists() else write_dump(folder, outfits, self.pool if images else None)

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work, prefix="scratch-")) / "out"

    def built(self, outfits: int, images: bool = True) -> Path:
        return polyprep.build(self.raw(outfits, images), self.scratch(), keep="all", export=False).path

    def tidy(self) -> None:
        for folder in self.work.glob("scratch-*"):
            shutil.rmtree(folder)


def versus(job: str, name: str, theirs: Timing, api: Timing, cli: Timing | None, tolerance: float) -> list[str]:
    """The API is set against the alternative's call, and the CLI against its whole process. Both must agree."""
    np.testing.assert_allclose(api.result, theirs.result, atol=tolerance, rtol=0, err_msg=f"{job} differs from {name}")
    ratios = [f"{theirs.inner / api.inner:.2f}", f"{theirs.whole / cli.whole:.2f}" if cli else ""]
    memory = f"{api.megabytes:.0f} / {theirs.megabytes:.0f}"
    return [job, name, f"{api.inner:.3g}", f"{theirs.inner:.3g}", *ratios, memory]


def alone(job: str, timing: Timing) -> list[str]:
    return [job, "", f"{timing.whole:.3g}", "", "", "", f"{timing.megabytes:.0f}"]
