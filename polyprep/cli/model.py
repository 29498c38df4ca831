"""The commands that train, measure and use models."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.data import dataset_argument, path_argument
from polyprep.cli.options import PATH, example, flags, given, json_flag, set_flag
from polyprep.cli.output import print_json, print_table
from polyprep.cli.summaries import print_folder
from polyprep.encode.settings import DeviceSettings, EmbedSettings
from polyprep.reports.tables import breakdown_table, evaluation_context, metrics_table, sweep_tables
from polyprep.scoring.settings import EvaluateSettings, ScoreSettings, StyleSettings
from polyprep.store.console import cell
from polyprep.training.settings import TrainOptions
from polyprep.workflows.settings import DemoSettings

run_argument = click.argument("run", type=PATH)


def _print_evaluation(result: Mapping[str, Any]) -> None:
    click.echo(evaluation_context(result) + "\n")
    for table in (metrics_table(result), breakdown_table(result, "size"), breakdown_table(result, "likes")):
        print_table(*table)


def _print_score(result: Any) -> None:
    click.echo(f"Compatibility: {result.score:.3f} ({'' if result.compatible else 'not '}compatible)")
    if result.problem:
        click.echo(f"Not an outfit: {result.problem}")
    for keyword, value in result.styles.items():
        click.echo(f"As {keyword}: {cell(value)}")
    best = ", ".join(f"{keyword} {value:.3f}" for keyword, value in result.best_styles.items())
    click.echo(f"Best styles: {best or 'none, since style needs item text or a CLIP or SigLIP encoder'}")
    if result.least_fitting is not None:
        click.echo(f"Fits least: {result.items[result.least_fitting]}")


def _print_batch(table: Any, out: Path | None, as_json: bool) -> None:
    if out and not as_json:
        click.echo(f"Scores: {out} ({table['compatible'].sum():,} of {len(table):,} outfits are compatible)")
        return
    cells = table.astype(object).where(table.notna(), None)
    if as_json:
        print_json(cells.to_dict("records"))
    else:
        print_table(list(table), cells.astype({"compatible": str}).to_numpy().tolist())


@click.command(epilog=example("demo out"))
@click.argument("out", type=PATH)
@flags(DemoSettings)
def demo(out: Path, **settings: Any) -> None:
    """Run the whole chain on a small generated dump."""
    result = polyprep.demo(out, **given(settings))
    print_folder(out / "dataset")
    click.echo()
    _print_evaluation(result.evaluation)
    click.echo(f"A test outfit: {', '.join(result.scored.items)}")
    _print_score(result.scored)
    click.echo("\nThe data is generated: these figures show that the chain works, not how good a model is.")
    click.echo("\n".join(f"Report: {page}" for page in result.reports))


@click.command(epilog=example("embed data/maryland", "embed data/maryland --image-encoder patrickjohncyh/fashion-clip"))
@dataset_argument
@flags(EmbedSettings)
def embed(dataset: Path, **settings: Any) -> None:
    """Cache the features of a dataset's images and item names."""
    counts = polyprep.embed(dataset, **given(settings))
    click.echo(f"Cached: {' and '.join(f'{count:,} distinct {kind}' for kind, count in counts.items())}")


@click.command(
    epilog=example(
        "train data/maryland runs/weighted",
        "train data/maryland runs/baseline --set a=0 --set epochs=6",
        "train data/maryland runs/paper --recipe train/paper-weighted.yaml",
    )
)
@dataset_argument
@run_argument
@click.option("--recipe", type=PATH, help="YAML file of training settings.  [default: the built-in recipe]")
@set_flag
@flags(TrainOptions)
def train(dataset: Path, run: Path, recipe: Path | None, overrides: dict[str, Any], **options: Any) -> None:
    """Train the likes-weighted OutfitTransformer.

    Embeds first if features are missing, and resumes a run that was cut short. Common keys for --set: epochs, seed,
    a, b, negatives, resample, preset, image_encoder, text_encoder.
    """
    summary = polyprep.train(dataset, run, recipe, **overrides | given(options))
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        click.echo(
            f"Run: {run} (best epoch {summary['best_epoch']} of {summary['epochs']}, "
            f"validation AUC {cell(summary['valid_auc'])}, threshold {summary['threshold']:.3f})"
        )


@click.command(epilog=example("evaluate runs/weighted --negatives k3 --json"))
@run_argument
@flags(EvaluateSettings)
@json_flag
def evaluate(run: Path, as_json: bool, **settings: Any) -> None:
    """Measure a run on a split."""
    (print_json if as_json else _print_evaluation)(polyprep.evaluate(run, **given(settings)))


@click.command(epilog=example("sweep data/maryland sweeps/table3 --recipe train/table3.yaml --set preset=paper"))
@dataset_argument
@click.argument("out", type=PATH)
@click.option("--recipe", type=PATH, required=True, help="YAML file of variants and seeds.")
@set_flag
@flags(DeviceSettings)
def sweep(dataset: Path, out: Path, recipe: Path, overrides: dict[str, Any], **options: Any) -> None:
    """Train and compare variants over several seeds."""
    for title, table in sweep_tables(polyprep.sweep(dataset, out, recipe, **(overrides | given(options)))).items():
        click.secho(title, bold=True)
        print_table(*table)
    click.echo(f"Report: {out / 'report.html'}")


@click.command(
    epilog=example(
        'score runs/weighted --item top.jpg "lace blouse" --item - "maxi skirt" shoes.jpg --style boho',
        "score runs/shop --product 007 --product B-12",
        "score runs/shop --batch outfits.csv --out scores.csv",
    )
)
@run_argument
@click.argument("images", nargs=-1, type=PATH, metavar="[IMAGE]...")
@click.option("--item", "pairs", nargs=2, multiple=True, metavar="IMAGE|- TEXT", help="An item with text (repeatable).")
@flags(ScoreSettings)
@json_flag
def score(run: Path, images: tuple[Path], pairs: tuple[tuple[str, str]], as_json: bool, **settings: Any) -> None:
    """Score an outfit, or a file of them, overall and by style."""
    items = [(None if image == "-" else image, text) for image, text in pairs]
    result = polyprep.score(run, [*items, *images], **given(settings))
    if settings["batch"]:
        _print_batch(result, settings["out"], as_json)
    elif as_json:
        print_json(vars(result))
    else:
        _print_score(result)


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


@click.command(epilog=example("report data/maryland", "report runs/weighted --out weighted.html"))
@path_argument
@click.option("--out", type=PATH, help="File to write.  [default: PATH/report.html]")
def report(path: Path, out: Path | None) -> None:
    """Write an HTML report on a dataset, run or sweep."""
    click.echo(f"Report: {polyprep.report(path, out)}")


COMMANDS = [embed, train, evaluate, sweep, score, style, report]
