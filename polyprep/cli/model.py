"""The commands that train, measure and use models."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.data import dataset_argument, path_argument
from polyprep.cli.options import PATH, example, flags, given, json_flag, set_flag
from polyprep.cli.outfits import complete, print_completion, print_score, run_argument, score, style
from polyprep.cli.output import print_json, print_table
from polyprep.cli.summaries import print_folder
from polyprep.encode.settings import DeviceSettings, EmbedSettings
from polyprep.reports.tables import (
    Rows,
    breakdown_table,
    comparison_context,
    comparison_tables,
    evaluation_context,
    metrics_table,
    retrieval_context,
    retrieval_table,
    sweep_tables,
)
from polyprep.scoring.settings import CompareSettings, EvaluateSettings, ExamplesSettings
from polyprep.store.console import cell
from polyprep.training.settings import TrainOptions
from polyprep.workflows.settings import DemoSettings


def _print_evaluation(result: Mapping[str, Any]) -> None:
    click.echo(evaluation_context(result) + "\n")
    for table in (metrics_table(result), breakdown_table(result, "size"), breakdown_table(result, "likes")):
        print_table(*table)
    if result["retrieval"]:
        click.echo(retrieval_context(result) + "\n")
        print_table(*retrieval_table(result))


def _print_tables(tables: Mapping[str, Rows]) -> None:
    for title, table in tables.items():
        click.secho(title, bold=True)
        print_table(*table)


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
    print_score(result.scored)
    click.echo(f"\nOutfits around its first item, {result.completed.items[0]}:")
    print_completion(result.completed)
    click.echo("\nThe data is generated: these figures show that the chain works, not how good a model is.")
    click.echo("\n".join(f"Report: {page}" for page in result.reports))


@click.command(epilog=example("embed data/maryland", "embed data/maryland --image-encoder patrickjohncyh/fashion-clip"))
@dataset_argument
@flags(EmbedSettings)
@json_flag
def embed(dataset: Path, as_json: bool, **settings: Any) -> None:
    """Cache the features of a dataset's images and item names."""
    counts = polyprep.embed(dataset, **given(settings))
    if as_json:
        from polyprep.encode.commands import precisions

        print_json({**counts, "precision": precisions(dataset, EmbedSettings.parse(given(settings)))})
        return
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


@click.command(epilog=example("examples data/maryland --out examples.csv"))
@dataset_argument
@flags(ExamplesSettings)
def examples(dataset: Path, **settings: Any) -> None:
    """Write the outfits that a model of your own has to score."""
    if not settings["out"]:
        raise click.UsageError("Missing option '--out'.")
    table = polyprep.examples(dataset, **given(settings))
    click.echo(f"Examples: {settings['out']} ({table['example_id'].nunique():,} outfits to score)")


@click.command(
    epilog=example("evaluate runs/weighted --negatives k3 --json", "evaluate scores.csv --dataset data/maryland")
)
@click.argument("run", type=PATH, metavar="RUN_OR_SCORES")
@flags(EvaluateSettings)
@json_flag
def evaluate(run: Path, as_json: bool, **settings: Any) -> None:
    """Measure a run, or a file of your own scores, on a split."""
    (print_json if as_json else _print_evaluation)(polyprep.evaluate(run, **given(settings)))


@click.command(epilog=example("compare runs/baseline runs/weighted my-scores.csv --report comparison.html"))
@click.argument("models", nargs=-1, required=True, type=PATH, metavar="RUN_OR_SCORES...")
@flags(CompareSettings)
@json_flag
def compare(models: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Test models against the first, beside untrained baselines."""
    comparison = polyprep.compare(*models, **given(settings))
    if as_json:
        print_json(comparison)
        return
    click.echo(comparison_context(comparison) + "\n")
    _print_tables(comparison_tables(comparison))
    if settings["report"]:
        click.echo(f"Report: {settings['report']}")


@click.command(epilog=example("sweep data/maryland sweeps/table3 --recipe train/table3.yaml --set preset=paper"))
@dataset_argument
@click.argument("out", type=PATH)
@click.option("--recipe", type=PATH, required=True, help="YAML file of variants and seeds.")
@set_flag
@flags(DeviceSettings)
def sweep(dataset: Path, out: Path, recipe: Path, overrides: dict[str, Any], **options: Any) -> None:
    """Train and compare variants over several seeds."""
    _print_tables(sweep_tables(polyprep.sweep(dataset, out, recipe, **(overrides | given(options)))))
    click.echo(f"Report: {out / 'report.html'}")


@click.command(epilog=example("report data/maryland", "report runs/weighted --out weighted.html"))
@path_argument
@click.option("--out", type=PATH, help="File to write.  [default: PATH/report.html]")
def report(path: Path, out: Path | None) -> None:
    """Write an HTML report on a dataset, run or sweep."""
    click.echo(f"Report: {polyprep.report(path, out)}")


COMMANDS = [embed, train, examples, evaluate, compare, sweep, score, complete, style, report]
