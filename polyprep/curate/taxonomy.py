"""The group and semantic category of each category: built in for Polyvore's ids, or from a user's table."""

import re
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from polyprep.curate.settings import FilterSettings, Taxonomy
from polyprep.dataset.reading import Dataset
from polyprep.store.columns import is_missing
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, first_problem, nearest, some_of
from polyprep.store.settings import fingerprint
from polyprep.store.table_reader import read_table, texts

BUILT_IN = Path(__file__).with_name("taxonomy.csv")
KEY_COLUMNS = ("category_id", "category")
Kinds = dict[int, tuple[str, str | None]]  # the group and semantic category, by category id


def built_in_version() -> str:
    return fingerprint(BUILT_IN.read_text().split())


def read_taxonomy(path: Path) -> Taxonomy:
    taxonomy: Taxonomy = {}
    shape: TypeAdapter[Taxonomy] = TypeAdapter(Taxonomy)
    table = read_table(path, ["group"], any_of=KEY_COLUMNS)
    key_column = next(name for name in KEY_COLUMNS if name in table.column_names)
    columns = (texts(table, name) for name in (key_column, "group", "semantic_category"))
    for category, group, semantic in zip(*columns, strict=True):
        kind = (group.lower(), None if is_missing(semantic) else semantic.lower())
        try:
            [checked] = shape.validate_python({category: kind}).values()
        except ValidationError as error:
            raise PolyprepError(f"{path}: category {category!r}: {first_problem(error, skip=2)}") from None
        if taxonomy.setdefault(category, checked) != checked:
            raise PolyprepError(f"{path}: category {category} has two rows that disagree")
    return taxonomy


def kinds_by_id(taxonomy: Taxonomy, dataset: Dataset, origin: object) -> Kinds:
    """A shop's categories go by name, in any letter case. Polyvore's go by id, or by name if that is no number."""
    names = dataset.category_names()
    ids_by_name = defaultdict(list)
    for category_id, name in names.items():
        ids_by_name[name.casefold()].append(category_id)
    is_catalogue = dataset.source.is_catalogue
    kinds: Kinds = {}
    unknown = []
    for key, kind in taxonomy.items():
        as_id = not is_catalogue and re.fullmatch(r"([0-9]{1,15})(\.0+)?", key)  # pandas may write 4 as 4.0
        ids = [int(as_id[1])] if as_id else ids_by_name.get(key.casefold(), [])
        kinds |= dict.fromkeys(ids, kind)
        unknown += [] if ids else [key]
    if unknown:
        problem = f"{origin}: the dataset has no category {some_of(unknown)}{nearest(unknown[0], names.values())}"
        if not (is_catalogue and kinds):  # a shop's table may serve other seasons too
            raise PolyprepError(problem)
        log.warning(problem)
    return kinds


def classify_categories(items: pa.Table, overrides: Kinds) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Each item's group ('unknown' for an id that no table has) and semantic category."""

    def look_up(kinds: Kinds) -> list[pa.ChunkedArray]:
        found = pc.index_in(items["category_id"], pa.array(list(kinds), pa.int64()))
        return [pa.array([kind[part] for kind in kinds.values()], pa.string()).take(found) for part in (0, 1)]

    own = items["semantic_category"]
    stated = [pc.if_else(own.is_valid(), "fashion", None), own]  # a source that states one holds only fashion
    built_in: Kinds = {int(key): kind for key, kind in read_taxonomy(BUILT_IN).items()}
    sources = zip(look_up(overrides), stated, look_up(built_in), strict=True)
    group, semantic = (pc.coalesce(*choices, "unknown") for choices in sources)
    return group, semantic


def stored_kinds(dataset: Dataset, rows: pa.Table) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """What `classify_categories` gives for any items or products, under the taxonomy of the dataset's filter."""
    step = dataset.folder.steps.get("filter")
    taxonomy = FilterSettings(**step.settings).taxonomy if step else None
    return classify_categories(rows, kinds_by_id(taxonomy if isinstance(taxonomy, dict) else {}, dataset, "taxonomy"))
