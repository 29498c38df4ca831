"""Finding, reading and validating the label files of a dump."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from polyprep.dataset.splits import SPLITS
from polyprep.sources.recognition import Kind, kind_of_content, split_in_path
from polyprep.store.errors import PolyprepError, first_problem
from polyprep.store.files import FileTree
from polyprep.store.members import MAX_LABEL_BYTES, Member

MAX_OUTFIT_ITEMS = 100
LENIENT = ConfigDict(extra="allow", coerce_numbers_to_str=True)
_blank_is_null = BeforeValidator(lambda value: None if value == "" else value)

Id = Annotated[int, Field(ge=0, lt=10**15)]
Index = Annotated[int, Field(ge=0, lt=1000)]
Count = Annotated[Id | None, _blank_is_null]
Price = Annotated[float | None, _blank_is_null]


@dataclass
class Dump:
    """What a reader of Polyvore data returns. Items come outfit by outfit."""

    source: str
    outfits: pa.Table  # tables.OUTFIT_LABELS
    items: pa.Table  # tables.ITEM_LABELS
    tids: pa.ChunkedArray  # Polyvore's product id for each item, as text; null where unknown
    category_names: dict[int, str]
    split_files: dict[str | None, Member]  # under None, one whose outfits have no split
    compatibility_files: dict[str, Member] = field(default_factory=dict)
    blank_files: dict[str, Member] = field(default_factory=dict)
    variant: str | None = None
    max_items: int | None = None  # the filter's default


class LabelFiles:
    """The label files of a dump, by name in any letter case and at any depth."""

    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self.path = tree.path
        self.members = [member for member in tree.members if not member.is_image]
        self.hashes: dict[str, str] = {}

    def find(self, *names: str) -> Member | None:
        """The file whose path ends in one of these names."""
        endings = tuple(f"/{name}" for name in names)
        return self.one_of([member for member in self.members if f"/{member.name.lower()}".endswith(endings)])

    def one_of(self, found: list[Member]) -> Member | None:
        """Several files for one purpose must be copies."""
        for other in found[1:]:
            if self.content(other) != self.content(found[0]):
                raise PolyprepError(f"{self.path}: {found[0].name} and {other.name} differ; name the folder of one")
        return found[0] if found else None

    def find_each(self, pattern: str) -> dict[str, Member]:
        """By split: the file whose path ends in the pattern, with the split's name for its braces."""
        return {split: member for split in SPLITS if (member := self.find(pattern.format(split)))}

    @cached_property
    def kinds(self) -> dict[Member, Kind | None]:
        """What each file holds, whatever its name."""
        return {member: kind_of_content(member) for member in self.members}

    def holding(self, kind: Kind) -> list[Member]:
        return [member for member, found in self.kinds.items() if found == kind]

    def split_files(self, usual: dict[str, Member], candidates: list[Member]) -> dict[str | None, Member]:
        """The files with the `usual` names, and for any other split the candidate whose path names it."""
        by_split = {split: [member for member in candidates if split_in_path(member) == split] for split in SPLITS}
        found: dict[str | None, Member] = {
            split: member for split in SPLITS if (member := usual.get(split) or self.one_of(by_split[split]))
        }
        unplaced = [member for member in candidates if split_in_path(member) is None]
        if len(unplaced) == 1 and not found:
            return {None: unplaced[0]}
        if unplaced and len(found) < len(SPLITS):
            raise self.error(
                unplaced[0],
                "holds outfits, but its name tells no split; put train, valid or test in it, or move it away",
            )
        return found

    def error(self, member: Member, cause: str) -> PolyprepError:
        return PolyprepError(f"{self.tree.location(member)}: {cause}")

    def content(self, member: Member) -> bytes:
        if member.size > MAX_LABEL_BYTES:
            raise self.error(member, f"larger than the limit of {MAX_LABEL_BYTES >> 30} GB")
        return member.read()

    def text(self, member: Member) -> str:
        data = self.content(member)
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
