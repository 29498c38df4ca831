"""How often the interval of a difference between two simulated models holds the true one."""

import click
import numpy as np

from polyprep.evaluation.bootstrap import resampled_metrics, resampled_ratios
from polyprep.evaluation.differences import Figure, paired_difference
from polyprep.evaluation.metrics import measure

SKILLS, SKILL_SPREAD = (1.0, 1.3), 0.1  # of the two models, and of each over its seeds
THRESHOLD = 0.5


def _scores(rng: np.random.Generator, outfits: int, skills: np.ndarray) -> np.ndarray:
    """(models, outfits, 4): each real outfit and three rivals. The four share a level, and the models most errors."""
    shared = rng.normal(0, 0.7, (outfits, 1)) + rng.normal(0, 0.8, (outfits, 4))
    return shared + rng.normal(0, 0.5, (len(skills), outfits, 4)) + skills[:, None, None] * (np.arange(4) == 0)


def _values(scores: np.ndarray) -> dict[str, float | None]:
    """The first rival is the outfit's negative, and all three are a question's wrong answers."""
    labels = np.tile([1, 0], len(scores))
    return {**measure(labels, scores[:, :2].ravel(), THRESHOLD), "fitb": float((scores.argmax(axis=1) == 0).mean())}  # type: ignore[dict-item]


def _figures(scores: np.ndarray) -> dict[str, Figure]:
    labels = np.tile([1, 0], len(scores))
    sources = np.arange(len(scores)).repeat(2)
    resampled = resampled_metrics(labels, scores[:, :2].ravel(), THRESHOLD, sources)
    credit = (scores.argmax(axis=1) == 0)[:, None].astype(float)
    resampled["fitb"] = resampled_ratios(credit, np.ones_like(credit))[:, 0]
    return {name: Figure(value, resampled[name]) for name, value in _values(scores).items()}


def coverage(outfits: int, seeds: int, trials: int) -> dict[str, float]:
    """By metric. With one seed, the models are fixed; with more, the truth is the mean over all seeds."""
    rng = np.random.default_rng(0)
    spread = SKILL_SPREAD * (seeds > 1)
    first_truth, other_truth = map(_values, _scores(rng, 400_000, np.array(SKILLS)))
    covered = dict.fromkeys(first_truth, 0)
    for _ in range(trials):
        figures = list(map(_figures, _scores(rng, outfits, rng.normal(np.repeat(SKILLS, seeds), spread))))
        for name in covered:
            first, other = ([each[name] for each in model] for model in (figures[:seeds], figures[seeds:]))
            low, high = paired_difference(first, other)["interval"]  # type: ignore[index]
            covered[name] += low <= other_truth[name] - first_truth[name] <= high  # type: ignore[operator]
    return {name: count / trials for name, count in covered.items()}


@click.command()
@click.option("--trials", default=1000, show_default=True)
def main(trials: int) -> None:
    """Print a Markdown row for each size of test."""
    for outfits, seeds in ((100, 1), (800, 1), (300, 3)):
        shares = ", ".join(f"{name} {share:.1%}" for name, share in coverage(outfits, seeds, trials).items())
        click.echo(f"| {outfits} outfits, {seeds} seeds | {shares} |")


if __name__ == "__main__":
    main()
