"""A run's test figures over five negative sets, beside the baselines, and how sound its verdicts are."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep.curate.example_sets import ExampleSet
from polyprep.dataset.ragged import RaggedArray
from polyprep.evaluation.baselines import TrainCounts, baseline_scores
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.scoring.measured_run import MeasuredRun
from polyprep.scoring.scorer import Verdicts
from polyprep.training.runs import Run

SEEDS = range(5)


def _figures(evaluations: list[SplitEvaluation]) -> str:
    found = pd.DataFrame(evaluation.headline() for evaluation in evaluations)
    return f"{found['auc'].mean():.3f} | {found['fitb'].mean():.3f}"


def _print_figures(dataset: polyprep.Dataset, runs: tuple[str, ...]) -> None:
    test_sets = [ExampleSet(dataset, f"k7-star-seed{seed}" if seed else "k7-star", "test") for seed in SEEDS]
    click.echo("| model | AUC | fill in the blank |")
    baselines = [baseline_scores(dataset, test_set.outfits, TrainCounts(dataset)) for test_set in test_sets]
    for name in baselines[0]:
        by_set = zip(test_sets, baselines, strict=True)
        click.echo(f"| {name} | {_figures([SplitEvaluation.of_scores(of, scores[name]) for of, scores in by_set])} |")
    for run in map(MeasuredRun, runs):
        click.echo(f"| {run.name} | {_figures(list(map(run.evaluation, test_sets)))} |")


def _bare_items(dataset: polyprep.Dataset, folder: Path) -> pd.DataFrame:
    """The kept test items, each with an `item` that is only its photo or, if the dataset has none, only its name."""
    items = dataset.table("kept_items", split="test").to_pandas()
    if not dataset.has_images:
        items = items[items["name"].fillna("").str.strip() != ""]
        return items.assign(item=[polyprep.Item(text=name) for name in items["name"]])
    paths = [folder / str(number) for number in dataset.photo_numbers()[items["row"]]]
    for path, photo in zip(paths, dataset.images(items["row"].to_numpy()), strict=True):
        path.write_bytes(photo or b"")
    return items.assign(item=list(map(polyprep.Item, paths)))


def _mostly_one_type(scorer: polyprep.Scorer, verdicts: Verdicts, real: RaggedArray) -> str:
    """The share of real outfits that a plain rule against these would fail, and how many of those pass."""
    if not scorer.run.network.composition:
        return ""
    with torch.inference_mode():
        faults = scorer.run.network.faults(verdicts.tables.gather(torch.from_numpy(real.padded())))
    is_suspect = ((faults.alike > 1) & (2 * faults.alike > faults.sizes)).numpy()
    passed = sum(verdicts.problems[number] is None for number in np.flatnonzero(is_suspect))
    return f"{is_suspect.mean():.1%}, of which {passed} of {is_suspect.sum()} pass"


def _verdicts(scorer: polyprep.Scorer, items: pd.DataFrame) -> str:
    rng = np.random.default_rng(0)
    real = []
    with_copy = []
    of_one_category = []
    pools = {key: of.drop_duplicates("product")["row"].to_numpy() for key, of in items.groupby("category_id")}
    for _, outfit in items.groupby("set_id"):
        if len(rows := outfit["row"].to_numpy()) < 2:
            continue
        kept, replaced = rng.permutation(len(rows))[:2]
        real.append(rows)
        with_copy.append(np.where(np.arange(len(rows)) == replaced, rows[kept], rows))
        if len(pool := pools[outfit["category_id"].iloc[kept]]) >= len(rows):
            of_one_category.append(rng.choice(pool, len(rows), replace=False))
    own_items = list(items["item"])
    outfits = [*real, *with_copy, *of_one_category]
    places = RaggedArray(items["row"].searchsorted(np.concatenate(outfits)), np.array(list(map(len, outfits))))
    verdicts = scorer.verdicts(own_items, places, list(map(str, range(len(places)))))
    ends = [len(real), 2 * len(real)]
    real_scores, copy_scores, category_scores = np.split(verdicts.scores, ends)
    real_told, _, category_told = np.split(np.array([problem is not None for problem in verdicts.problems]), ends)
    labels = np.arange(len(real) + len(category_scores)) < len(real)
    auc = roc_auc_score(labels, np.concatenate([real_scores, category_scores]))
    lowered = (copy_scores < real_scores).mean()
    suspects = _mostly_one_type(scorer, verdicts, places.take(np.arange(len(real))))
    return f"{lowered:.1%} | {auc:.3f} | {category_told.mean():.0%} | {real_told.mean():.1%} | {suspects}"


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--verdicts", is_flag=True, help="Also score spoiled outfits, which encodes the test photos again.")
def main(runs: tuple[str, ...], verdicts: bool) -> None:
    """Print Markdown rows for RUNS of one dataset, to which it adds the negative sets."""
    path = Run(runs[0]).dataset(None).path
    for seed in SEEDS:
        dataset = polyprep.negatives(path, seed=seed)
    _print_figures(dataset, runs)
    if not verdicts:
        return

    header = ["a copy lowers the score", "AUC against one category", "told why", "real ones told", "mostly one type"]
    click.echo(f"\n| run | {' | '.join(header)} |")
    with tempfile.TemporaryDirectory() as work:
        items = _bare_items(dataset, Path(work))
        for run in runs:
            click.echo(f"| {run} | {_verdicts(polyprep.Scorer(run, 'cpu'), items)} |")


if __name__ == "__main__":
    main()
