"""Each job runs polyprep and its alternatives on one input, checks that they agree, and yields table rows."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import polyprep
from benchmarks import completion
from benchmarks.inputs import photo_pool, write_catalogue, write_dump
from benchmarks.timing import Timing, call, command

Rows = Iterator[list[str]]
REFERENCE = {"mean": [0.76, 0.71, 0.69], "std": [0.30, 0.32, 0.33]}
REAL_OUTFITS = 21_889


@dataclass
class Bench:
    """The work folder and the inputs that the jobs share."""

    work: Path
    device: str
    photos: Path | None
    text: Path | None
    dataset: Path | None
    consumer: Path | None

    @cached_property
    def pool(self) -> list[bytes]:
        return photo_pool(self.photos)

    def raw(self, outfits: int, images: bool = True) -> Path:
        folder = self.work / f"raw-{outfits}-{images}"
        return folder if folder.exists() else write_dump(folder, outfits, self.pool if images else None)

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work, prefix="scratch-")) / "out"

    def built(self, outfits: int, images: bool = True) -> Path:
        return polyprep.build(self.raw(outfits, images), self.scratch(), keep="all", export=False).path

    def tidy(self) -> None:
        for folder in self.work.glob("scratch-*"):
            shutil.rmtree(folder)


def _versus(job: str, name: str, theirs: Timing, api: Timing, cli: Timing | None, tolerance: float) -> list[str]:
    """The API is set against the alternative's call, and the CLI against its whole process."""
    np.testing.assert_allclose(api.result, theirs.result, atol=tolerance, rtol=0, err_msg=f"{job} differs from {name}")
    ratios = [f"{theirs.inner / api.inner:.2f}", f"{theirs.whole / cli.whole:.2f}" if cli else ""]
    memory = f"{api.megabytes:.0f} / {theirs.megabytes:.0f}"
    return [job, name, f"{api.inner:.3g}", f"{theirs.inner:.3g}", *ratios, memory]


def _alone(job: str, timing: Timing) -> list[str]:
    return [job, "", f"{timing.whole:.3g}", "", "", "", f"{timing.megabytes:.0f}"]


def _count(raw: Path) -> str:
    return f"{sum(1 for _ in raw.glob('images/*/*')):,} images"


def build(bench: Bench) -> Rows:
    for raw in map(bench.raw, (150, 3000)):
        api, cli = call("ours.build", raw, bench.scratch()), command("build", raw, bench.scratch(), "--keep", "all")
        for name, contender in (("Pillow and NumPy", "scripts.build"), ("datasets", "with_datasets.build")):
            yield _versus(f"build, {_count(raw)}", name, call(contender, raw, bench.scratch()), api, cli, 1e-9)


def stats(bench: Bench) -> Rows:
    others = {"Pillow and NumPy": "scripts", "DataLoader": "with_torch", "OpenCV": "with_opencv"}
    for raw in map(bench.raw, (150, 3000)):
        api, cli = call("ours.stats", raw / "images"), command("stats", raw / "images")
        for name, module in others.items():
            yield _versus(f"stats, {_count(raw)}", name, call(f"{module}.stats", raw / "images"), api, cli, 1e-4)


def normalize(bench: Bench) -> Rows:
    for outfits in (150, 3000):
        raw, dataset, reference = bench.raw(outfits), bench.built(outfits), bench.scratch().with_suffix(".json")
        ours, theirs = bench.scratch(), bench.scratch()
        reference.write_text(json.dumps(REFERENCE))
        api = call("ours.normalize", dataset, ours, json.dumps(REFERENCE))
        cli = command("normalize", bench.built(outfits), "--reference", reference, "--write", bench.scratch())
        transform = polyprep.info(dataset)["steps"]["normalize"]["summary"]["transform"]
        other = call("scripts.normalize", raw / "images", theirs, json.dumps(transform))
        api, other = (t._replace(result=polyprep.stats(folder).mean) for t, folder in ((api, ours), (other, theirs)))
        yield _versus(f"normalize --write, {_count(raw)}", "float arithmetic", other, api, cli, 1e-3)


def negatives(bench: Bench) -> Rows:
    for outfits in (2000, REAL_OUTFITS):
        api, loop = (
            call("ours.negatives", bench.built(outfits, False)),
            call("scripts.negatives", bench.raw(outfits, False)),
        )
        yield _versus(f"negatives, {api.result[0]:,} outfits", "Python loop", loop, api, None, 0)


