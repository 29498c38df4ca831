"""The `display` commands."""

from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.options import PATH, example, flags, given, json_flag
from polyprep.cli.output import print_json, print_table
from polyprep.display.settings import (
    ClassifierSettings,
    ClassifySettings,
    EngagementSettings,
    FitSettings,
    RerankSettings,
    SimulateSettings,
)
from polyprep.reports.tables import estimates_table, ndcg_table, span

log_argument = click.argument("log", type=PATH)
report_flag = click.option("--report", "page", type=PATH, help="HTML file for the tables and plots.")


@click.group(epilog=example("display classify photos --out types.csv", "display rerank log.csv --out ranked.csv"))
def display() -> None:
    """Classify photos by display type, and re-rank by it."""


def _check_report(page: Path | None, log: Path) -> None:
    """A refusal should come before the work."""
    if page:
        from polyprep.reports.pages import report_file

        report_file(page, log)


def _finish(result: Any, page: Path | None) -> None:
    if result.caveat:
        click.echo(result.caveat, err=True)
    if page:
        click.echo(f"Report: {polyprep.report(result, page)}")


@display.command(epilog=example("display classify photos --out types.csv", "display classify data/maryland --store"))
@click.argument("path", type=PATH)
@flags(ClassifySettings)
def classify(path: Path, **settings: Any) -> None:
    """Tell person, mannequin and flat photos apart.

    PATH is a folder, an archive, one photo or a dataset.
    """
    results = polyprep.display.classify(path, **given(settings))
    if settings["out"] or settings["store"]:
        print_table(["display type", "photos"], results["display_type"].value_counts().items())
    else:
        print_table(list(results), results.to_numpy(object).tolist())


@display.command(epilog=example("display fit labelled display.safetensors"))
@click.argument("folder", type=PATH)
@click.argument("model", type=PATH)
@flags(FitSettings)
@json_flag
def fit(folder: Path, model: Path, as_json: bool, **settings: Any) -> None:
    """Train a classifier on a subfolder for each type."""
    result = polyprep.display.fit(folder, model, **given(settings))
    if as_json:
        print_json(vars(result))
        return
    click.echo(f"Cross-validated accuracy: {result.accuracy:.1%} on {result.photos:,} photos\n")
    rows = zip(result.types, result.confusion, strict=True)
    print_table(["true \\ predicted", *result.types], [[name, *counts] for name, counts in rows])
    if result.sources:
        rows_by_source = result.sources | {"all": (result.photos, result.held_out_accuracy)}
        print_table(["source held out", "photos", "accuracy"], [[name, *row] for name, row in rows_by_source.items()])
    click.echo(f"Classifier: {model}")


@display.command(epilog=example("display engagement log.csv --report engagement.html"))
@log_argument
@flags(EngagementSettings)
@report_flag
def engagement(log: Path, page: Path | None, **settings: Any) -> None:
    """Clicks, watches and sales by display type.

    LOG is a search log, or a dataset with stored types. Brackets hold 95% intervals.
    """
    _check_report(page, log)
    result = polyprep.display.engagement(log, **given(settings))
    for title, table in result.tables.items():
        click.secho(title, bold=True)
        print_table(*estimates_table(table))
    _finish(result, page)


@display.command(epilog=example("display choice log.csv --json"))
@log_argument
@flags(ClassifierSettings)
@json_flag
def choice(log: Path, as_json: bool, **settings: Any) -> None:
    """Fit how strongly shoppers prefer each type."""
    result = polyprep.display.choice(log, **given(settings))
    for note in result.notes:
        click.echo(note, err=True)
    if as_json:
        print_json(vars(result))
        return
    print_table(
        ["display type", "weight", "95% interval", "error of the log"],
        [[name, w, span(result.intervals[name]), result.standard_errors[name]] for name, w in result.weights.items()],
    )
    click.echo(
        f"Weights are relative to {result.reference}. Likelihood ratio to equal weights: {result.lr_statistic:.1f} "
        f"on {result.degrees_of_freedom} degrees of freedom, p = {result.p_value:.2g}.\n"
        f"{result.informative_searches:,} of {result.searches:,} searches hold a choice."
    )


@display.command(epilog=example("display rerank log.csv --out ranked.csv --report ranking.html"))
@log_argument
@flags(RerankSettings)
@report_flag
def rerank(log: Path, page: Path | None, **settings: Any) -> None:
    """Re-rank each search by display type, and score the rankers."""
    _check_report(page, log)
    result = polyprep.display.rerank(log, **given(settings))
    print_table(*ndcg_table(result.ndcg))
    click.echo(
        f"Fitted on {result.fitted_searches:,} searches and scored on {result.scored_searches:,}; "
        f"{result.left_out:,} more had no click to score."
    )
    if settings["out"]:
        click.echo(f"Re-ranked by {result.method}: {settings['out']}")
    _finish(result, page)


@display.command(epilog=example("display simulate log.csv --searches 5000"))
@log_argument
@flags(SimulateSettings)
def simulate(log: Path, **settings: Any) -> None:
    """Write a simulated search log with known weights."""
    click.echo(f"Simulated log: {polyprep.display.simulate(log, **given(settings))}")
