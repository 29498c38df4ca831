"""Measuring a run on a split."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from polyprep.curate.negative_sets import Examples
from polyprep.model.material import likes_of
from polyprep.model.metrics import blank_credit, interval, intervals, measure, resampled_counts
from polyprep.model.runs import Run
from polyprep.model.settings import EvaluateSettings
from polyprep.store.console import log
from polyprep.store.groups import Groups
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.table_writer import save_table

LIKES_BANDS = {"0 to 9": (0, 10), "10 to 99": (10, 100), "100 to 999": (100, 1000), "1000 and more": (1000, np.inf)}


class Assessment:
    """A run's scores on one split of one negative set, and all that follows from them."""

    def __init__(self, run: Run, settings: EvaluateSettings) -> None:
        self.run, self.dataset, self.split = run, run.dataset(settings.dataset), settings.split
        self.negatives = settings.negatives or run.record.settings.negatives
        self.threshold = run.record.threshold if settings.threshold is None else settings.threshold
        self.examples = Examples.load(self.dataset, self.negatives, self.split)
        self.items = run.dataset_items(self.dataset, self.dataset.kept(self.split).rows)
        self.scores = run.scores(self.items, self.examples.outfits)

    def _blank_credit(self, table: Any, items: Any) -> np.ndarray:
        if not len(table):
            return np.zeros(0)
        questions, answers = Groups.from_arrow(table["question_rows"]), Groups.from_arrow(table["answer_rows"])
        asked = questions.take(answers.owners)
        filled = Groups(np.insert(asked.rows, asked.starts, answers.rows), asked.sizes + 1)
        logits = np.full((len(answers), answers.sizes.max()), -np.inf)
        logits[answers.owners, answers.places] = self.run.logits(items, filled)
        return blank_credit(logits, np.asarray(table["label"]))

    @cached_property
    def credit(self) -> np.ndarray:
        return self._blank_credit(self.dataset.table(f"blanks/{self.negatives}", split=self.split), self.items)

    def _benchmarks(self) -> dict[str, float | None]:
        """On unfiltered items, as published."""
        (pairs, _), (blanks, _) = (self.dataset.benchmark(name, self.split) for name in ("compatibility", "blanks"))
        tables = [table for table in (pairs, blanks) if table is not None]
        if not tables:
            return {}
        lists = [Groups.from_arrow(table[name]) for table in tables for name in table.column_names if "_rows" in name]
        items, found = self.run.dataset_items(self.dataset, Groups.join(*lists).rows), {}
        if pairs is not None:
            found["auc"] = measure(np.asarray(pairs["label"]), self.run.logits(items, lists[0]))["auc"]
        if blanks is not None:
            found["fitb"] = float(self._blank_credit(blanks, items).mean())
        return found

    def _breakdown(self, key: str, groups: dict[Any, np.ndarray]) -> list[dict[str, Any]]:
        rows = []
        for name, mask in groups.items():
            if mask.any():
                found = measure(self.examples.labels[mask], self.scores[mask], self.threshold)
                rows.append(
                    {key: name, "examples": int(mask.sum()), "auc": found["auc"], "accuracy": found["accuracy"]}
                )
        return rows

    def headline(self) -> dict[str, float | None]:
        fitb = float(self.credit.mean()) if len(self.credit) else None
        return measure(self.examples.labels, self.scores, self.threshold) | {"fitb": fitb, "threshold": self.threshold}

    def results(self) -> dict[str, Any]:
        outfits, labels, sources, _ = self.examples
        credit, likes = self.credit, likes_of(self.dataset, self.split)[sources]
        blank_means = np.concatenate(resampled_counts(len(credit))) @ credit / len(credit) if len(credit) else credit
        item_ids = np.asarray(self.dataset.table("items", ["item_id"])[0])[outfits.rows]
        altered = np.asarray(self.dataset.table("kept_outfits", ["altered"], self.split)[0])[np.unique(sources)]
        return self.headline() | {
            "split": self.split,
            "negatives": self.negatives,
            "examples": len(labels),
            "questions": len(credit),
            "fingerprint": fingerprint(item_ids.tolist(), outfits.sizes.tolist(), labels.tolist()),
            "altered_share": float(altered.mean()) if len(altered) else 0.0,
            "baseline_f1": measure(labels, np.ones(len(labels)))["f1"],
            "intervals": intervals(labels, self.scores, self.threshold, sources) | {"fitb": interval(blank_means)},
            "by_size": self._breakdown("size", {int(size): outfits.sizes == size for size in np.unique(outfits.sizes)}),
            "by_likes": self._breakdown(
                "likes", {n: (likes >= lo) & (likes < hi) for n, (lo, hi) in LIKES_BANDS.items()}
            ),
            "benchmarks": self._benchmarks(),
        }


def evaluate(run: PathLike, **settings: Any) -> dict[str, Any]:
    """AUC, accuracy, precision, recall, F1 and fill-in-the-blank accuracy. Settings: `EvaluateSettings`."""
    parsed = EvaluateSettings.parse(settings)
    loaded, output = Run(run, parsed.device), parsed.scores and OutputFile(parsed.scores)
    loaded.dataset(parsed.dataset).refuse_in_dump(parsed.scores)
    found = Assessment(loaded, parsed)
    redrawn = found.dataset.negative_set(found.negatives).fingerprint != found.run.record.negatives_fingerprint
    if redrawn and not (parsed.dataset or parsed.negatives):
        log.warning("The set %s has been drawn again, with other settings, since training", found.negatives)
    if output:
        set_ids = np.asarray(found.dataset.table("kept_outfits", ["set_id"], found.split)[0])[found.examples.sources]
        columns = {"label": found.examples.labels, "score": found.scores, "outfit_id": set_ids}
        save_table(output, pa.table(columns))
    return found.results()