def embed(bench: Bench) -> Rows:
    for outfits in (40, 300) if bench.device == "cpu" else (300, 5000):
        raw, api = bench.raw(outfits), call("ours_torch.embed", bench.built(outfits), bench.device)
        cli = command("embed", bench.built(outfits), "--text-encoder", "none", "--device", bench.device)
        eager = call("with_torch.embed", raw / "images", bench.device, bench.scratch())
        yield _versus(f"embed, {_count(raw)}", "eager torchvision", eager, api, cli, 0.02)


def train(bench: Bench) -> Rows:
    """The check is on the count of parameters. The tests hold the layers to torch's, value for value."""
    for batch in (32, 256) if bench.device == "cpu" else (32, 256, 1024):
        arguments = (bench.device, 512 if bench.device == "cpu" else 20 * batch, batch)
        job = f"training, {2 * arguments[1]:,} outfits in steps of {2 * batch}"
        theirs, api = call("with_torch.train", *arguments), call("ours_torch.train", *arguments)
        yield _versus(job, "nn.TransformerEncoder", theirs, api, None, 0)
        for part in ("Mish", "dropout") if bench.device == "cpu" else ():
            plainer = call("ours_torch.train_with_torchs", part, *arguments[1:])
            yield _versus(job, f"polyprep with torch's {part}", plainer, api, None, 0)


def learn(bench: Bench) -> Rows:
    if bench.text:
        dataset = polyprep.build(bench.text, bench.scratch(), export=False).path
        yield _alone("embed the item names", command("embed", dataset))
        ours = call("ours_torch.time_to_auc", dataset, bench.scratch(), "default", 0.57, 600)
        paper = call("ours_torch.time_to_auc", dataset, bench.scratch(), "paper", 0.57, 10 * ours.whole)
        for name, timing in (("default", ours), ("paper", paper)):
            yield _alone(f"{name} recipe, stopped at validation AUC {timing.result:.3f}", timing)
        run, items = bench.scratch(), ["--item", "-", "lace blouse", "--item", "-", "maxi skirt"]
        steps: list[Any] = [["train", dataset, run], ["evaluate", run], ["score", run, *items], ["report", run]]
        for name, *arguments in steps:
            yield _alone(f"{name}, default recipe", command(name, *arguments))


def choice(bench: Bench) -> Rows:
    log = polyprep.display.simulate(bench.scratch().with_suffix(".csv"), searches=2000, page=34)
    theirs, api = call("with_statsmodels.choice", log), call("ours.choice", log)
    yield _versus("choice fit, 2,000 searches", "statsmodels", theirs, api, command("display", "choice", log), 2e-3)
    for name in ("engagement", "rerank"):
        yield _alone(f"display {name}, 2,000 searches", command("display", name, log))
    for searches, page in ((2000, 1200), (1_000_000, 12)):
        log = polyprep.display.simulate(bench.scratch().with_suffix(".parquet"), searches=searches, page=page)
        yield _alone(f"display choice, {searches:,} searches of {page:,}", command("display", "choice", log))


def _label_steps(dataset: Path, size: str) -> Rows:
    steps: list[Any] = [["filter", "--reset"], ["negatives", "--strategy", "k"], ["verify"], ["audit"], ["report"]]
    for name, *flags in steps:
        yield _alone(f"{name}, {size}", command(name, dataset, *flags))


def growth(bench: Bench) -> Rows:
    raw, dataset = bench.raw(REAL_OUTFITS), bench.scratch()
    size = _count(raw)
    yield _alone(f"build, {size}", command("build", raw, dataset, "--keep", "all"))
    yield _alone(f"build with nothing changed, {size}", command("build", raw, dataset, "--keep", "all"))
    yield _alone(f"export, {size}", command("export", dataset, bench.scratch()))
    yield _alone(f"verify with the export, {size}", command("verify", dataset))
    scan, again = call("ours.stats", raw / "images"), command("stats", dataset, "--split", "all")
    yield _versus(f"stats again, {size}", "polyprep's own scan", scan, call("ours.stats", dataset), again, 1e-12)
    cli = command("filter", dataset, "--min-items", 5)
    refiltered = call("ours.refilter", dataset)._replace(result=scan.result)
    yield _versus(f"filter again, {size}", "polyprep's own scan", scan, refiltered, cli, 0)
    yield _alone(f"report, {size}", command("report", dataset))
    for outfits in (REAL_OUTFITS, 10 * REAL_OUTFITS):
        dataset, size = bench.scratch(), f"labels of {outfits:,} outfits"
        yield _alone(f"build, {size}", command("build", bench.raw(outfits, False), dataset, "--keep", "all"))
        yield from _label_steps(dataset, size)


