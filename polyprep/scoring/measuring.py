"""The yardstick: what there is to score, and how well a model does."""

import pandas as pd
import pyarrow as pa

from polyprep.curate.example_sets import ExampleSet
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.own_models import ScoreFunction
from polyprep.evaluation.results import Evaluation
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.scoring.contenders import contender_of
from polyprep.scoring.settings import EvaluateSettings, ExamplesSettings
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table


def _score_table(evaluation: SplitEvaluation) -> pa.Table:
    example_set, examples = evaluation.example_set, evaluation.examples
    outfit_ids = pa.nulls(len(examples.labels))
    if not example_set.is_benchmark:
        outfit_ids = example_set.dataset.outfit_ids(example_set.split)[examples.sources]
    columns = {"label": examples.labels, "score": evaluation.scores, "outfit_id": outfit_ids}
    return pa.table(columns | {"example_id": example_set.ids[: len(examples.labels)]})


@public
def examples(dataset: PathLike, *, settings: ExamplesSettings) -> pd.DataFrame:
    """List the outfits that a model of your own has to score.

    Args:
        dataset: A dataset with a negative set.

    Returns:
        A row for each item of each outfit: `example_id`, `question_id`, `label`, `product_id` and `item_id`.

    Example:
        >>> outfits = polyprep.examples("out/dataset").groupby("example_id")["product_id"].agg(list)
    """
    source = Dataset(dataset)
    output = settings.out and OutputFile(settings.out)
    source.refuse_in_dump(settings.out)
    table = ExampleSet(source, settings.negatives, settings.split).table()
    if output:
        save_table(output, table)
    return table.to_pandas()


@public
def evaluate(run: PathLike | ScoreFunction, *, settings: EvaluateSettings) -> Evaluation:
    """Measure a model on a split.

    Args:
        run: A finished run; or a table with a `score` for each `example_id`; or a function that takes `Outfits` and
            returns a score for each.

    Returns:
        AUC, accuracy, precision, recall, F1, fill-in-the-blank accuracy and retrieval, with intervals and breakdowns.

    Example:
        >>> result = polyprep.evaluate("out/run", split="valid")
        >>> auc, interval = result["auc"], result["intervals"]["auc"]
        >>> by_size = polyprep.evaluate(lambda outfits: outfits.mask.sum(axis=1), dataset="out/dataset")
    """
    contender = contender_of(run, settings.device)
    example_set = contender.example_set(settings.dataset, settings.negatives, settings.split)
    output = settings.scores and OutputFile(settings.scores, None if callable(run) else run)
    example_set.dataset.refuse_in_dump(settings.scores)
    evaluation = contender.evaluation(example_set, settings.threshold)
    if output:
        save_table(output, _score_table(evaluation))
    return contender.results(evaluation, settings.retrieval)
