"""How far the faster precisions are from float32, and how far a run's scores move on another machine."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import polyprep
from benchmarks.inputs import write_first_products
from polyprep.display.settings import DINOV2, SIGLIP
from polyprep.encode.features import unit_length
from polyprep.encode.settings import RESNET, Precision
from polyprep.training.runs import Run

# Each encoder's faster precisions, and how many products it is checked on.
ENCODERS: dict[str, tuple[list[Precision], int]] = {
    RESNET: (["bfloat16", "int8"], 5000),
    DINOV2: (["bfloat16"], 500),
    SIGLIP: (["bfloat16"], 250),
}
OUTFITS = 50
# This holds every kernel to AVX2, as on a CPU without bfloat16.
OLDER_CPU = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def _unit_features(products: polyprep.Dataset, encoder: str, precision: Precision) -> np.ndarray:
    return unit_length(polyprep.features(products, image_encoder=encoder, precision=precision)["image"])


def _print_cosines(dataset: polyprep.Dataset, work: Path) -> None:
    click.echo("| encoder | precision | photos | lowest cosine to float32 | mean |")
    for number, (encoder, (precisions, count)) in enumerate(ENCODERS.items()):
        catalogue = write_first_products(work / f"catalogue-{number}", dataset, count)
        products = polyprep.convert(catalogue, work / f"products-{number}")
        exact = _unit_features(products, encoder, "float32")
        for precision in precisions:
            vectors = _unit_features(products, encoder, precision)
            cosines = (exact * vectors).sum(axis=1)[exact.any(axis=1)]
            click.echo(f"| {encoder} | {precision} | {len(cosines):,} | {cosines.min():.4f} | {cosines.mean():.5f} |")


def _write_own_items(dataset: polyprep.Dataset, folder: Path) -> Path:
    """A batch of the first test outfits, as photos and names that the dataset's cache cannot serve."""
    items = dataset.table("kept_items", ["row", "set_id", "name"], "test").to_pandas()
    items = items[items["set_id"].isin(items["set_id"].unique()[:OUTFITS])]
    batch = pd.DataFrame({"outfit_id": items["set_id"], "text": items["name"]})
    if dataset.has_images:
        batch["image"] = [f"{row}.jpg" for row in items["row"]]
        for name, photo in zip(batch["image"], dataset.images(items["row"].to_numpy()), strict=True):
            (folder / name).write_bytes(photo or b"")
    batch.dropna(subset=list(batch)[1:], how="all").to_csv(folder / "batch.csv", index=False)
    return folder / "batch.csv"


def _largest_change(run: str, work: Path) -> float:
    batch = _write_own_items(Run(run).dataset(None), work)
    out = work / "scores.parquet"
    here = pd.DataFrame(polyprep.score(run, batch=batch))["score"]
    command = [sys.executable, "-m", "polyprep", "score", run, "--batch", str(batch), "--out", str(out)]
    subprocess.run(command, env=os.environ | OLDER_CPU, check=True, capture_output=True)
    return float(np.abs(here - pd.read_parquet(out)["score"]).max())


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--dataset", help="A dataset with photos, to compare features on.")
def main(runs: tuple[str, ...], dataset: str | None) -> None:
    """Print Markdown rows for the features of a dataset's photos, and for the scores of RUNS."""
    with tempfile.TemporaryDirectory() as work:
        if dataset:
            _print_cosines(polyprep.Dataset(dataset), Path(work))
        for run in runs:
            click.echo(f"| {run} | largest change in a score on AVX2 | {_largest_change(run, Path(work)):.5f} |")


if __name__ == "__main__":
    main()
