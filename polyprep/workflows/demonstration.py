"""The whole chain on generated data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyprep.model.evaluation import evaluate
from polyprep.model.scoring import OutfitScore, score
from polyprep.model.training import train
from polyprep.reports.pages import report
from polyprep.sources.generated import generate_dump
from polyprep.store.console import log
from polyprep.store.draft import edit
from polyprep.store.settings import PathLike
from polyprep.store.stage import Stage, Writer
from polyprep.workflows.rebuild import build
from polyprep.workflows.settings import DemoSettings


@dataclass(frozen=True)
class Demo:
    evaluation: dict[str, Any]
    scored: OutfitScore
    reports: list[Path]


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

    with edit(out, "demo") as draft:
        draft.step(
            "generate", make, settings=parsed.model_dump(exclude={"device"}), needs={}, outputs=["raw", "raw.sha256"]
        )
    dataset, run = build(Path(out, "raw"), Path(out, "dataset")), Path(out, "run")
    train(dataset.path, run, seed=parsed.seed, device=parsed.device, overwrite=True)
    first = dataset.table("kept_outfits", ["item_ids"], "test")[0][0].as_py()
    return Demo(
        evaluate(run, device=parsed.device),
        score(run, item_id=first, device=parsed.device),
        [report(Path(out, "dataset")), report(run)],
    )
