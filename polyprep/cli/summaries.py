"""What `info`, and each command that changes a folder, prints about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.output import print_table
from polyprep.reports.tables import negative_sets_table, rejects_table, selection_table
from polyprep.store.errors import some_of


def triple(values: Sequence[float]) -> str:
    return " ".join(f"{value:.6f}" for value in values)


def _conversion(summary: dict[str, Any]) -> None:
    items = sum(summary["items"].values())
    source = " ".join(filter(None, [summary["source"], summary["variant"]]))
    click.echo(f"Source: {source}, {sum(summary['outfits'].values()):,} outfits and {items:,} items")
    for layout, count in summary["image_layouts"].items():
        click.echo(f"Images: laid out as {layout}, covering {count:,} of {items:,} items ({count / items:.1%})")
    if not summary["image_layouts"]:
        click.echo("Images: none")
    if errors := summary["image_errors"]:
        click.echo("Images not usable: " + ", ".join(f"{count:,} {error}" for error, count in errors.items()))
    click.echo()


def _pixels(steps: dict[str, Any]) -> None:
    if measured := steps.get("stats"):
        click.echo(f"Pixels: mean {triple(measured['mean'])}, std {triple(measured['std'])}")
    if normalized := steps.get("normalize"):
        aim = normalized.get("reached") or normalized["transform"]["reference"]
        verb = "Matched to" if "reached" in normalized else "Standardised by"
        click.echo(f"{verb}: mean {triple(aim['mean'])}, std {triple(aim['std'])}\n")
    elif measured:
        click.echo("Normalised nothing, since no --reference was given.\n")


def print_folder(path: Path, as_changed: bool = False) -> None:
    described = polyprep.info(path)
    steps = {name: step["summary"] for name, step in described["steps"].items()}
    click.echo(f"{described['kind'].capitalize()}: {path}")
    if described["kind"] != "dataset":
        for summary in steps.values():
            print_table(["", ""], [[key, value] for key, value in summary.items() if not isinstance(value, list)])
        return
    _conversion(steps["convert"])
    if as_changed and steps["convert"]["image_errors"]:
        _name_bad_images(path)
    if "filter" in steps:
        print_table(*selection_table(steps["filter"]["splits"]))
        print_table(*rejects_table(steps["filter"]["splits"]))
    _pixels(steps)
    sets = {name.removeprefix("negatives/"): steps[name] for name in steps if name.startswith("negatives/")}
    print_table(*negative_sets_table(sets))
    if "export/labels" in steps:
        click.echo(
            f"Export: {path / 'outfit_transformer'} ({described['steps']['export/labels']['settings']['negatives']})"
        )


def _name_bad_images(path: Path) -> None:
    items = polyprep.Dataset(path).table("items", ["set_id", "index", "image_file", "image_error"])
    names = [
        f"{item['image_file'] or '{set_id}/{index}'.format_map(item)} ({item['image_error']})"
        for item in items.filter(items["image_error"].is_valid()).to_pylist()
    ]
    names.sort(key=lambda name: name.endswith("(missing)"))
    click.echo(f"No usable image: {some_of(names, 20)}. The items table lists all, in image_error.\n", err=True)
