"""The whole chain on generated data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyprep.model.evaluation import evaluate
from polyprep.model.runs import Run
from polyprep.model.scoring import OutfitScore, score
from polyprep.model.training import train
from polyprep.reports.pages import report
from polyprep.sources.generated import generate_dump, is_generated
from polyprep.store.console import log
from polyprep.store.dataset import Dataset
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import MANIFEST
from polyprep.store.settings import PathLike
from polyprep.store.stage import Stage, Writer
from polyprep.workflows.rebuild import build
from polyprep.workflows.settings import DemoSettings

OUTPUTS = ["raw", "raw.sha256"]


@dataclass(frozen=True)
class Demo:
    evaluation: dict[str, Any]
    scored: OutfitScore
    reports: list[Path]


def _refuse_real_work(dataset: Path, run: Path) -> None:
    """The demo replaces its dataset and its run, unless they have come to hold other data."""
    if (dataset / MANIFEST).exists() and not is_generated(Dataset(dataset).table("outfits", ["description"])):
        raise PolyprepError(f"{dataset}: was not built from the demo's dump; name another folder for the demo")
    if (run / MANIFEST).exists() and Run(run, "cpu").record.dataset != "../dataset":
        raise PolyprepError(f"{run}: was not trained on the demo's dataset; name another folder for the demo")


def demo(out: PathLike, **settings: Any) -> Demo:
    """Generate a dump in `out/raw`, then build, train, evaluate, score and report. Settings: `DemoSettings`."""
    parsed = DemoSettings.parse(settings)

    def make(stage: Stage) -> dict[str, Any]:
        log.info("Generating %s outfits. None of this data is real.", f"{parsed.outfits:,}")
        writer = Writer(stage.root / "raw")
        generate_dump(writer, parsed.outfits, parsed.seed)
        stage.written = {f"raw/{name}": record for name, record in writer.written.items()}
        stage.list_apart("raw.sha256")
        return {"generated outfits": parsed.outfits}

    run = Path(out, "run")
    _refuse_real_work(Path(out, "dataset"), run)
    with edit(out, "demo") as draft:
        # Generated outfits must never be mixed into, or be taken for, a dump that somebody has put here.
        if users_files := sorted(draft.survey("generate", OUTPUTS).users_files):
            raise PolyprepError(
                f"{Path(out, users_files[0])}: not the demo's own, so {out} is left as it is; name another folder"
            )
        settings = parsed.model_dump(exclude={"device"})
        draft.step("generate", make, version="1", settings=settings, needs={}, outputs=OUTPUTS)
    dataset = build(Path(out, "raw"), Path(out, "dataset"), reset=True)
    train(dataset.path, run, seed=parsed.seed, device=parsed.device, overwrite=True)
    first = dataset.table("kept_outfits", ["item_ids"], "test")[0][0].as_py()
    return Demo(
        evaluate(run, device=parsed.device),
        score(run, item_id=first, device=parsed.device),
        [report(Path(out, "dataset")), report(run)],
    )
