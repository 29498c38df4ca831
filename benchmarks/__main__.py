"""Runs the benchmarks."""

import tempfile
from pathlib import Path

import click

from benchmarks import command_jobs, data_jobs, encoder_jobs, model_jobs
from benchmarks.bench import Bench

MODULES = (data_jobs, encoder_jobs, model_jobs, command_jobs)
JOBS = {job.__name__: job for module in MODULES for job in module.JOBS}
HEADER = ["job", "alternative", "polyprep, s", "alternative, s", "API ratio", "CLI ratio", "peak MB, ours / theirs"]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("jobs", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--device", default="cpu", show_default=True, help="Device for embed and train.")
@click.option("--photos", type=FOLDER, help="Real JPEGs to copy into the dumps.  [default: drawings]")
@click.option("--text", type=FOLDER, help="A real dump with item names, for `names` and `texts`.")
@click.option("--dataset", type=FOLDER, help="A built catalogue with photos, such as Mango.")
@click.option("--consumer", type=FOLDER, help="A checkout of owj0421/outfit-transformer, to time its dataset class.")
@click.option("--peers", type=FOLDER, help="A virtual environment that has OpenVINO and ONNX Runtime.")
def main(jobs: tuple[str, ...], device: str, **folders: Path | None) -> None:
    """Time polyprep beside each alternative, and print a Markdown table. `growth` needs 20 GB of temporary space."""
    click.echo(f"| {' | '.join(HEADER)} |\n| --- | --- |{' ---: |' * 5}")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), device, **folders)
        for name in jobs or JOBS:
            for row in JOBS[name](bench):
                click.echo(f"| {' | '.join(row)} |")
            bench.tidy()


main()
