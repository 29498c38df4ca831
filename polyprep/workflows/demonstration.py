"""The whole chain on generated data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyprep.dataset.reading import Dataset
from polyprep.evaluation.results import Evaluation
from polyprep.reports.pages import report
from polyprep.scoring.completions import Completion
from polyprep.scoring.measuring import evaluate
from polyprep.scoring.score_command import score
from polyprep.scoring.scorer import OutfitScore
from polyprep.sources.generated import generate_catalogue, generate_dump, is_generated
from polyprep.store.console import log
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import MANIFEST
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike
from polyprep.store.stage import Stage, Writer
from polyprep.training.runs import Run
from polyprep.training.trainer import train
from polyprep.workflows.building import build
from polyprep.workflows.completing import complete
from polyprep.workflows.settings import DemoSettings

OUTPUTS = ["raw", "shop", "raw.sha256"]
SHOP_OUTFITS = 300
OUTFITS_SHOWN = 2


@dataclass(frozen=True)
class Demo:
    """What the demo found, and its reports."""

    evaluation: Evaluation
    scored: OutfitScore
    completed: Completion
    reports: list[Path]


def _refuse_real_work(dataset: Path, run: Path) -> None:
    """The demo replaces its dataset and its run, unless they have come to hold other data."""
    if (dataset / MANIFEST).exists() and not is_generated(Dataset(dataset).table("outfits", ["description"])):
        raise PolyprepError(f"{dataset}: was not built from the demo's dump; name another folder for the demo")
    if (run / MANIFEST).exists() and Run(run, "cpu").record.dataset != "../dataset":
        raise PolyprepError(f"{run}: was not trained on the demo's dataset; name another folder for the demo")


@public
def demo(out: PathLike, *, settings: DemoSettings) -> Demo:
    """Generate a small dump, then build, train, evaluate, score, complete and report.

    Args:
        out: The folder for `raw`, `dataset` and `run`, and for `shop`, a catalogue to try.

    Returns:
        The evaluation, the score of one test outfit, outfits around its first item, and the paths of the reports.

    Example:
        >>> auc = polyprep.demo("small-demo", outfits=30).evaluation["auc"]
    """

    def make(stage: Stage) -> dict[str, Any]:
        log.info("Generating %s outfits. None of this data is real.", f"{settings.outfits:,}")
        writers = {folder: Writer(stage.root / folder) for folder in ("raw", "shop")}
        generate_dump(writers["raw"], settings.outfits, settings.seed)
        generate_catalogue(writers["shop"], min(settings.outfits, SHOP_OUTFITS), settings.seed)
        for folder, writer in writers.items():
            stage.written |= {f"{folder}/{name}": record for name, record in writer.written.items()}
        stage.write_checksum_file("raw.sha256")
        return {"generated outfits": settings.outfits}

    run = Path(out, "run")
    _refuse_real_work(Path(out, "dataset"), run)
    with edit(out, "demo") as draft:
        # Generated outfits must never be mixed into, or be taken for, a dump that somebody has put here.
        if users_files := sorted(draft.survey("generate", OUTPUTS).users_files):
            raise PolyprepError(
                f"{Path(out, users_files[0])}: not the demo's own, so {out} is left as it is; name another folder"
            )
        stored = settings.model_dump(exclude={"device"})
        draft.step("generate", make, version="2", settings=stored, needs={}, outputs=OUTPUTS)
    dataset = build(Path(out, "raw"), Path(out, "dataset"), reset=True)
    train(dataset, run, seed=settings.seed, device=settings.device, overwrite=True)
    first = dataset.table("kept_outfits", ["item_ids"], "test")[0][0].as_py()
    return Demo(
        evaluate(run, device=settings.device),
        score(run, item_id=first, device=settings.device),
        complete(run, item_id=first[:1], top=OUTFITS_SHOWN, device=settings.device),
        [report(dataset), report(run)],
    )
