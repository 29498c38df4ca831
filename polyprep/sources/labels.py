"""Finding, reading and validating the label files of a dump."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.files import MAX_LABEL_BYTES, FileTree, Member

MAX_OUTFIT_ITEMS = 100
LENIENT = ConfigDict(extra="allow", coerce_numbers_to_str=True)
_blank_is_null = BeforeValidator(lambda value: None if value == "" else value)

Id = Annotated[int, Field(ge=0, lt=10**15)]
Index = Annotated[int, Field(ge=0, lt=1000)]
Count = Annotated[Id | None, _blank_is_null]
Price = Annotated[float | None, _blank_is_null]


@dataclass
class Dump:
    """What a reader returns. Outfits come split by split, and items outfit by outfit."""

    source: str
    outfits: pa.Table  # tables.OUTFITS
    items: pa.Table  # tables.ITEM_LABELS
    tids: pa.ChunkedArray  # Polyvore's product id for each item, as text; null where unknown
    category_names: dict[int, str]
    split_files: dict[str, Member]
    compatibility_files: dict[str, Member] = field(default_factory=dict)
    blank_files: dict[str, Member] = field(default_factory=dict)
    variant: str | None = None
    max_items: int | None = None  # the filter's default


class LabelFiles:
    """The label files of a dump, by name in any letter case and at any depth."""

    def __init__(self, tree: FileTree) -> None:
        self.path = tree.path
        self.members = [member for member in tree.members if not member.is_image]
        self.hashes: dict[str, str] = {}

    def find(self, *names: str) -> Member | None:
        """The file whose path ends in one of these names."""
        endings = tuple(f"/{name}" for name in names)
        found = [member for member in self.members if f"/{member.name.lower()}".endswith(endings)]
        for other in found[1:]:
            if self._bytes(other) != self._bytes(found[0]):
                raise PolyprepError(f"{self.path}: {found[0].name} and {other.name} differ; name the folder of one")
        return found[0] if found else None

    def find_each(self, pattern: str, splits: Sequence[str]) -> dict[str, Member]:
        return {split: member for split in splits if (member := self.find(pattern.format(split)))}

    def error(self, member: Member, cause: str) -> PolyprepError:
        return PolyprepError(f"{self.path / member.name}: {cause}")

    def _bytes(self, member: Member) -> bytes:
        if member.size > MAX_LABEL_BYTES:
            raise self.error(member, f"larger than the limit of {MAX_LABEL_BYTES >> 30} GB")
        return member.read()

    def text(self, member: Member) -> str:
        data = self._bytes(member)
        self.hashes[member.basename] = hashlib.sha256(data).hexdigest()
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self.error(member, f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None

    def records(self, member: Member, shape: TypeAdapter[Any]) -> Any:
        """A JSON file, validated. An error names the record."""
        try:
            values = json.loads(self.text(member))
        except (ValueError, RecursionError) as error:
            raise self.error(member, f"not valid JSON ({error}); fetch or repair the file") from None
        try:
            return shape.validate_python(values)
        except ValidationError as error:
            where = error.errors()[0]["loc"]
            record = f"{_record_name(values, where[0])}: " if where else ""
            raise self.error(member, record + first_problem(error, skip=1)) from None


def _record_name(values: Any, key: int | str) -> str:
    if isinstance(key, str):
        return f"record {key!r}"
    set_id = values[key].get("set_id") if isinstance(values[key], dict) else None
    return f"record {key + 1}" + (f" (set {set_id!s:.30})" if set_id else "")


def extra_json(record: dict[str, Any], known: frozenset[str]) -> str | None:
    """The fields that have no column, so that conversion loses nothing."""
    if known.issuperset(record):
        return None
    return json.dumps({key: value for key, value in record.items() if key not in known})


def to_table(records: list[dict[str, Any]], schema: pa.Schema, keys: dict[str, str]) -> pa.Table:
    """Records as a table. `keys` gives the record's key for each column that has another name."""
    columns = [[record.get(keys.get(name, name)) for record in records] for name in schema.names]
    return pa.table([_column(values, kind) for values, kind in zip(columns, schema.types, strict=True)], schema=schema)


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError:  # Polyvore cut descriptions short, which can leave half an emoji
        return pa.array([text and text.encode(errors="replace").decode() for text in values], kind)


Reader = Callable[[LabelFiles, str | None], Dump | None]
