"""Write the stubs through which editors and type checkers see the public names. `make stubs` runs this."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import get_args

import polyprep
import polyprep.display
from polyprep.store.settings import PathLike

HEADER = """# Written by `make stubs` from the settings classes. Do not edit.
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Optional, Union, overload

import numpy
import pandas
"""
# How `inspect` spells a type, and how the stub does.
SPELLINGS = {
    r"\b(collections\.abc|typing|pathlib(\._local)?|polyprep(\.\w+)+)\.(?=[A-Z])": "",
    r"\bpandas(\.\w+)*\.DataFrame": "pandas.DataFrame",
    r"\bNoneType\b": "None",
}


def _overloads(signature: inspect.Signature) -> list[inspect.Signature]:
    """A function that takes a `batch` returns a table if it is given one, and otherwise one result."""
    if "batch" not in signature.parameters:
        return [signature]
    batch = signature.parameters["batch"]
    forms = batch.replace(annotation=None), batch.replace(annotation=PathLike, default=batch.empty)
    return [
        signature.replace(parameters=list((signature.parameters | {"batch": form}).values()), return_annotation=result)
        for form, result in zip(forms, get_args(signature.return_annotation), strict=True)
    ]


def _spelt(signature: inspect.Signature) -> str:
    text = str(signature)
    for pattern, spelling in SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return text


def _declaration(name: str, value: object) -> tuple[str, str]:
    """The name's import, or else its definition."""
    if isinstance(value, ModuleType):
        return f"from polyprep import {name} as {name}\n", ""
    if not (callable(value) and "__signature__" in vars(value)):
        return f"from {value.__module__} import {name} as {name}\n", ""
    signatures = _overloads(inspect.signature(value))
    decorator = "@overload\n" if len(signatures) > 1 else ""
    docstring = textwrap.indent(f'"""{value.__doc__}\n"""', "    ")
    return "", "".join(f"{decorator}def {name}{_spelt(signature)}:\n{docstring}\n\n" for signature in signatures)


def _ruff(text: str, *command: str) -> str:
    arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", "polyprep/__init__.pyi"]
    return subprocess.run(arguments, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def stub_of(package: ModuleType) -> str:
    imports, definitions = zip(*(_declaration(name, getattr(package, name)) for name in package.__all__), strict=True)
    version = "__version__: str\n" if package is polyprep else ""
    text = "".join([HEADER, *imports, version, *definitions])
    return _ruff(_ruff(text, "check", "--fix-only", "--unsafe-fixes"), "format")


def stub_file(package: ModuleType) -> Path:
    return Path(inspect.getfile(package)).with_suffix(".pyi")


PACKAGES = [polyprep, polyprep.display]

if __name__ == "__main__":
    for package in PACKAGES:
        stub_file(package).write_text(stub_of(package), encoding="utf-8")
