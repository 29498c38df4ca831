"""Whatever can be measured: a run, a file of scores, or a function. Only a run imports torch."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from polyprep.curate.example_sets import ExampleSet, has_benchmark
from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.baselines import Ranker
from polyprep.evaluation.own_models import FunctionModel, ScoreFunction, function_name, read_scores
from polyprep.evaluation.results import Evaluation
from polyprep.evaluation.retrieval import RetrievalTest
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.store.errors import SettingsError
from polyprep.store.folder import kind_of
from polyprep.store.members import LABEL_SUFFIXES, PARQUET_SUFFIXES
from polyprep.store.settings import PathLike

Model = PathLike | ScoreFunction


class Contender(ABC):
    """A model that is measured."""

    name: str
    scores_any_outfit = True

    def example_set(self, dataset: PathLike | None, negatives: str | None, split: str) -> ExampleSet:
        """The one that is named or, as far as it is not, the model's own."""
        if dataset is None:
            raise SettingsError(f"{self.name}: name the dataset that it scores with --dataset")
        return ExampleSet(Dataset(dataset), negatives or DEFAULT_NEGATIVES, split)

    @abstractmethod
    def evaluation(self, example_set: ExampleSet, threshold: float | None = None) -> SplitEvaluation: ...

    def ranker(self, dataset: Dataset, is_asked: bool | None) -> Ranker | None:
        """What retrieval is measured by, if it is. `is_asked` is None where the user has not said."""
        if is_asked:
            raise SettingsError(f"{self.name}: a file cannot rank every product; for retrieval, pass a function")
        return None

    def results(self, evaluation: SplitEvaluation, wants_retrieval: bool | None = None) -> Evaluation:
        example_set = evaluation.example_set
        dataset, split = example_set.dataset, example_set.split
        on_benchmark = evaluation if example_set.is_benchmark else None
        if self.scores_any_outfit and not on_benchmark and has_benchmark(dataset, split):
            on_benchmark = self.evaluation(ExampleSet(dataset, None, split))
        rank = self.ranker(dataset, wants_retrieval)
        return evaluation.results(on_benchmark, RetrievalTest(dataset, split).results(rank) if rank else None)


class ScoresFile(Contender):
    """A table with a score for each example."""

    scores_any_outfit = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)

    def evaluation(self, example_set: ExampleSet, threshold: float | None = None) -> SplitEvaluation:
        return SplitEvaluation.of_scores(example_set, read_scores(self.path, example_set), threshold)


class Function(Contender):
    """A user's function from outfits to their scores."""

    def __init__(self, function: ScoreFunction) -> None:
        self.function = function
        self.name = function_name(function)

    def evaluation(self, example_set: ExampleSet, threshold: float | None = None) -> SplitEvaluation:
        scores = FunctionModel(self.function, example_set.dataset).scores(example_set.outfits)
        return SplitEvaluation.of_scores(example_set, scores, threshold)

    def ranker(self, dataset: Dataset, is_asked: bool | None) -> Ranker | None:
        """Only on request, since each blank takes a call's worth of outfits."""
        return FunctionModel(self.function, dataset).rank if is_asked else None


def contender_of(model: Model, device: str) -> Contender:
    if not isinstance(model, str | os.PathLike):
        if not callable(model):
            raise SettingsError(f"expected a run, a file of scores or a function, got {type(model).__name__}")
        return Function(model)
    path = Path(model)
    if path.is_file() or (path.name.lower().endswith(LABEL_SUFFIXES + PARQUET_SUFFIXES) and not kind_of(path)):
        return ScoresFile(path)
    from polyprep.scoring.measured_run import MeasuredRun

    return MeasuredRun(model, device)
