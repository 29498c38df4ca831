"""The group and semantic category of each of Polyvore's category ids."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from polyprep.curate.settings import Taxonomy
from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.spreadsheet import read_spreadsheet

BUILT_IN = Path(__file__).with_name("taxonomy.csv")


def read_taxonomy(path: Path) -> Taxonomy:
    taxonomy: Taxonomy = {}
    shape = TypeAdapter(Taxonomy)
    for row in read_spreadsheet(path, ["category_id", "group"]).to_pylist():
        kind = (str(row["group"]).lower(), (row.get("semantic_category") or "unknown").lower())
        try:
            [(category, checked)] = shape.validate_python({row["category_id"]: kind}).items()
        except ValidationError as error:
            raise PolyprepError(f"{path}: category {row['category_id']!r}: {first_problem(error, skip=2)}") from None
        if taxonomy.setdefault(category, checked) != checked:
            raise PolyprepError(f"{path}: category {category} has two rows that disagree")
    return taxonomy
