"""Flags made from settings classes, so that a flag means the same in every command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

import click
import yaml
from pydantic.fields import FieldInfo

from polyprep.store.settings import SWITCH, Settings, Typed, leaves, load_yaml

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")


def _option(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    flag = name.replace("_", "-")
    kinds = list(leaves(field.annotation))
    details: dict[str, Any] = {"help": field.description, "multiple": get_origin(field.annotation) is tuple}
    if SWITCH in field.metadata:
        return click.option(
            f"--{flag}/--no-{flag}", name, default=field.default, show_default=field.default is not None, **details
        )
    for marker in field.metadata:
        if isinstance(marker, Typed):
            return click.option(
                f"--{flag}", name, metavar=marker.form, multiple=marker.repeatable, help=field.description
            )
    if kinds == [bool]:
        return click.option(f"--{flag}", name, is_flag=True, **details)
    if isinstance(kinds[0], str):  # the settings class checks the choice, for flags and recipes alike
        details["metavar"] = f"[{'|'.join(kinds)}]"
    else:
        details["type"] = PATH if kinds[0] is Path else kinds[0]
    if field.default not in (None, ()):
        details |= {"default": field.default, "show_default": True}
    return click.option(*([f"-{flag}"] if len(flag) == 1 else []), f"--{flag}", name, **details)


def flags(settings: type[Settings]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name, field in reversed(settings.model_fields.items()):
            command = _option(name, field)(command)
        return command

    return decorate


def _parse_overrides(context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    overrides = {}
    taken = {"recipe", *(each.name for each in context.command.params if isinstance(each, click.Argument))}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or key in taken:
            raise click.BadParameter(f"{pair!r} is not of the form key=value, for a key of the recipe")
        try:  # anything else stays text, which the settings class converts
            value = load_yaml(text) if text.startswith(("[", "{")) or text == "null" else text
        except yaml.YAMLError:
            raise click.BadParameter(f"{text!r} is not a YAML list or mapping") from None
        overrides[key.strip().replace("-", "_")] = value
    return overrides


set_flag = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_overrides, help="Override a recipe key."
)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that the user typed, so that the others leave a recipe's values alone."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in settings.items() if source(name) is not click.core.ParameterSource.DEFAULT}


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  polyprep {line}" for line in lines)
