"""Measuring a run on a split."""

import pyarrow as pa

from polyprep.evaluation.results import Evaluation
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.scoring.product_vectors import ProductVectors
from polyprep.scoring.settings import EvaluateSettings
from polyprep.store.console import log
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table
from polyprep.training.runs import Run


def _score_table(evaluation: SplitEvaluation) -> pa.Table:
    examples = evaluation.examples
    outfit_ids = evaluation.dataset.outfit_ids(evaluation.split)[examples.sources]
    return pa.table({"label": examples.labels, "score": evaluation.scores, "outfit_id": outfit_ids})


@public
def evaluate(run: PathLike, *, settings: EvaluateSettings) -> Evaluation:
    """Measure a run on a split.

    Args:
        run: A finished run.

    Returns:
        AUC, accuracy, precision, recall, F1, fill-in-the-blank accuracy and retrieval, with intervals and breakdowns.

    Example:
        >>> result = polyprep.evaluate("out/run", split="valid")
        >>> auc, interval = result["auc"], result["intervals"]["auc"]
    """
    loaded = Run(run, settings.device)
    dataset, record = loaded.dataset(settings.dataset), loaded.record
    output = settings.scores and OutputFile(settings.scores)
    dataset.refuse_in_dump(settings.scores)
    negatives = settings.negatives or record.settings.negatives
    threshold = record.threshold if settings.threshold is None else settings.threshold

    is_redrawn = dataset.negative_set(negatives).fingerprint != record.negatives_fingerprint
    if is_redrawn and not (settings.dataset or settings.negatives):
        log.warning("The set %s has been drawn again, with other settings, since training", negatives)
    evaluation = SplitEvaluation(loaded, dataset, negatives, settings.split, threshold)
    if output:
        save_table(output, _score_table(evaluation))
    return evaluation.results(ProductVectors(loaded, dataset).rank)
