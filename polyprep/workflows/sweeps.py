"""Training variants of a recipe over seeds, and comparing them."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, TypedDict

from polyprep.curate.example_sets import ExampleSet
from polyprep.dataset.reading import Dataset
from polyprep.evaluation.differences import figures_of, paired_difference
from polyprep.evaluation.split_evaluation import SplitEvaluation
from polyprep.reports.pages import report
from polyprep.reports.sweep_page import sweep_curves
from polyprep.scoring.measured_run import MeasuredRun
from polyprep.store.console import log
from polyprep.store.draft import edit
from polyprep.store.errors import SettingsError
from polyprep.store.keywords import Overrides, public
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.stage import Stage
from polyprep.store.table_writer import csv_bytes
from polyprep.training.settings import TrainSettings
from polyprep.training.trainer import train
from polyprep.workflows.settings import Sweep
from polyprep.workflows.single_steps import negatives

Plan = dict[tuple[str, int], TrainSettings]  # by variant and seed
OUTPUTS = ["results.json", "results.csv", "curves"]


class SweepResults(TypedDict):
    """What `sweep` returns, and `results.json` holds."""

    title: str
    dataset: str  # its fingerprint
    runs: list[dict[str, Any]]
    differences: dict[str, list[float]]  # by variant: the difference in test AUC from the first, and its interval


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


def _folder_name(variant: str, settings: TrainSettings, dataset: Dataset) -> str:
    """It covers the settings and the data, so that a changed sweep never overwrites an earlier run."""
    key = fingerprint(settings.plain(), dataset.fingerprint, dataset.negative_set(settings.negatives).fingerprint)
    safe_name = re.sub(r"[^A-Za-z0-9.]+", "-", variant).strip("-")
    return f"runs/{safe_name}-seed{settings.seed}-{key[:6]}"


def _differences(evaluations: dict[str, list[SplitEvaluation]]) -> dict[str, list[float]]:
    """Each variant against the first, where both have the same test examples. The lists run over seeds."""
    first, *others = evaluations
    set_name = evaluations[first][0].example_set.name
    comparable = [name for name in others if evaluations[name][0].example_set.name == set_name]
    aucs = {name: [figures_of(each)["auc"] for each in evaluations[name]] for name in (first, *comparable)}
    found = {name: paired_difference(aucs[first], aucs[name]) for name in comparable}
    return {name: [each["difference"], *each["interval"]] for name, each in found.items() if each}


def _run_all(title: str, dataset: Dataset, out: Path, plan: Plan, device: str) -> SweepResults:
    set_names = dict.fromkeys(settings.negatives for settings in plan.values())
    test_sets = [ExampleSet(dataset, name, "test") for name in set_names]
    rows = []
    evaluations: dict[str, list[SplitEvaluation]] = {}
    for number, ((variant, seed), settings) in enumerate(plan.items(), 1):
        log.info("Run %d of %d: %s, seed %d", number, len(plan), variant, seed)
        folder = _folder_name(variant, settings, dataset)
        train(dataset, out / folder, device=device, **settings.plain())
        measured = MeasuredRun(out / folder, device)
        run = measured.run
        by_set = {test_set.name: measured.evaluation(test_set) for test_set in test_sets}
        evaluations.setdefault(variant, []).append(by_set[settings.negatives])
        rows.append(
            {
                "variant": variant,
                "seed": seed,
                "run": folder,
                "mean_replaced": dataset.negative_set(settings.negatives).summary["train"]["mean_replaced"],
                **run.record.history[run.record.best_epoch - 1],
                **by_set[settings.negatives].headline(),
                **{f"auc_{name}": evaluation.headline()["auc"] for name, evaluation in by_set.items()},
                "history": run.record.history,
            }
        )
    return SweepResults(title=title, dataset=dataset.fingerprint, runs=rows, differences=_differences(evaluations))


def _write_results(stage: Stage, results: SweepResults) -> None:
    rows = results["runs"]
    stage.write_json("results.json", results)
    stage.write("results.csv", csv_bytes({key: [row[key] for row in rows] for key in rows[0] if key != "history"}))
    for name, plot in sweep_curves(results).items():
        stage.write(f"curves/{name}.svg", plot.svg)


@public
def sweep(
    dataset: PathLike,
    out: PathLike,
    recipe: PathLike,
    device: str = "auto",
    *,
    sweep_overrides: Annotated[Overrides, Sweep],
    training_overrides: Annotated[Overrides, TrainSettings],
) -> SweepResults:
    """Train each variant of a recipe over several seeds, and compare them. It resumes where it stopped.

    A keyword overrides the recipe's key of that name, or fixes a training setting that no variant sets.

    Args:
        dataset: A dataset with a train and a test split.
        out: The folder for the runs, the results and the report.
        recipe: A YAML file with `variants`.
        device: auto, cpu, cuda, cuda:N or mps.

    Returns:
        Every run's figures, and each variant's difference in test AUC from the first.

    Example:
        >>> results = polyprep.sweep("out/dataset", "sweeps/likes", "train/table3.yaml", seeds=[0], epochs=1)
    """
    settings = Sweep.from_recipe(recipe, sweep_overrides)
    plan = _plan(recipe, settings, training_overrides)
    source = Dataset(dataset)
    source.refuse_in_dump(out)
    for split in ("train", "test"):
        source.require_split(split)
    for negative_set in settings.negative_sets:
        if negative_set.set_name not in source.negative_sets:
            source = negatives(dataset, **negative_set.plain())

    def make(stage: Stage) -> dict[str, Any]:
        _write_results(stage, _run_all(settings.title, source, stage.committed, plan, device))
        return {"title": settings.title, "variants": len(settings.variants), "seeds": len(settings.seeds)}

    needs = {"dataset": source.fingerprint}
    needs |= {run.negatives: source.negative_set(run.negatives).fingerprint for run in plan.values()}
    stored = {"title": settings.title, "runs": fingerprint([(key, run.plain()) for key, run in plan.items()])}
    with edit(out, "sweep") as draft:
        draft.step("sweep", make, version="2", settings=stored, needs=needs, outputs=OUTPUTS)
        results = json.loads(draft.read("results.json"))
    report(out)
    return results
