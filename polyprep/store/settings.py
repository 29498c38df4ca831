"""The base of every settings class. A step's flags, recipe keys and fingerprint all come from its class."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyprep.store.errors import PolyprepError, SettingsError, first_problem, suggestion

PathLike = str | os.PathLike[str]
SWITCH = "switch"
Switch = Annotated[bool, SWITCH]  # a stored setting, so its flag has a --no- form to undo it
# Marks a setting that came after its step's first release. At its default it is not stored, so no fingerprint changes.
ADDED = "added"


class Typed(NamedTuple):
    """Marks a setting whose flag takes text of this `form`, which the setting's own validator reads."""

    form: str
    repeatable: bool = False


def leaves(annotation: Any) -> Iterator[Any]:
    """The plain types and literal values in an annotation."""
    parts = get_args(annotation)
    if get_origin(annotation) is Literal:
        yield from parts
    elif get_origin(annotation) is Annotated:
        yield from leaves(parts[0])
    elif parts:
        yield from (leaf for part in parts for leaf in leaves(part))
    elif annotation not in (NoneType, ...):
        yield annotation


def _tidy(value: Any, annotation: Any) -> Any:
    """A choice may come in any letter case, a lone value may stand for a list of one, and `~` is the home folder."""
    if isinstance(value, str | os.PathLike) and Path in leaves(annotation):
        return os.path.expanduser(value)
    if get_origin(annotation) is tuple and isinstance(value, str | int | list | tuple):
        values = [value] if isinstance(value, str | int) else value
        return [_tidy(each, get_args(annotation)[0]) for each in values]
    is_choice = isinstance(next(leaves(annotation)), str)
    return value.lower() if is_choice and isinstance(value, str) else value


class Settings(BaseModel):
    """Frozen, checked settings. Each field's description serves the flag's help and the function's docstring."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: PathLike | None = None) -> Self:
        where = f"{origin}: " if origin else ""
        for key in values:
            if key not in cls.model_fields:
                raise SettingsError(f"{where}unknown setting {key!r}; {suggestion(str(key), cls.model_fields)}")
        try:
            return cls.model_validate(
                {key: _tidy(value, cls.model_fields[key].annotation) for key, value in values.items()}
            )
        except ValidationError as error:
            raise SettingsError(where + first_problem(error)) from None

    @classmethod
    def from_recipe(cls, recipe: PathLike | None, overrides: Mapping[str, Any]) -> Self:
        return cls.parse({**(read_yaml(recipe) if recipe else {}), **overrides}, recipe)

    def part[Part: Settings](self, kind: type[Part]) -> Part:
        """The settings of one step, out of those of a command that runs several."""
        return kind(**{name: value for name, value in self.given().items() if name in kind.model_fields})

    def given(self) -> dict[str, Any]:
        """The settings that were stated, and not left at their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def plain(self) -> dict[str, Any]:
        """The settings as they are stored."""
        unstored = {
            name
            for name, field in type(self).model_fields.items()
            if ADDED in field.metadata and getattr(self, name) == field.get_default(call_default_factory=True)
        }
        return self.model_dump(mode="json", exclude=unstored)


class Reset(Settings):
    """For a command whose settings otherwise keep their stored values."""

    reset: bool = Field(False, description="Give each setting that is not given its default, not its stored value.")


class Jobs(Settings):
    """How work is spread. It never changes a result, so no fingerprint holds it."""

    jobs: int | None = Field(None, ge=1, le=1024, description="Parallel workers.  [default: one per core]")


class Workers(Jobs):
    """For work that can also run on a cluster."""

    scheduler: str | None = Field(None, description="Address of a Dask scheduler that runs the shard work.")


class _StrictLoader(yaml.CSafeLoader):
    """PyYAML lets the last of two equal keys win, in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _StrictLoader)


def parse_yaml(text: bytes, origin: PathLike) -> dict[str, Any]:
    try:
        values = load_yaml(text)
    except yaml.YAMLError as error:
        raise PolyprepError(f"{origin}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise PolyprepError(f"{origin}: expected lines of the form 'key: value'")
    return values or {}


def read_yaml(path: PathLike) -> dict[str, Any]:
    try:
        return parse_yaml(Path(path).read_bytes(), path)
    except OSError as error:
        raise PolyprepError(f"{path}: {error.strerror}") from None


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]
