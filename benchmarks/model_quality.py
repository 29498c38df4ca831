"""A run's test figures over five negative sets, beside two baselines, and how sound its verdicts are."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep.dataset.ragged import RaggedArray
from polyprep.evaluation.split_evaluation import OutfitModel, Predictor, SplitEvaluation
from polyprep.training.runs import Run

SEEDS = range(5)


class Counting:
    """The mean log count, in train, of an outfit's products or of its pairs of products."""

    def __init__(self, pairs: bool) -> None:
        self.pairs = pairs

    def predictor(self, dataset: polyprep.Dataset, rows: np.ndarray) -> Predictor:
        product = np.asarray(dataset.table("items", ["product_row"])[0])

        def holds(outfits: RaggedArray) -> sparse.csr_matrix:
            entries = (np.ones(len(outfits.rows)), (outfits.group_index, product[outfits.rows]))
            return sparse.csr_matrix(entries, shape=(len(outfits), dataset.source.products))

        train = holds(dataset.kept("train"))
        together = (train.T @ train).log1p()
        uses = together.diagonal()
        together -= sparse.diags(uses)

        def predict(outfits: RaggedArray) -> np.ndarray:
            held, sizes = holds(outfits), outfits.sizes
            if not self.pairs:
                return held @ uses / sizes
            return np.asarray((held @ together).multiply(held).sum(axis=1)).ravel() / (sizes * (sizes - 1))

        return predict

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return logits


def _figures(model: OutfitModel, dataset: polyprep.Dataset, set_names: list[str]) -> str:
    found = pd.DataFrame(SplitEvaluation(model, dataset, name, "test", 0.5).headline() for name in set_names)
    return f"{found['auc'].mean():.3f} | {found['fitb'].mean():.3f}"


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


def _verdicts(scorer: polyprep.Scorer, items: pd.DataFrame) -> str:
    rng, real, with_copy, of_one_category = np.random.default_rng(0), [], [], []
    pools = {key: of.drop_duplicates("product")["row"].to_numpy() for key, of in items.groupby("category_id")}
    for _, outfit in items.groupby("set_id"):
        if len(rows := outfit["row"].to_numpy()) < 2:
            continue
        kept, replaced = rng.permutation(len(rows))[:2]
        real.append(rows)
        with_copy.append(np.where(np.arange(len(rows)) == replaced, rows[kept], rows))
        if len(pool := pools[outfit["category_id"].iloc[kept]]) >= len(rows):
            of_one_category.append(rng.choice(pool, len(rows), replace=False))
    own_items, outfits = list(items["item"]), [*real, *with_copy, *of_one_category]
    places = RaggedArray(items["row"].searchsorted(np.concatenate(outfits)), np.array(list(map(len, outfits))))
    verdicts = scorer.verdicts(own_items, places, list(map(str, range(len(places)))))
    ends = [len(real), 2 * len(real)]
    real_scores, copy_scores, category_scores = np.split(verdicts.scores, ends)
    real_told, _, category_told = np.split(np.array([problem is not None for problem in verdicts.problems]), ends)
    labels = np.arange(len(real) + len(category_scores)) < len(real)
    auc = roc_auc_score(labels, np.concatenate([real_scores, category_scores]))
    return f"{(copy_scores < real_scores).mean():.1%} | {auc:.3f} | {category_told.mean():.0%} | {real_told.mean():.1%}"


@click.command()
@click.argument("runs", nargs=-1, required=True)
def main(runs: tuple[str, ...]) -> None:
    """Print Markdown rows for RUNS of one dataset, to which it adds the negative sets."""
    path = Run(runs[0]).dataset(None).path
    for seed in SEEDS:
        dataset = polyprep.negatives(path, seed=seed)
    set_names = [f"k7-star-seed{seed}" if seed else "k7-star" for seed in SEEDS]
    click.echo("| model | AUC | fill in the blank |")
    models: dict[str, OutfitModel] = {"popularity": Counting(pairs=False), "co-occurrence": Counting(pairs=True)}
    for name, model in (models | {run: Run(run) for run in runs}).items():
        click.echo(f"| {name} | {_figures(model, dataset, set_names)} |")

    click.echo("\n| run | a copy lowers the score | AUC against one category | those told why | real ones told |")
    with tempfile.TemporaryDirectory() as work:
        items = _bare_items(dataset, Path(work))
        for run in runs:
            click.echo(f"| {run} | {_verdicts(polyprep.Scorer(run), items)} |")


if __name__ == "__main__":
    main()
