"""Reading a built dataset."""

import html
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.source import Origin, Source
from polyprep.store.errors import PolyprepError, suggestion
from polyprep.store.folder import Folder, Step, StoredFile
from polyprep.store.outputs import refuse_overlap
from polyprep.store.parquet import from_parquet
from polyprep.store.settings import PathLike, fingerprint

MIN_RESOLVED = 0.95  # a benchmark counts only if the dataset holds this share of its rows
DUMP_MARKERS = ("_no_dup.json", "polyvore_item_metadata.json")  # label files at the top of a dump


class ShardPart(NamedTuple):
    """Some items of one image shard: `positions` within the file, and `picks` within the rows asked for."""

    file: StoredFile
    positions: np.ndarray
    picks: np.ndarray

    def images(self) -> list[bytes]:
        column = from_parquet(self.file.read(), ["image.bytes"])[0].take(self.positions)
        return column.combine_chunks().field("bytes").to_pylist()


class Dataset:
    """The tables of a dataset folder, as Arrow. Each read is checked against the manifest's hashes.

    It stands for its folder wherever a path can.

    Example:
        >>> dataset = polyprep.Dataset("out/dataset")
        >>> names = dataset.table("kept_items", ["name"], split="test")
    """

    def __init__(self, path: PathLike | Folder) -> None:
        self.folder = path if isinstance(path, Folder) else Folder(path, "dataset")
        self.path = self.folder.path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    def step(self, name: str) -> Step:
        if name not in self.folder.steps:
            raise PolyprepError(f"{self.path}: needs `polyprep {name}` to be run on it first")
        return self.folder.steps[name]

    @property
    def source(self) -> Source:
        return Source.model_validate(self.step("convert").summary)

    @property
    def origin(self) -> Origin:
        return Origin.of(self.folder)

    def refuse_in_dump(self, output: PathLike | None) -> None:
        """Refuse to write within the raw dump. One that has moved, or was never noted, is known by its label files."""
        if output is None:
            return
        markers = [name for name in self.step("convert").inputs if name.endswith(DUMP_MARKERS)]
        target = Path(output).resolve()
        dumps = [
            folder
            for folder in (target, *target.parents)
            if not self.path.resolve().is_relative_to(folder) and any((folder / name).is_file() for name in markers)
        ]
        refuse_overlap(output, self.origin.raw, self.origin.images, *dumps)

    @property
    def splits(self) -> list[str]:
        return list(self.source.outfits)

    @property
    def has_images(self) -> bool:
        return bool(self.source.image_layouts)

    @property
    def negative_sets(self) -> list[str]:
        return [name.removeprefix("negatives/") for name in self.folder.steps if name.startswith("negatives/")]

    @property
    def fingerprint(self) -> str:
        """Stands for the kept outfits and their pixels."""
        return fingerprint(self.folder.fingerprints("convert", "filter", "normalize"))

    def negative_set(self, name: str) -> Step:
        if name not in self.negative_sets:
            raise PolyprepError(
                f"{self.path}: has no negative set {name!r}; draw it with `polyprep negatives`, or "
                + suggestion(name, self.negative_sets)
            )
        return self.folder.steps[f"negatives/{name}"]

    def require_split(self, split: str) -> None:
        if split not in self.splits:
            raise PolyprepError(f"{self.path}: has no {split} split, only {', '.join(self.splits)}")

    def table(self, name: str, columns: Sequence[str] | None = None, split: str | None = None) -> pa.Table:
        """One table, such as 'items', 'kept_outfits' or 'negatives/k7-star', for all splits or for one."""
        if split:
            self.require_split(split)
        if name.startswith("kept_") or name == "rejects":
            self.step("filter")
        files = self.folder.files(f"{name}/{split}" if split else name)
        if not files:
            known = {output for step in self.folder.steps.values() for output in step.outputs if "." not in output}
            raise PolyprepError(f"{self.path}: has no table {name!r}; {suggestion(name, known)}")
        return pa.concat_tables(from_parquet(file.read(), columns) for file in files)

    def kept(self, split: str | None = None) -> RaggedArray:
        """The kept outfits, as rows of the items table."""
        return RaggedArray.from_arrow(self.table("kept_outfits", ["item_rows"], split)[0])

    def likes(self, split: str) -> np.ndarray:
        """The likes of each kept outfit, and NaN where they are unknown."""
        return np.asarray(self.table("kept_outfits", ["likes"], split)[0].cast("float64"))

    def has_image(self) -> np.ndarray:
        """Whether each item row has a usable image."""
        return np.asarray(self.table("items", ["width"])[0].is_valid())

    def benchmark(self, name: str, split: str) -> tuple[pa.Table | None, float]:
        """An original benchmark's rows whose items are all here (None if too few are), and their share."""
        if not self.source.benchmarks.get(name, {}).get(split):
            return None, 0.0
        table = self.table(f"benchmark_{name}")
        in_split = np.asarray(table["split"]) == split
        resolved = in_split & np.asarray(table["resolved"])
        share = resolved.sum() / in_split.sum()
        return (table.filter(resolved) if share >= MIN_RESOLVED else None), float(share)

    def shard_parts(self, rows: np.ndarray, table: str = "images") -> Iterator[ShardPart]:
        """Where these item rows lie in a table that is sharded as the images are."""
        sizes = np.array(self.source.shard_rows)
        ends = np.cumsum(sizes)
        order = np.argsort(rows, kind="stable")
        parts = np.split(order, np.searchsorted(rows[order], ends[:-1]))  # the picks that each shard holds
        for file, start, picks in zip(self.folder.files(table), ends - sizes, parts, strict=True):
            if len(picks):
                yield ShardPart(file, rows[picks] - start, picks)

    def images(self, rows: Sequence[int] | np.ndarray) -> list[bytes | None]:
        """The original bytes of these items' images; None where an item has no usable one."""
        found: dict[int, bytes] = {}
        for part in self.shard_parts(np.asarray(rows, np.int64)) if self.has_images else ():
            found.update(zip(part.picks.tolist(), part.images(), strict=True))
        return [found.get(pick) for pick in range(len(rows))]


def plain_texts(column: pa.Array | pa.ChunkedArray) -> list[str]:
    """Stored text is the dump's own. This is how it reads: entities resolved, and no nulls."""
    return [html.unescape(text or "") for text in column.to_pylist()]
