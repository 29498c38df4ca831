"""The group and semantic category of each of Polyvore's category ids."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from polyprep.curate.settings import Taxonomy
from polyprep.store.columns import is_missing
from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.table_reader import read_table, texts

BUILT_IN = Path(__file__).with_name("taxonomy.csv")


def read_taxonomy(path: Path) -> Taxonomy:
    taxonomy: Taxonomy = {}
    shape = TypeAdapter(Taxonomy)
    table = read_table(path, ["category_id", "group"])
    columns = (texts(table, name) for name in ("category_id", "group", "semantic_category"))
    for category_id, group, semantic in zip(*columns, strict=True):
        kind = (group.lower(), None if is_missing(semantic) else semantic.lower())
        try:
            [(category, checked)] = shape.validate_python({category_id: kind}).items()
        except ValidationError as error:
            raise PolyprepError(f"{path}: category {category_id!r}: {first_problem(error, skip=2)}") from None
        if taxonomy.setdefault(category, checked) != checked:
            raise PolyprepError(f"{path}: category {category} has two rows that disagree")
    return taxonomy
