"""The base of every settings class. A step's flags, recipe keys and fingerprint all come from its class."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyprep.store.errors import PolyprepError, SettingsError, first_problem, suggestion

PathLike = str | os.PathLike[str]
Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
Part = TypeVar("Part", bound="Settings")


def leaves(annotation: Any) -> Iterator[Any]:
    """The plain types and literal values in an annotation."""
    parts = get_args(annotation)
    if get_origin(annotation) is Literal:
        yield from parts
    elif parts:
        yield from (leaf for part in parts for leaf in leaves(part))
    elif annotation not in (NoneType, ...):
        yield annotation


def _tidy(value: Any, annotation: Any) -> Any:
    """A choice may come in any letter case, and a lone value may stand for a list of one."""
    if get_origin(annotation) is tuple and isinstance(value, str | int | list | tuple):
        return [_tidy(each, get_args(annotation)[0]) for each in ([value] if isinstance(value, str | int) else value)]
    return value.lower() if isinstance(value, str) and isinstance(next(leaves(annotation)), str) else value


class Settings(BaseModel):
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

    def part(self, kind: type[Part]) -> Part:
        """The settings of one step, out of those of a command that runs several."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Jobs(Settings):
    """How work is spread. It never changes a result, so no fingerprint holds it."""

    jobs: int | None = Field(None, ge=1, le=1024, description="Parallel workers.  [default: one per core]")


class Workers(Jobs):
    scheduler: str | None = Field(None, description="Address of a Dask scheduler that runs the shard work.")


def read_yaml(path: PathLike) -> dict[str, Any]:
    try:
        values = yaml.load(Path(path).read_bytes(), yaml.CSafeLoader)
    except OSError as error:
        raise PolyprepError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise PolyprepError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise PolyprepError(f"{path}: expected lines of the form 'key: value'")
    return values or {}


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]
