"""The commands that use a run on outfits."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.options import PATH, Command, example, flags, given, json_flag
from polyprep.cli.output import print_json, print_table
from polyprep.scoring.settings import CompleteSettings, ScoreSettings, StyleSettings
from polyprep.store.console import cell

run_argument = click.argument("run", type=PATH)


def _item_parameters(command: Command) -> Command:
    pairs = click.option(
        "--item", "pairs", nargs=2, multiple=True, metavar="IMAGE|- TEXT", help="An item with text (repeatable)."
    )
    return click.argument("images", nargs=-1, type=PATH, metavar="[IMAGE]...")(pairs(command))


def _items(images: tuple[Path], pairs: tuple[tuple[str, str]]) -> list[Any]:
    return [*((None if image == "-" else image, text) for image, text in pairs), *images]


def print_score(result: Any) -> None:
    click.echo(f"Compatibility: {result.score:.3f} ({'' if result.compatible else 'not '}compatible)")
    if result.problem:
        click.echo(f"Not an outfit: {result.problem}")
    for keyword, value in result.styles.items():
        click.echo(f"As {keyword}: {cell(value)}")
    best = ", ".join(f"{keyword} {value:.3f}" for keyword, value in result.best_styles.items())
    click.echo(f"Best styles: {best or 'none, since style needs item text or a CLIP or SigLIP encoder'}")
    if result.least_fitting is not None:
        click.echo(f"Fits least: {result.items[result.least_fitting]}")


def print_completion(result: Any) -> None:
    for kind, suggestions in result.suggestions.items():
        rows = [
            [rank, each.score, each.product_id, each.category, each.name] for rank, each in enumerate(suggestions, 1)
        ]
        click.secho(kind if rows else f"{kind}: none is on offer\n", bold=True)
        print_table(["rank", "score", "product", "category", "name" * any(row[-1] for row in rows)], rows)
    rows = [
        [*([rank, outfit.score] if place == 0 else ["", ""]), each.product_id, each.category, each.name]
        for rank, outfit in enumerate(result.outfits, 1)
        for place, each in enumerate(outfit.products)
    ]
    print_table(["outfit", "score", "product", "category", "name" * any(row[-1] for row in rows)], rows)
    if not (result.suggestions or result.outfits):
        click.echo("Nothing on offer adds to these items.")


def _print_frame(table: Any, as_json: bool) -> None:
    cells = table.astype(object).where(table.notna(), None)
    if as_json:
        print_json(cells.to_dict("records"))
    else:
        print_table(list(table), cells.astype(dict.fromkeys(table.select_dtypes(bool), str)).to_numpy().tolist())


@click.command(
    epilog=example(
        'score runs/weighted --item top.jpg "lace blouse" --item - "maxi skirt" shoes.jpg --style boho',
        "score runs/shop --product 007 --product B-12",
        "score runs/shop --batch outfits.csv --out scores.csv",
    )
)
@run_argument
@_item_parameters
@flags(ScoreSettings)
@json_flag
def score(run: Path, images: tuple[Path], pairs: tuple[tuple[str, str]], as_json: bool, **settings: Any) -> None:
    """Score an outfit, or a file of them, overall and by style."""
    result: Any = polyprep.score(run, _items(images, pairs), **given(settings))
    if settings["out"] and not as_json:
        click.echo(
            f"Scores: {settings['out']} ({result['compatible'].sum():,} of {len(result):,} outfits are compatible)"
        )
    elif settings["batch"]:
        _print_frame(result, as_json)
    elif as_json:
        print_json(vars(result))
    else:
        print_score(result)


@click.command(
    epilog=example(
        'complete runs/weighted --item - "white silk blouse" --item - "black pencil skirt" --wanted shoes',
        "complete runs/shop --product 007 --only in-stock.csv --report outfits.html",
        "complete runs/shop --dataset data/next-season --batch questions.csv --out suggestions.csv",
    )
)
@run_argument
@_item_parameters
@flags(CompleteSettings)
@json_flag
def complete(run: Path, images: tuple[Path], pairs: tuple[tuple[str, str]], as_json: bool, **settings: Any) -> None:
    """Suggest the products that go with some items, or whole outfits.

    A batch may have a `wanted` column. An outfit that names nothing there takes --wanted.
    """
    result: Any = polyprep.complete(run, _items(images, pairs), **given(settings))
    if settings["out"] and not as_json:
        click.echo(f"Suggestions: {settings['out']} ({len(result):,}, for {result['outfit_id'].nunique():,} outfits)")
    elif settings["batch"] and (as_json or not settings["report"]):
        _print_frame(result, as_json)
    elif as_json:
        print_json(asdict(result))
    elif not settings["batch"]:
        print_completion(result)
    if settings["report"] and not as_json:
        click.echo(f"Report: {settings['report']}")


@click.command(epilog=example("style runs/weighted --out styles.csv --method multi"))
@run_argument
@flags(StyleSettings)
def style(run: Path, **settings: Any) -> None:
    """Score every outfit of a split by style."""
    table = polyprep.style(run, **given(settings))
    firsts = table.iloc[:, 2:].dropna().idxmax(axis=1).value_counts()
    print_table(["best style", "outfits"], firsts.items())
    if settings["out"]:
        click.echo(f"Scores: {settings['out']}")
