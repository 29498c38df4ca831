"""What `info`, and each command that changes a folder, prints about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.output import print_table
from polyprep.curate.settings import BY_OUTFIT, BY_PRODUCT
from polyprep.dataset.source import Source
from polyprep.reports.tables import negative_sets_table, rejects_table, selection_table
from polyprep.store.errors import some_of


def triple(values: Sequence[float]) -> str:
    return " ".join(f"{value:.6f}" for value in values)


def _conversion(source: Source) -> None:
    outfits = sum(source.outfits.values())
    items = sum(source.items.values())
    name = " ".join(filter(None, [source.name, source.variant]))
    click.echo(f"Source: {name}, {outfits:,} outfits and {items:,} items, of {source.products:,} products")
    if source.attributes:
        click.echo(f"Attributes: {some_of(source.attributes, 20)}")
    if split := source.split:
        units = {BY_OUTFIT: "looks", BY_PRODUCT: "products"}.get(split.by, "values")
        dropped = f"; the filter drops {split.items_outside:,} items for that" if split.items_outside else ""
        click.echo(f"Split: by {split.by}, with each of {split.groups:,} {units} in one split{dropped}")
    owners, noun = (source.products, "products") if source.is_catalogue else (items, "items")
    for layout, count in source.image_layouts.items():
        click.echo(f"Images: laid out as {layout}, covering {count:,} of {owners:,} {noun} ({count / owners:.1%})")
    if not source.image_layouts:
        click.echo("Images: none")
    if errors := source.image_errors:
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
    _conversion(Source.model_validate(steps["convert"]))
    if as_changed and steps["convert"]["image_errors"]:
        _name_bad_images(polyprep.Dataset(path))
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


def _name_bad_images(dataset: "polyprep.Dataset") -> None:
    from polyprep.curate.selection import photo_label  # it imports NumPy, which `--help` must not wait for

    table, ids = ("products", ["product_id"]) if dataset.source.is_catalogue else ("items", ["set_id", "index"])
    owners = dataset.table(table, [*ids, "image_file", "image_error"])
    bad = owners.filter(owners["image_error"].is_valid()).to_pylist()
    names = [f"{photo_label(row)} ({row['image_error']})" for row in bad]
    names.sort(key=lambda name: name.endswith("(missing)"))
    click.echo(f"No usable image: {some_of(names, 20)}. The {table} table lists all, in image_error.\n", err=True)
