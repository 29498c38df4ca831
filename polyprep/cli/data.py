"""The commands that make and check datasets."""

from pathlib import Path
from typing import Any

import click

import polyprep
from polyprep.cli.options import PATH, example, flags, given, json_flag, set_flag
from polyprep.cli.output import print_json, print_table
from polyprep.cli.summaries import print_folder, triple
from polyprep.exports.settings import ExportSettings
from polyprep.images.settings import StatsSettings
from polyprep.reports.tables import negative_sets_table, overlap_table, shortcuts_table
from polyprep.store.errors import PolyprepError
from polyprep.workflows.settings import (
    BuildSettings,
    ConvertCommand,
    FilterCommand,
    NegativesCommand,
    NormalizeCommand,
    SplitCommand,
    VerifySettings,
)

raw_argument = click.argument("raw", type=PATH)
dataset_argument = click.argument("dataset", type=PATH)
path_argument = click.argument("path", type=PATH)
FAULTS_SHOWN = 50


@click.command(
    epilog=example(
        "build polyvore.tar.gz data/maryland --images polyvore-images.zip",
        "build shop data/shop --column product_id=sku --column category=family",
    )
)
@raw_argument
@dataset_argument
@flags(BuildSettings)
def build(raw: Path, dataset: Path, **settings: Any) -> None:
    """Make a dataset and its export from a raw dump or a catalogue.

    Runs convert, filter, stats, normalize (given --reference), negatives and export. RAW is a folder, tar or zip.
    On an existing dataset, a setting that is not given keeps its stored value, unless you pass --reset.
    """
    polyprep.build(raw, dataset, **given(settings))
    print_folder(dataset, as_changed=True)


@click.command(epilog=example("run pipelines/default.yaml --set raw=downloads/polyvore"))
@click.argument("recipe", type=PATH)
@set_flag
def run(recipe: Path, overrides: dict[str, Any]) -> None:
    """Build the dataset that a recipe describes."""
    print_folder(polyprep.run(recipe, **overrides).path, as_changed=True)


@click.command(epilog=example("convert downloads/polyvore data/maryland --no-images"))
@raw_argument
@dataset_argument
@flags(ConvertCommand)
def convert(raw: Path, dataset: Path, **settings: Any) -> None:
    """Convert a raw dump or a catalogue to Parquet, losing nothing."""
    polyprep.convert(raw, dataset, **given(settings))
    print_folder(dataset, as_changed=True)


@click.command(epilog=example("split data/shop --by product", "split data/shop --by season --shares 0.6,0.2,0.2"))
@dataset_argument
@flags(SplitCommand)
def split(dataset: Path, **settings: Any) -> None:
    """Divide the outfits into train, valid and test anew."""
    polyprep.split(dataset, **given(settings))
    print_folder(dataset)


@click.command("filter", epilog=example("filter data/maryland --keep fashion+beauty --min-items 3"))
@dataset_argument
@flags(FilterCommand)
def filter_(dataset: Path, **settings: Any) -> None:
    """Choose the outfits and items to keep."""
    polyprep.filter(dataset, **given(settings))
    print_folder(dataset)


@click.command(epilog=example("stats polyvore_outfits/images --json > reference.json"))
@path_argument
@flags(StatsSettings)
@json_flag
def stats(path: Path, as_json: bool, **settings: Any) -> None:
    """Measure the RGB mean and deviation of a dataset or folder."""
    found = polyprep.stats(path, **given(settings))
    if as_json:
        print_json(vars(found))
    else:
        click.echo(f"images  {found.images:,}\npixels  {found.pixels:,}")
        click.echo(f"mean    {triple(found.mean)}\nstd     {triple(found.std)}")


@click.command(epilog=example("normalize data/maryland --reference reference.json --write data/matched"))
@dataset_argument
@flags(NormalizeCommand)
def normalize(dataset: Path, **settings: Any) -> None:
    """Bring a dataset's pixels in line with a reference."""
    polyprep.normalize(dataset, **given(settings))
    print_folder(dataset)


@click.command(epilog=example("negatives data/maryland --strategy k-star-star -k 3"))
@dataset_argument
@flags(NegativesCommand)
def negatives(dataset: Path, **settings: Any) -> None:
    """Draw a set of negative outfits and questions."""
    asked = given(settings)
    built = polyprep.negatives(dataset, **asked)
    name = NegativesCommand.parse(asked).set_name
    print_table(*negative_sets_table({name: built.negative_set(name).summary}))


@click.command(epilog=example("remove data/maryland k3-star-star"))
@dataset_argument
@click.argument("negatives")
def remove(dataset: Path, negatives: str) -> None:
    """Delete a negative set and its questions."""
    left = polyprep.remove(dataset, negatives).negative_sets
    click.echo(f"Removed {negatives}. Sets left: {', '.join(left) or 'none'}")


@click.command(
    epilog=example(
        "export data/maryland data/export --negatives k3-star-star",
        "export data/maryland data/published --negatives benchmark",
        "export data/shop data/for-mvasil --layout polyvore-outfits",
    )
)
@dataset_argument
@click.argument("dest", type=PATH)
@flags(ExportSettings)
def export(dataset: Path, dest: Path, **settings: Any) -> None:
    """Write the labels and images as other public code reads them."""
    click.echo(f"Export: {polyprep.export(dataset, dest, **given(settings))}")


@click.command(epilog=example("info data/maryland"))
@path_argument
@json_flag
def info(path: Path, as_json: bool) -> None:
    """Describe a dataset, export, run or sweep."""
    if as_json:
        print_json(polyprep.info(path))
    else:
        print_folder(path)


@click.command(epilog=example("verify data/maryland", "verify polyvore.tar.gz --manifest data_manifest.yaml"))
@path_argument
@flags(VerifySettings)
def verify(path: Path, **settings: Any) -> None:
    """Check a polyprep folder or a raw download for damage."""
    verdict = polyprep.verify(path, **given(settings))
    for fault in verdict.faults[:FAULTS_SHOWN]:
        click.echo(fault)
    if verdict.faults:
        raise PolyprepError(f"{path}: failed the check; faults: {len(verdict.faults):,}")
    click.echo(f"{path}: no fault in {verdict.files:,} files")


@click.command(epilog=example("audit data/maryland"))
@dataset_argument
@json_flag
def audit(dataset: Path, as_json: bool) -> None:
    """Find overlap between splits, and shortcuts to the label."""
    found = polyprep.audit(dataset)
    if as_json:
        print_json(found)
        return
    print_table(*overlap_table(found))
    if found["shortcuts"]:
        click.echo("AUC of each cue alone (0.5 means that it tells nothing):")
    print_table(*shortcuts_table(found))
    for row in found["unresolved_benchmarks"]:
        click.echo(f"The original {row['split']} benchmark is left out: only {row['resolved']:.1%} of it resolves.")
    click.echo("\n".join(found["advice"]) or "Nothing here is high enough to matter.")


@click.command(epilog=example("upgrade /shared/maryland data/maryland"))
@path_argument
@click.argument("dest", type=PATH)
def upgrade(path: Path, dest: Path) -> None:
    """Copy a read-only dataset or run into the current format.

    A folder that can be written needs no such step: the first command that opens it upgrades it.
    """
    print_folder(polyprep.upgrade(path, dest))


COMMANDS = [
    build,
    run,
    convert,
    split,
    filter_,
    stats,
    normalize,
    negatives,
    remove,
    export,
    info,
    verify,
    audit,
    upgrade,
]
