"""A run among the models that are measured."""

import numpy as np

from polyprep.curate.example_sets import ExampleSet
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.baselines import Ranker
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.scoring.contenders import Contender
from polyprep.scoring.product_vectors import ProductVectors
from polyprep.store.console import log
from polyprep.store.errors import SettingsError
from polyprep.store.settings import PathLike
from polyprep.training.runs import Run


class MeasuredRun(Contender):
    """It has a dataset, a negative set and a threshold of its own."""

    def __init__(self, path: PathLike, device: str = "auto") -> None:
        self.run = Run(path, device)
        self.name = str(path)

    def example_set(self, dataset: PathLike | None, negatives: str | None, split: str) -> ExampleSet:
        record = self.run.record
        source = self.run.dataset(dataset)
        name = negatives or record.settings.negatives
        if not (dataset or negatives) and source.negative_set(name).fingerprint != record.negatives_fingerprint:
            log.warning("The set %s has been drawn again, with other settings, since training", name)
        return ExampleSet(source, name, split)

    def evaluation(self, example_set: ExampleSet, threshold: float | None = None) -> SplitEvaluation:
        run = self.run
        threshold = self.run.record.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise SettingsError(f"threshold: a run's scores lie between 0 and 1 (got {threshold})")
        logits = run.predictor(example_set.dataset, example_set.outfits.rows)(example_set.outfits)
        of_examples, of_answers = np.split(logits, [len(example_set.examples.labels)])
        return SplitEvaluation(example_set, run.probabilities(of_examples), of_answers, threshold)

    def ranker(self, dataset: Dataset, is_asked: bool | None) -> Ranker | None:
        return None if is_asked is False else ProductVectors(self.run, dataset).rank
