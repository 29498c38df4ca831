"""The jobs on data. Each runs polyprep and its alternatives on one input, and yields table rows."""

import json
from pathlib import Path
from typing import Any

import polyprep
from benchmarks.bench import Bench, Rows, alone, versus
from benchmarks.inputs import write_catalogue
from benchmarks.timing import call, command

REFERENCE = {"mean": [0.76, 0.71, 0.69], "std": [0.30, 0.32, 0.33]}
REAL_OUTFITS = 21_889


def _count(raw: Path) -> str:
    return f"{sum(1 for _ in raw.glob('images/*/*')):,} images"


def build(bench: Bench) -> Rows:
    for raw in map(bench.raw, (150, 3000)):
        api = call("ours.build", raw, bench.scratch())
        cli = command("build", raw, bench.scratch(), "--keep", "all")
        for name, contender in (("Pillow and NumPy", "scripts.build"), ("datasets", "with_datasets.build")):
            yield versus(f"build, {_count(raw)}", name, call(contender, raw, bench.scratch()), api, cli, 1e-9)


def stats(bench: Bench) -> Rows:
    others = {"Pillow and NumPy": "scripts", "DataLoader": "with_torch", "OpenCV": "with_opencv"}
    for raw in map(bench.raw, (150, 3000)):
        api = call("ours.stats", raw / "images")
        cli = command("stats", raw / "images")
        for name, module in others.items():
            yield versus(f"stats, {_count(raw)}", name, call(f"{module}.stats", raw / "images"), api, cli, 1e-4)


def normalize(bench: Bench) -> Rows:
    for outfits in (150, 3000):
        raw = bench.raw(outfits)
        dataset = bench.built(outfits)
        reference = bench.scratch().with_suffix(".json")
        ours = bench.scratch()
        theirs = bench.scratch()
        reference.write_text(json.dumps(REFERENCE))
        api = call("ours.normalize", dataset, ours, json.dumps(REFERENCE))
        cli = command("normalize", bench.built(outfits), "--reference", reference, "--write", bench.scratch())
        transform = polyprep.info(dataset)["steps"]["normalize"]["summary"]["transform"]
        other = call("scripts.normalize", raw / "images", theirs, json.dumps(transform))
        api, other = (t._replace(result=polyprep.stats(folder).mean) for t, folder in ((api, ours), (other, theirs)))
        yield versus(f"normalize --write, {_count(raw)}", "float arithmetic", other, api, cli, 1e-3)


def negatives(bench: Bench) -> Rows:
    for outfits in (2000, REAL_OUTFITS):
        api = call("ours.negatives", bench.built(outfits, False))
        loop = call("scripts.negatives", bench.raw(outfits, False))
        yield versus(f"negatives, {api.result[0]:,} outfits", "Python loop", loop, api, None, 0)


def choice(bench: Bench) -> Rows:
    log = polyprep.display.simulate(bench.scratch().with_suffix(".csv"), searches=2000, page=34)
    theirs = call("with_statsmodels.choice", log)
    api = call("ours.choice", log)
    yield versus("choice fit, 2,000 searches", "statsmodels", theirs, api, command("display", "choice", log), 2e-3)
    for name in ("engagement", "rerank"):
        yield alone(f"display {name}, 2,000 searches", command("display", name, log))
    for searches, page in ((2000, 1200), (1_000_000, 12)):
        log = polyprep.display.simulate(bench.scratch().with_suffix(".parquet"), searches=searches, page=page)
        yield alone(f"display choice, {searches:,} searches of {page:,}", command("display", "choice", log))


def _label_steps(dataset: Path, size: str) -> Rows:
    steps: list[Any] = [["filter", "--reset"], ["negatives", "--strategy", "k"], ["verify"], ["audit"], ["report"]]
    for name, *flags in steps:
        yield alone(f"{name}, {size}", command(name, dataset, *flags))


def growth(bench: Bench) -> Rows:
    raw = bench.raw(REAL_OUTFITS)
    dataset = bench.scratch()
    size = _count(raw)
    yield alone(f"build, {size}", command("build", raw, dataset, "--keep", "all"))
    yield alone(f"build with nothing changed, {size}", command("build", raw, dataset, "--keep", "all"))
    yield alone(f"export, {size}", command("export", dataset, bench.scratch()))
    yield alone(f"verify with the export, {size}", command("verify", dataset))
    scan = call("ours.stats", raw / "images")
    again = command("stats", dataset, "--split", "all")
    yield versus(f"stats again, {size}", "polyprep's own scan", scan, call("ours.stats", dataset), again, 1e-12)
    cli = command("filter", dataset, "--min-items", 5)
    refiltered = call("ours.refilter", dataset)._replace(result=scan.result)
    yield versus(f"filter again, {size}", "polyprep's own scan", scan, refiltered, cli, 0)
    yield alone(f"report, {size}", command("report", dataset))
    for outfits in (REAL_OUTFITS, 10 * REAL_OUTFITS):
        dataset = bench.scratch()
        size = f"labels of {outfits:,} outfits"
        yield alone(f"build, {size}", command("build", bench.raw(outfits, False), dataset, "--keep", "all"))
        yield from _label_steps(dataset, size)


def catalogue(bench: Bench) -> Rows:
    for products, outfits, pool in ((500, 400, bench.pool), (20_000, 15_000, bench.pool), (20_000, 50_000, None)):
        raw = write_catalogue(bench.scratch(), products, outfits, pool)
        api = call("ours.convert", raw, bench.scratch())
        cli = command("convert", raw, bench.scratch())
        job = f"convert, {outfits:,} outfits of {products:,} products {'with' if pool else 'without'} photos"
        yield versus(job, "pandas and SciPy", call("with_pandas.convert", raw, bench.scratch()), api, cli, 1e-9)
    for products, outfits in ((50_000, 125_000), (100_000, 250_000), (200_000, 500_000)):
        raw = write_catalogue(bench.scratch(), products, outfits, None)
        dataset = bench.scratch()
        size = f"{outfits:,} outfits of {products:,} products"
        yield alone(f"build, {size}", command("build", raw, dataset))
    yield from _label_steps(dataset, size)
    yield alone(f"split by product, {size}", command("split", dataset, "--by", "product"))


JOBS = (build, stats, normalize, negatives, choice, growth, catalogue)
