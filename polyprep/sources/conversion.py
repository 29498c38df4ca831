"""From the files of any source to the converted tables, losing nothing."""

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.converted import ConvertedTables
from polyprep.dataset.source import CATALOGUE, Source
from polyprep.sources.benchmarks import read_benchmarks
from polyprep.sources.catalogue import Catalogue, read_catalogue
from polyprep.sources.catalogue_files import usual_tables
from polyprep.sources.catalogue_photos import match_product_images
from polyprep.sources.dumps import holds_dump, read_dump
from polyprep.sources.labels import Dump, LabelFiles
from polyprep.sources.layouts import Matched, match_images
from polyprep.sources.settings import ConvertSettings
from polyprep.store.files import FileTree


class Labelled(Protocol):
    """A source whose labels have been read. Its photos belong to `owners` items or, in a catalogue, products."""

    @property
    def source(self) -> Source: ...

    @property
    def owners(self) -> int: ...

    @property
    def has_outfits(self) -> bool: ...

    def match_images(self, tree: FileTree, required: bool) -> Matched: ...

    def converted(self, photos: pa.Table) -> ConvertedTables:
        """`photos` is OWN_PHOTO for each owner."""


@dataclass(frozen=True)
class _LabelledDump:
    dump: Dump
    benchmarks: dict[str, pa.Table]
    has_outfits = True

    @property
    def source(self) -> Source:
        return Source(name=self.dump.source, variant=self.dump.variant, max_items=self.dump.max_items)

    @property
    def owners(self) -> int:
        return len(self.dump.items)

    def match_images(self, tree: FileTree, required: bool) -> Matched:
        return match_images(self.dump, tree, required)

    def converted(self, photos: pa.Table) -> ConvertedTables:
        dump = self.dump
        identities = {"tid": dump.tids, "sha256": photos["image_sha256"], "item": dump.items["item_id"]}
        tagged = [pc.binary_join_element_wise(tag, values.cast(pa.string()), ":") for tag, values in identities.items()]
        columns = [*dump.items.columns, pc.coalesce(*tagged), *photos.columns]
        items = pa.table(columns, [*dump.items.column_names, "product", *photos.column_names])
        return ConvertedTables.of_uses(dump.outfits, items, dump.category_names, self.benchmarks)


@dataclass(frozen=True)
class _LabelledCatalogue:
    catalogue: Catalogue

    @property
    def source(self) -> Source:
        return Source(name=CATALOGUE)

    @property
    def owners(self) -> int:
        return len(self.catalogue.products)

    @property
    def has_outfits(self) -> bool:
        return bool(len(self.catalogue.outfits))

    def match_images(self, tree: FileTree, required: bool) -> Matched:
        return match_product_images(self.catalogue, tree, required)

    def converted(self, photos: pa.Table) -> ConvertedTables:
        return self.catalogue.converted(photos)


def read_labels(files: LabelFiles, settings: ConvertSettings) -> Labelled:
    has_usual_table = any(usual_tables(files, table) for table in ("products", "outfits"))
    if settings.names_catalogue or (has_usual_table and not holds_dump(files)):
        return _LabelledCatalogue(read_catalogue(files, settings))
    dump = read_dump(files, settings.variant)
    return _LabelledDump(dump, read_benchmarks(files, dump))
