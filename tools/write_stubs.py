"""Write the stubs through which editors and type checkers see the public names. `make stubs` runs this."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import polyprep
import polyprep.display

HEADER = """# Written by `make stubs` from the settings classes. Do not edit.
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Optional, Union

import numpy
import pandas
"""
# How `inspect` spells a type, and how the stub does.
SPELLINGS = {
    r"\b(collections\.abc|typing|pathlib(\._local)?|polyprep(\.\w+)+)\.(?=[A-Z])": "",
    r"\bpandas(\.\w+)*\.DataFrame": "pandas.DataFrame",
    r"\bNoneType\b": "None",
}


def _declaration(name: str, value: object) -> tuple[str, str]:
    """The name's import, or else its definition."""
    if isinstance(value, ModuleType):
        return f"from polyprep import {name} as {name}\n", ""
    if not (callable(value) and "__signature__" in vars(value)):
        return f"from {value.__module__} import {name} as {name}\n", ""
    signature = str(inspect.signature(value))
    for pattern, spelling in SPELLINGS.items():
        signature = re.sub(pattern, spelling, signature)
    docstring = textwrap.indent(f'"""{value.__doc__}\n"""', "    ")
    return "", f"def {name}{signature}:\n{docstring}\n\n"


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
