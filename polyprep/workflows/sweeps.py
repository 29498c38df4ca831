"""Training variants of a recipe over seeds, and comparing them."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from polyprep.model.evaluation import Assessment
from polyprep.model.metrics import resampled_counts, weighted_metrics
from polyprep.model.runs import Run
from polyprep.model.settings import EvaluateSettings, TrainSettings
from polyprep.model.training import train
from polyprep.reports.pages import report
from polyprep.reports.sweep_page import sweep_curves
from polyprep.store.console import log
from polyprep.store.dataset import Dataset
from polyprep.store.draft import edit
from polyprep.store.errors import SettingsError
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.stage import Stage
from polyprep.store.table_writer import csv_bytes
from polyprep.workflows.rebuild import negatives
from polyprep.workflows.settings import Sweep

Plan = dict[tuple[str, int], TrainSettings]


def _plan(recipe: PathLike, sweep: Sweep, overrides: dict[str, Any]) -> Plan:
    for key in overrides:
        if key == "seed" or any(key in variant for variant in sweep.variants.values()):
            raise SettingsError(f"{recipe}: the sweep itself varies {key}, so --set cannot fix it")
    is_paper = (sweep.settings | overrides).get("preset") == "paper"
    shared = sweep.settings | (sweep.paper_settings if is_paper else {}) | overrides
    return {
        (name, seed): TrainSettings.parse(shared | variant | {"seed": seed}, f"{recipe}, variant {name}")
        for name, variant in sweep.variants.items()
        for seed in sweep.seeds
    }


def _difference(first: list[Assessment], other: list[Assessment]) -> list[float]:
    """The mean difference in AUC and its 95% interval, from resampling test outfits and seeds together."""
    labels, unit = first[0].examples.labels, np.unique(first[0].examples.sources, return_inverse=True)[1]

    def by_seed(counts: np.ndarray) -> np.ndarray:
        aucs = [
            [weighted_metrics(labels, run.scores, 0.5, counts[:, unit])["auc"] for run in runs]
            for runs in (other, first)
        ]
        return np.subtract(aucs[0], aucs[1]).T

    resamples = np.concatenate([by_seed(1.0 * counts) for counts in resampled_counts(unit.max() + 1)])
    means = (resamples * np.concatenate(resampled_counts(len(first)))).mean(axis=1)
    return [float(by_seed(np.ones((1, unit.max() + 1))).mean()), *np.percentile(means, [2.5, 97.5]).tolist()]


def _run_all(dataset: Dataset, out: Path, plan: Plan, device: str) -> dict[str, Any]:
    sets = list(dict.fromkeys(settings.negatives for settings in plan.values()))
    rows, assessed = [], dict[str, list[Assessment]]()
    for number, ((name, seed), settings) in enumerate(plan.items(), 1):
        log.info("Run %d of %d: %s, seed %d", number, len(plan), name, seed)
        drawn = dataset.negative_set(settings.negatives)
        # Named by its settings and data, so that a changed sweep never overwrites an earlier run.
        key = fingerprint(settings.plain(), dataset.fingerprint, drawn.fingerprint)[:6]
        folder = f"runs/{re.sub(r'[^A-Za-z0-9.]+', '-', name).strip('-')}-seed{seed}-{key}"
        train(dataset.path, out / folder, device=device, **settings.plain())
        run = Run(out / folder, device)
        tests = {other: Assessment(run, EvaluateSettings(dataset=dataset.path, negatives=other)) for other in sets}
        rows.append(
            {"variant": name, "seed": seed, "run": folder, "mean_replaced": drawn.summary["train"]["mean_replaced"]}
            | run.record.history[run.record.best_epoch - 1]
            | tests[settings.negatives].headline()
            | {f"auc_{other}": test.headline()["auc"] for other, test in tests.items()}
            | {"history": run.record.history}
        )
        assessed.setdefault(name, []).append(tests[settings.negatives])
    first, *others = assessed
    comparable = [
        n for n in others if assessed[n][0].negatives == assessed[first][0].negatives and len(assessed[n][0].scores)
    ]
    return {"runs": rows, "differences": {name: _difference(assessed[first], assessed[name]) for name in comparable}}


def sweep(dataset: PathLike, out: PathLike, recipe: PathLike, device: str = "auto", **overrides: Any) -> dict[str, Any]:
    """Run a sweep recipe (see `Sweep`), resuming where it stopped. Overrides are its keys, or `TrainSettings`."""
    parsed = Sweep.from_recipe(recipe, {key: overrides.pop(key) for key in Sweep.model_fields if key in overrides})
    plan, source = _plan(recipe, parsed, overrides), Dataset(dataset)
    source.refuse_in_dump(out)
    for split in ("train", "test"):
        source.require_split(split)
    for negative_set in parsed.negative_sets:
        if negative_set.set_name not in source.negative_sets:
            source = negatives(dataset, **negative_set.plain())
    needs = {"dataset": source.fingerprint} | {
        s.negatives: source.negative_set(s.negatives).fingerprint for s in plan.values()
    }

    def make(stage: Stage) -> dict[str, Any]:
        results = {"title": parsed.title, "dataset": source.fingerprint} | _run_all(
            source, stage.committed, plan, device
        )
        rows: Any = results["runs"]
        stage.write_json("results.json", results)
        stage.write("results.csv", csv_bytes({key: [row[key] for row in rows] for key in rows[0] if key != "history"}))
        for name, plot in sweep_curves(results).items():
            stage.write(f"curves/{name}.svg", plot.svg)
        return {"title": parsed.title, "variants": len(parsed.variants), "seeds": len(parsed.seeds)}

    with edit(out, "sweep") as draft:
        settings = {"title": parsed.title, "runs": fingerprint([(key, run.plain()) for key, run in plan.items()])}
        draft.step(
            "sweep",
            make,
            version="1",
            settings=settings,
            needs=needs,
            outputs=["results.json", "results.csv", "curves"],
        )
        results = json.loads(draft.read("results.json"))
    report(out)
    return results
