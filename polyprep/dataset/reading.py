"""Reading a built dataset."""

import html
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.migration import open_folder
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.source import Origin, Source
from polyprep.dataset.tables import HISTOGRAM_SIZE, IMAGE_CELL, IMAGE_FACTS
from polyprep.store.columns import column_name
from polyprep.store.errors import PolyprepError, SettingsError, nearest, suggestion
from polyprep.store.folder import Folder, Step, StoredFile
from polyprep.store.outputs import refuse_overlap
from polyprep.store.parquet import from_parquet
from polyprep.store.settings import PathLike, fingerprint

MIN_RESOLVED = 0.95  # a benchmark counts only if the dataset holds this share of its rows
DUMP_MARKERS = ("_no_dup.json", "polyvore_item_metadata.json")  # label files at the top of a dump
# Tables that are not stored, but joined when asked for: their columns of `items`, and the one from the photo tables.
JOINED_TABLES = {
    "images": (["set_id", "index", "item_id", "name", "category_id"], "image"),
    "histograms": (["set_id", "index", *IMAGE_FACTS.names], "histogram"),
}


class Dataset:
    """The tables of a dataset folder, as Arrow. Each read is checked against the manifest's hashes.

    It stands for its folder wherever a path can.

    Example:
        >>> dataset = polyprep.Dataset("out/dataset")
        >>> names = dataset.table("kept_items", ["name"], split="test")
    """

    def __init__(self, path: PathLike | Folder) -> None:
        self.folder = path if isinstance(path, Folder) else open_folder(path, "dataset")
        self.path = self.folder.path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    def step(self, name: str) -> Step:
        if name not in self.folder.steps:
            if "convert" in self.folder.steps:
                self.require_outfits()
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
            self.require_outfits()
            raise PolyprepError(
                f"{self.path}: has no negative set {name!r}; draw it with `polyprep negatives`, or "
                + suggestion(name, self.negative_sets)
            )
        return self.folder.steps[f"negatives/{name}"]

    def require_outfits(self) -> None:
        if not self.splits:
            raise PolyprepError(f"{self.path}: has products but no outfits, which this needs; build it with --outfits")

    def require_split(self, split: str) -> None:
        self.require_outfits()
        if split not in self.splits:
            raise PolyprepError(f"{self.path}: has no {split} split, only {', '.join(self.splits)}")

    def table(self, name: str, columns: Sequence[str] | None = None, split: str | None = None) -> pa.Table:
        """One table, such as 'items', 'kept_outfits' or 'negatives/k7-star', for all splits or for one."""
        if split:
            self.require_split(split)
        if name.startswith("kept_") or name == "rejects":
            self.step("filter")
        if name in JOINED_TABLES and self.has_images:
            return self._joined_table(name, columns, split)
        files = self.folder.files(f"{name}/{split}" if split else name)
        if split and not files and self.folder.files(name):
            raise PolyprepError(f"{self.path}: the table {name!r} has no splits")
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

    def texts(self, column: pa.Array | pa.ChunkedArray) -> list[str]:
        """Stored text as it reads, with no nulls. Polyvore's holds HTML entities; a shop's is as it was typed."""
        stored = column.fill_null("").to_pylist()
        return stored if self.source.is_catalogue else list(map(html.unescape, stored))

    def category_names(self) -> dict[int, str]:
        categories = self.table("categories")
        return dict(zip(categories["category_id"].to_pylist(), self.texts(categories["name"]), strict=True))

    def category_labels(self, category_ids: Sequence[int]) -> list[str]:
        """The name of each category or, where the source gives none, its id."""
        names = self.category_names()
        return [names.get(category_id) or f"category {category_id}" for category_id in category_ids]

    def product_column(self, given: str) -> str:
        """The name of the products' category, type or attribute that a user means."""
        name = column_name(given)
        known = ["category", "semantic_category", *self.source.attributes]
        if name not in known:
            raise SettingsError(f"{self.path}: its products have no column {given!r}; {suggestion(name, known)}")
        return name

    def item_products(self) -> np.ndarray:
        """For each item row, the row of its product."""
        return np.asarray(self.table("items", ["product_row"])[0])

    def outfit_ids(self, split: str | None) -> np.ndarray:
        """The kept outfits' ids as the source has them: text for a catalogue, and otherwise integers."""
        column = "outfit_id" if self.source.is_catalogue else "set_id"
        return np.asarray(self.table("kept_outfits", [column], split)[0])

    def product_rows(self, product_ids: Sequence[str]) -> np.ndarray:
        """Where these products are in the products table."""
        known = self.table("products", ["product_id"])[0].combine_chunks()
        rows = np.asarray(pc.index_in(pa.array(product_ids, pa.string()), known).fill_null(-1))
        if (rows < 0).any():
            unknown = product_ids[int(rows.argmin())]
            raise PolyprepError(f"{self.path}: has no product {unknown!r}{nearest(unknown, known.to_pylist())}")
        return rows

    def photo_numbers(self, table: str = "items") -> np.ndarray:
        """For each row of `items` or `products`: the row of its photo, or -1 where it has no usable one."""
        numbers, errors = self.table(table, ["photo", "image_error"]).columns
        return np.where(errors.is_valid(), -1, numbers.fill_null(-1))

    @cached_property
    def _photo_places(self) -> pa.Table:
        return self.table("photo_facts", ["image_sha256", "part", "offset", "bytes"])

    def stored_photos(self, numbers: np.ndarray) -> list[StoredFile]:
        """Where these photos lie. Each can be read alone."""
        if not len(numbers):
            return []
        parts = self.folder.files("photos")
        places = zip(*self._photo_places.take(numbers).to_pydict().values(), strict=True)
        return [StoredFile(parts[part].path, sha256, self.folder.edition, *span) for sha256, part, *span in places]

    def _photo_bytes(self, numbers: np.ndarray) -> list[bytes | None]:
        stored = iter(self.stored_photos(numbers[numbers >= 0]))
        return [next(stored).read() if number >= 0 else None for number in numbers]

    def images(self, rows: Sequence[int] | np.ndarray) -> list[bytes | None]:
        """The original bytes of the photos of these item rows; None where an item has no usable one."""
        return self._photo_bytes(self.photo_numbers()[np.asarray(rows, np.int64)])

    def photos(self, product_ids: Sequence[str]) -> list[bytes | None]:
        """The original bytes of these products' photos; None where a product has no usable one."""
        return self._photo_bytes(self.photo_numbers("products")[self.product_rows(product_ids)])

    def _joined_table(self, name: str, columns: Sequence[str] | None, split: str | None) -> pa.Table:
        """A row for each item, with its photo or its photo's histogram."""
        item_columns, joined_column = JOINED_TABLES[name]
        items = self.table("items", split=split)
        table = items.select(item_columns)
        if columns is not None and joined_column not in columns:
            return table.select(columns)
        if name == "images":
            files = zip(self.images(np.asarray(items["row"])), items["image_file"].to_pylist(), strict=True)
            joined = pa.array([data and {"bytes": data, "path": path} for data, path in files], IMAGE_CELL)
        else:
            joined = self.table("photo_histograms", ["histogram"])[0].take(items["photo"])
            joined = joined.fill_null(pa.scalar([0] * HISTOGRAM_SIZE, joined.type))
        table = table.append_column(joined_column, joined)
        return table if columns is None else table.select(columns)