def catalogue(bench: Bench) -> Rows:
    for products, outfits, pool in ((500, 400, bench.pool), (20_000, 15_000, bench.pool), (20_000, 50_000, None)):
        raw = write_catalogue(bench.scratch(), products, outfits, pool)
        api, cli = call("ours.convert", raw, bench.scratch()), command("convert", raw, bench.scratch())
        job = f"convert, {outfits:,} outfits of {products:,} products {'with' if pool else 'without'} photos"
        yield _versus(job, "pandas and SciPy", call("with_pandas.convert", raw, bench.scratch()), api, cli, 1e-9)
    for products, outfits in ((50_000, 125_000), (100_000, 250_000), (200_000, 500_000)):
        raw, dataset = write_catalogue(bench.scratch(), products, outfits, None), bench.scratch()
        size = f"{outfits:,} outfits of {products:,} products"
        yield _alone(f"build, {size}", command("build", raw, dataset))
    yield from _label_steps(dataset, size)
    yield _alone(f"split by product, {size}", command("split", dataset, "--by", "product"))


def complete(bench: Bench) -> Rows:
    """The run reads attributes alone, so that nothing needs embedding. Vectors have the same size for any run."""
    run, training_raw = bench.scratch(), write_catalogue(bench.scratch(), 2000, 1500, None)
    polyprep.train(polyprep.build(training_raw, bench.scratch(), export=False), run, text_encoder="none", epochs=1)
    for products, categories, queries in (
        (5000, 40, 1000),
        (200_000, 40, 200_000),
        (200_000, 8, 50_000),
        (200_000, 1, 10_000),
    ):
        dataset = polyprep.convert(write_catalogue(bench.scratch(), products, 10, None, categories), bench.scratch())
        questions = completion.write_questions(bench.scratch().with_suffix(".csv"), dataset, queries)
        size, one = f"{products:,} products in {categories} categories", ["--dataset", dataset, "--wanted", "family 0"]
        for state in ("making", "with cached"):
            yield _alone(
                f"complete, {state} vectors, {size}", command("complete", run, "--product", "SKU-0000001", *one)
            )
        for task in ("one category", "whole outfits")[: 1 + (categories > 1)]:
            warm = call("completion.warm_query", run, dataset, questions, task)
            yield _alone(f"a warm query for {task}, {size}", warm._replace(whole=warm.inner))
        arrays = completion.save_arrays(run, dataset, questions, bench.scratch().with_suffix(".npz"))
        api = call("completion.batch", run, dataset, questions, bench.scratch().with_suffix(".csv"))
        cli = command(
            "complete", run, "--dataset", dataset, "--batch", questions, "--out", bench.scratch().with_suffix(".csv")
        )
        yield _versus(
            f"{queries:,} queries, {size}", "bare NumPy", call("completion.with_numpy", arrays), api, cli, 0.02
        )


def own_model(bench: Bench) -> Rows:
    if not bench.dataset:
        return
    dataset, listing, scores = polyprep.Dataset(bench.dataset), bench.scratch(), bench.scratch().with_suffix(".csv")
    yield _alone("examples", command("examples", dataset, "--out", listing))
    polyprep.examples(dataset).groupby("example_id")["item_id"].sum().rename("score").to_csv(scores)
    for name in ("evaluate", "compare"):
        yield _alone(f"{name}, a scores file", command(name, scores, "--dataset", dataset))
    for layout in ("polyvore-outfits", "maryland"):
        yield _alone(f"export as {layout}", command("export", dataset, bench.scratch(), "--layout", layout))
    if not bench.consumer:
        return
    export = polyprep.export(dataset, bench.scratch())
    for key, split in (("image", "valid"), ("image", "train"), ("photos", "valid"), ("photos", "train")):
        for workers in (0, 2):
            ours = call("loaders.ours", dataset, split, key, workers)
            theirs = call("loaders.theirs", bench.consumer, dataset, export, split, key, workers)
            job = f"an epoch of {'features' if key == 'image' else key}, {split}, {workers} workers"
            yield _versus(job, "its own dataset class", theirs, ours, None, 0.01)


JOBS = {
    job.__name__: job
    for job in (build, stats, normalize, negatives, embed, train, learn, choice, growth, catalogue, complete, own_model)
}
