"""How well style scores find the one style word in an outfit's own, hidden, title."""

import re
from collections.abc import Callable, Iterable

import click
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep.training.plain_names import GARMENTS
from polyprep.training.style_words import KEYWORDS

MIN_OUTFITS = 8
PLAIN_OUTFITS = 1000


def _labels(dataset: str) -> pd.Series:
    outfits = polyprep.Dataset(dataset).table("kept_outfits", ["set_id", "name"]).to_pylist()
    words = {o["set_id"]: [k for k in KEYWORDS if re.search(rf"\b{k}\b", (o["name"] or "").lower())] for o in outfits}
    return pd.Series({set_id: found[0] for set_id, found in words.items() if len(found) == 1})


def _macro_auc(scores: pd.DataFrame, labels: pd.Series, styles: pd.Index) -> str:
    present = styles.intersection(labels.unique())
    return f"{np.mean([roc_auc_score(labels == style, scores[style][labels.index]) for style in present]):.3f}"


def _print_plain_names(run: str) -> None:
    """How often one keyword comes first for outfits of bare garment names."""
    rng = np.random.default_rng(0)
    by_kind = {kind: garments.split(", ") for kind, garments in GARMENTS.items()}
    every_garment = [garment for garments in by_kind.values() for garment in garments]
    draws: dict[str, Callable[[], Iterable[str]]] = {
        "any three garments": lambda: rng.choice(every_garment, 3, replace=False),
        "any five garments": lambda: rng.choice(every_garment, 5, replace=False),
        "a top, a bottom and shoes": lambda: [rng.choice(by_kind[kind]) for kind in ("top", "bottom", "shoes")],
    }
    scorer = polyprep.Scorer(run)
    for description, draw in draws.items():
        outfits = [[polyprep.Item(text=str(name)) for name in draw()] for _ in range(PLAIN_OUTFITS)]
        firsts = pd.Series(next(iter(result.best_styles)) for result in scorer.score(outfits))
        shares = firsts.value_counts(normalize=True)
        click.echo(f"{description}: {shares.index[0]} comes first for {shares.iloc[0]:.0%}")


@click.command()
@click.argument("run")
@click.argument("datasets", nargs=-1, required=True)
def main(run: str, datasets: tuple[str, ...]) -> None:
    """Print a Markdown table. An outfit that is in several DATASETS is taken from the last."""
    labels = pd.concat(map(_labels, datasets)).groupby(level=0).last()
    click.echo(
        "| method | AUC of the fit | on odd set ids | AUC of the style-specific score | commonest first keyword |"
    )
    click.echo("| --- | ---: | ---: | ---: | --- |")
    for method in ("paper", "calibrated", "multi"):
        tables = [polyprep.style(run, dataset=name, split="all", names_only=True, method=method) for name in datasets]
        table = pd.concat(tables).dropna().groupby("outfit_id").last()
        known = labels[labels.index.isin(table.index)]
        scores = table[list(KEYWORDS)]
        styles = known.value_counts().loc[lambda counts: counts >= MIN_OUTFITS].index
        fits = scores.div(table["score"], axis=0)
        firsts = scores.loc[known.index].idxmax(axis=1).value_counts(normalize=True)
        cases = [(fits, known), (fits, known[known.index % 2 == 1]), (scores, known)]
        aucs = " | ".join(_macro_auc(*case, styles) for case in cases)
        click.echo(f"| `{method}` | {aucs} | {firsts.index[0]}, {firsts.iloc[0]:.0%} |")
    click.echo(f"\n{len(known)} outfits; styles with {MIN_OUTFITS} or more: {', '.join(styles)}")
    _print_plain_names(run)


if __name__ == "__main__":
    main()
