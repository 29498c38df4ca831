"""Several models on one test set, beside baselines that learn nothing."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from polyprep.curate.example_sets import ExampleSet
from polyprep.evaluation.baselines import Ranker, TrainCounts, baseline_scores
from polyprep.evaluation.differences import Figure, figures_of, paired_difference
from polyprep.evaluation.own_models import ScoreFunction
from polyprep.evaluation.results import Compared, Comparison
from polyprep.evaluation.retrieval import RetrievalTest
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.scoring.contenders import Contender, Function, Model, ScoresFile, contender_of
from polyprep.scoring.settings import CompareSettings
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike

MAX_MODELS = 100


def _contenders(given: Sequence[Model | Sequence[Model] | Mapping[str, Model]], device: str) -> list[Contender]:
    contenders = []
    for entry in given:
        if isinstance(entry, Mapping):
            for name, model in entry.items():
                contenders.append(contender_of(model, device))
                contenders[-1].name = name
        elif isinstance(entry, Sequence) and not isinstance(entry, str):
            contenders += _contenders(entry, device)
        else:
            contenders.append(contender_of(entry, device))
    return contenders


def _example_sets(contenders: Sequence[Contender], settings: CompareSettings) -> list[ExampleSet]:
    """One for each contender. Runs may each have their own copy of the dataset, if the examples are the same."""
    runs = [contender for contender in contenders if not isinstance(contender, ScoresFile | Function)]
    deciding = runs or contenders[:1]
    own_sets = {each: each.example_set(settings.dataset, settings.negatives, settings.split) for each in deciding}
    shared = own_sets[deciding[0]]
    for contender, own in own_sets.items():
        if own.tag != shared.tag:
            raise PolyprepError(
                f"{deciding[0].name} is tested on {shared.name} of {shared.dataset.path}, and {contender.name} on "
                f"{own.name} of {own.dataset.path}. Those are different test sets; name one for all with "
                + ("--negatives" if own.dataset.path == shared.dataset.path else "--dataset")
            )
    return [own_sets.get(contender, shared) for contender in contenders]


def _compared(name: str, figures: dict[str, Figure], first: dict[str, Figure], is_baseline: bool) -> Compared:
    paired = [] if figures is first else [metric for metric in figures if metric in first]
    found = {metric: paired_difference([first[metric]], [figures[metric]]) for metric in paired}
    return Compared(
        name=name,
        is_baseline=is_baseline,
        metrics={metric: figure.value for metric, figure in figures.items()},
        differences={metric: difference for metric, difference in found.items() if difference},
    )


def _comparison(
    contenders: Sequence[Contender], example_sets: Sequence[ExampleSet], retrieval: bool | None
) -> Comparison:
    measured, shared, any_ranks = [], example_sets[0], False
    retrieval_test = cache(partial(RetrievalTest, split=shared.split))  # by dataset

    def figures_with_recall(evaluation: SplitEvaluation, rank: Ranker | None) -> dict[str, Figure]:
        recalls = retrieval_test(evaluation.example_set.dataset).figures(rank) if rank else {}
        return figures_of(evaluation) | recalls

    for contender, example_set in zip(contenders, example_sets, strict=True):
        rank = contender.ranker(example_set.dataset, retrieval) if contender.scores_any_outfit else None
        any_ranks |= rank is not None
        measured.append((contender.name, figures_with_recall(contender.evaluation(example_set), rank), False))
    counts = TrainCounts(shared.dataset)
    for name, scores in baseline_scores(shared.dataset, shared.outfits, counts).items():
        rank = counts.rankers.get(name) if any_ranks else None
        measured.append((name, figures_with_recall(SplitEvaluation.of_scores(shared, scores), rank), True))
    first = measured[0][1]
    return Comparison(
        split=shared.split,
        negatives=shared.name,
        examples=len(shared.examples.labels),
        questions=len(shared.blanks.labels),
        fingerprint=shared.fingerprint,
        models=[_compared(name, figures, first, is_baseline) for name, figures, is_baseline in measured],
    )


@public
def compare(
    *models: PathLike | ScoreFunction | Sequence[PathLike | ScoreFunction] | Mapping[str, PathLike | ScoreFunction],
    settings: CompareSettings,
) -> Comparison:
    """Measure models on the same examples, and give each one's difference from the first.

    Args:
        models: Each as for `evaluate`. They may come in a list, or in a mapping that gives their names.

    Returns:
        The metrics of each model and each baseline, and their paired differences with 95% intervals.

    Example:
        >>> run, *baselines = polyprep.compare("out/run")["models"]
        >>> low, high = baselines[0]["differences"]["auc"]["interval"]
    """
    contenders = _contenders(models, settings.device)
    if not 1 <= len(contenders) <= MAX_MODELS:
        raise SettingsError(f"give from 1 to {MAX_MODELS} runs or scores files to compare")
    example_sets = _example_sets(contenders, settings)
    page = None
    if settings.report:
        from polyprep.reports.pages import report_file

        page = report_file(settings.report)
        example_sets[0].dataset.refuse_in_dump(settings.report)
    comparison = _comparison(contenders, example_sets, settings.retrieval)
    if page:
        from polyprep.reports.comparison_page import comparison_page  # Matplotlib is slow to import

        page.write(comparison_page(comparison).html().encode())
    return comparison
