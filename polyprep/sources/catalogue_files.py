"""Finding a catalogue's two tables, and the column that plays each role in them."""

import tempfile
from pathlib import Path, PurePosixPath

import pyarrow as pa

from polyprep.sources.labels import LabelFiles
from polyprep.sources.settings import ROLES, ConvertSettings
from polyprep.store.columns import column_name, text_column
from polyprep.store.disk import file_sha256
from polyprep.store.errors import MissingColumn, PolyprepError, nearest, some_of
from polyprep.store.members import LABEL_SUFFIXES, PARQUET_SUFFIXES, Member, single_file
from polyprep.store.parquet_photos import holds_bytes
from polyprep.store.settings import fingerprint
from polyprep.store.user_table import UserTable

HEADER_BYTES = 4096
OWN_ROLE = {"products": "category", "outfits": "outfit_id"}  # what each table must have, besides `product_id`


def _files_at(path: Path) -> list[Path]:
    """A table is one file, or a folder of Parquet files."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def table_stamps(settings: ConvertSettings) -> list[str]:
    """They change when a named table does, wherever it lies."""
    named = [path for path in (settings.products, settings.outfits) if path]
    return [*map(str, named), *(single_file(file).stamp for path in named if path.exists() for file in _files_at(path))]


def usual_tables(files: LabelFiles, table: str) -> list[Path | Member]:
    """Those called `products.*` or `outfits.*` that lie nearest the top."""
    names = [table + suffix for suffix in (*LABEL_SUFFIXES, *PARQUET_SUFFIXES)]
    found = [member for member in files.members if member.basename in names and not files.kinds[member]]
    depth = min((member.name.count("/") for member in found), default=0)
    parquet_folders = [files.path / name for name in names if (files.path / name).is_dir()]
    return [*parquet_folders, *(member for member in found if member.name.count("/") == depth)]


def _locate(files: LabelFiles, table: str, named: Path | None) -> Path | Member:
    if named and named.exists():
        return named
    if named:
        within = named.relative_to(files.path.resolve()) if named.is_relative_to(files.path.resolve()) else named
        if member := files.find(within.as_posix().lower()):
            return member
        raise PolyprepError(f"{named}: no such file{nearest(named.name, [member.name for member in files.members])}")
    found = usual_tables(files, table)
    if len(found) == 1:
        return found[0]
    cause = f"both {found[0].name} and {found[1].name}" if found else f"no {table}.* table"
    seen = "" if found else f". It holds {some_of([member.name for member in files.members], 12) or 'no table'}"
    raise PolyprepError(f"{files.path}: has {cause}; name one with --{table}{seen}")


def _read(files: LabelFiles, table: str, place: Path | Member, required: list[str], any_of: list[str]) -> UserTable:
    def read_path(path: Path, shown_as: Path) -> UserTable:
        files.hashes[table] = fingerprint([file_sha256(file) for file in _files_at(path)])
        return UserTable(path, required, any_of, shown_as)

    if isinstance(place, Path):
        return read_path(place, place)
    location = files.tree.location(place)
    if files.path.is_dir():
        return read_path(location, location)
    with tempfile.TemporaryDirectory() as work:  # the reader goes by a file's suffix
        copy = Path(work, table + "".join(PurePosixPath(place.basename).suffixes[-2:]))
        copy.write_bytes(files.content(place))
        return read_path(copy, location)


class RoleTable:
    """One of the two tables. `columns` has the name of the column for each role that it fills."""

    def __init__(self, files: LabelFiles, table: str, settings: ConvertSettings) -> None:
        def named(role: str) -> str | None:
            name = settings.column.get(f"{table}.{role}") or settings.column.get(role)
            return column_name(name) if name else None

        self.named = {role: name for role in ROLES[table] if (name := named(role))}
        required = [self.named.get(OWN_ROLE[table], OWN_ROLE[table])]
        # The name given for `product_id` may be that of one table alone.
        product_columns = list(dict.fromkeys([self.named.get("product_id", "product_id"), "product_id"]))
        place = _locate(files, table, getattr(settings, table))
        try:
            self.user_table = _read(files, table, place, required, product_columns)
        except MissingColumn as error:
            raise PolyprepError(f"{error} (--column ROLE=NAME gives a role another name)") from None
        self.path, self.table = self.user_table.path, self.user_table.table

        self.columns = {role: name for role, name in self.named.items() if self.user_table.has(name)}
        for role in ROLES[table]:
            if role not in self.columns and self.user_table.has(role) and role not in self.columns.values():
                self.columns[role] = role

    def __len__(self) -> int:
        return len(self.table)

    def _holds_text(self, column: str) -> bool:
        return not holds_bytes(self.table[column].type)

    def texts(self, role: str) -> pa.Array:
        """Null for an empty cell, and all null if no column has the role."""
        if role not in self.columns or not self._holds_text(self.columns[role]):
            return pa.nulls(len(self), pa.string())
        return text_column(self.table[self.columns[role]])

    def ids(self, role: str) -> pa.Array:
        ids = self.texts(role)
        if ids.null_count:
            raise self.error(ids.is_null().index(True).as_py(), f"its {self.columns.get(role, role)} is empty")
        return ids

    def other_columns(self) -> dict[str, pa.Array]:
        others = [name for name in self.table.column_names if name not in self.columns.values()]
        return {name: text_column(self.table[name]) for name in others if self._holds_text(name)}

    def error(self, row: int, cause: str) -> PolyprepError:
        return PolyprepError(f"{self.path}: data row {row + 1}: {cause}")


def _lacks_outfits(files: LabelFiles, settings: ConvertSettings) -> bool:
    """Whether nothing speaks of an outfits table: no file, and no column that only it could have."""
    roles = [key.rpartition(".") for key in settings.column]
    names_its_column = any(table == "outfits" or role not in ROLES["products"] for table, _, role in roles)
    if settings.outfits or names_its_column or usual_tables(files, "outfits"):
        return False
    # Somebody who names neither table may not know that theirs goes by another name.
    tables = [member for member in files.members if member.basename.endswith(LABEL_SUFFIXES)]
    is_misnamed = any(
        "outfit" in member.basename or b"outfit_id" in member.read(HEADER_BYTES).lower() for member in tables
    )
    return bool(settings.products) or not is_misnamed


def read_role_tables(files: LabelFiles, settings: ConvertSettings) -> tuple[RoleTable, RoleTable | None]:
    """The products and, if there are any, the outfits. A column that was named must be in one that has its role."""
    present = ["products"] if _lacks_outfits(files, settings) else ["products", "outfits"]
    tables = {table: RoleTable(files, table, settings) for table in present}
    for key, given in settings.column.items():
        only_table, _, role = key.rpartition(".")
        meant = [table for name, table in tables.items() if role in ROLES[name] and only_table in ("", name)]
        names = [name for table in meant for name in table.table.column_names]
        if column_name(given) not in names:
            paths = " and ".join(str(table.path) for table in meant)
            raise PolyprepError(f"{paths}: no column {given!r} for the role {role}{nearest(given, names)}")
    return tables["products"], tables.get("outfits")
