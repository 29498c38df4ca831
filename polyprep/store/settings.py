"""The base of every settings class. A step's flags, recipe keys and fingerprint all come from its class."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyprep.store.errors import PolyprepError, SettingsError, first_problem, suggestion

PathLike = str | os.PathLike[str]
Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
Part = TypeVar("Part", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: PathLike | None = None) -> Self:
        where = f"{origin}: " if origin else ""
        for key in values:
            if key not in cls.model_fields:
                raise SettingsError(f"{where}unknown setting {key!r}; {suggestion(str(key), cls.model_fields)}")
        # A lone value may stand for a list of one.
        lists = {name for name, field in cls.model_fields.items() if get_origin(field.annotation) is tuple}
        values = {k: [v] if k in lists and isinstance(v, str | int) else v for k, v in values.items()}
        try:
            return cls.model_validate(values)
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
