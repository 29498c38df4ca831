"""A public function's keywords, made from settings classes as the command line's flags are."""

import functools
import inspect
import operator
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from polyprep.store.errors import SettingsError, suggestion
from polyprep.store.settings import PathLike, Settings

Overrides = dict[str, Any]
DOCSTRING_WIDTH = 112


def _accepted_type(annotation: Any) -> Any:
    """What a caller may pass for a field of this type."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if annotation is Path:
        return PathLike
    if origin is Annotated:
        return _accepted_type(parts[0])
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(_accepted_type, parts))
    if origin is dict:
        return Mapping[Any, Any]
    if origin is tuple:
        each = _accepted_type(parts[0])
        return Sequence[each] if get_origin(each) is Mapping else each | Sequence[each]  # type: ignore[valid-type]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return Mapping[str, Any]
    return annotation


def _keyword(name: str, field: FieldInfo) -> inspect.Parameter:
    # A required field is one that a recipe must give, so it is no more required as a keyword than the others.
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    annotation = _accepted_type(field.annotation)
    annotation = annotation | None if field.is_required() else annotation
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _with_meanings(docstring: str, fields: Mapping[str, FieldInfo]) -> str:
    """Continue the docstring's arguments, which stand before its result, with the keywords."""
    arguments, result = inspect.cleandoc(docstring).split("\n\nReturns:")
    meanings = [
        textwrap.fill(
            f"{name}: {field.description}", DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name, field in fields.items()
    ]
    return "\n".join([arguments, *meanings]) + "\n\nReturns:" + result


def public[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Replace each keyword-only parameter of `function` with the fields of its settings class.

    A parameter annotated with the class gets the keywords parsed. One annotated `Annotated[Overrides, TheClass]` gets
    them as given, to lay over a recipe. The signature and docstring list every keyword, and so do the stubs.
    """
    signature = inspect.signature(function)
    groups = {p.name: p.annotation for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY}
    arguments = [p for p in signature.parameters.values() if p.name not in groups]
    argument_names = [argument.name for argument in arguments]
    group_of, fields = {}, {}
    for group, annotation in groups.items():
        settings_class: type[Settings] = get_args(annotation)[1] if get_origin(annotation) is Annotated else annotation
        for name, field in settings_class.model_fields.items():
            group_of[name], fields[name] = group, field

    @functools.wraps(function)
    def with_keywords(*positional: Any, **keywords: Any) -> Result:
        named = {name: keywords.pop(name) for name in argument_names if name in keywords}
        if unknown := [name for name in keywords if name not in fields]:
            raise SettingsError(f"unknown setting {unknown[0]!r}; {suggestion(unknown[0], fields)}")
        for group, annotation in groups.items():
            given = {name: value for name, value in keywords.items() if group_of[name] == group}
            named[group] = given if get_origin(annotation) is Annotated else annotation.parse(given)
        return function(*positional, **named)

    parameters = [*arguments, *(_keyword(name, field) for name, field in fields.items())]
    vars(with_keywords)["__signature__"] = signature.replace(parameters=parameters)
    with_keywords.__annotations__ = {p.name: p.annotation for p in parameters} | {"return": signature.return_annotation}
    if function.__doc__:  # `python -OO` drops it
        with_keywords.__doc__ = _with_meanings(function.__doc__, fields)
    return with_keywords
