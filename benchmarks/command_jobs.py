"""Each command by itself: as a process, and as a call of its function."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polyprep
from benchmarks.bench import Bench, Rows, alone
from benchmarks.inputs import write_copies
from benchmarks.timing import call, command, importing


class Command(NamedTuple):
    """What is timed. A keyword's list stands for a repeated flag."""

    title: str
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def words(self) -> list[Any]:
        lists = {key: value if isinstance(value, list) else [value] for key, value in self.keywords.items()}
        flags = [word for key, values in lists.items() for value in values for word in (f"--{key}", value)]
        return [self.name, *self.arguments, *flags]


def _on_products(folder: Path) -> Iterator[Command]:
    run = folder / "run"
    dataset = polyprep.Dataset(folder / "dataset")
    outfit = dataset.table("kept_outfits", split="test")["item_rows"][0].as_py()
    products = dataset.table("items")["product_id"].take(outfit).to_pylist()
    for title in ("complete, the first time", "complete"):
        yield Command(title, "complete", [run], {"product": products[:1]})
    yield Command("score", "score", [run], {"product": products})


def _on_catalogue(folder: Path, raw: Path) -> Iterator[Command]:
    """Later ones need what earlier ones make."""
    dataset = folder / "dataset"
    run = folder / "run"
    scores = folder / "scores.csv"
    yield Command("evaluate a run", "evaluate", [run], {})
    yield from _on_products(folder)
    for name in ("score", "complete"):
        files = {"batch": raw / "outfits.csv", "out": folder / f"{name}-batch.csv"}
        yield Command(f"{name} --batch, every outfit", name, [run], files)
    yield Command("examples", "examples", [dataset], {"out": folder / "examples.csv"})
    polyprep.examples(dataset).groupby("example_id")["item_id"].sum().rename("score").to_csv(scores)
    yield Command("evaluate a scores file", "evaluate", [scores], {"dataset": dataset})
    yield Command("compare the run and the file", "compare", [run, scores], {})
    for layout in ("polyvore-outfits", "maryland"):
        yield Command(f"export as {layout}", "export", [dataset, folder / layout], {"layout": layout})
    yield Command("upgrade, which only copies", "upgrade", [dataset, folder / "copy"], {})
    yield Command("remove", "remove", [dataset, "k7-star"], {})
    yield Command("split", "split", [dataset], {"by": "outfit"})


def _both_ways(by_cli: Iterator[Command], by_api: Iterator[Command], size: str) -> Rows:
    """Each way has a folder of its own, so that neither finds what the other cached."""
    for typed, called in zip(by_cli, by_api, strict=True):
        api = call("ours.function", called.name, json.dumps([called.arguments, called.keywords], default=str))
        yield alone(f"{typed.title} (in Python, {api.inner:.2g} s), {size}", command(*typed.words))


def _import_torch() -> list[str]:
    return alone("import torch", min((importing("torch") for _ in range(3)), key=lambda timing: timing.whole))


def commands(bench: Bench) -> Rows:
    """On a catalogue, and on ten distinct copies of it."""
    if not bench.dataset:
        return
    for copies in (1, 10):
        raw = write_copies(bench.scratch(), polyprep.Dataset(bench.dataset), copies)
        folder = bench.scratch()
        dataset = folder / "dataset"
        recipe = ["--set", "epochs=1", "--set", "precision=int8"]
        yield alone(f"build, {copies} x", command("build", raw, dataset, "--no-export"))
        yield alone(f"embed in int8, {copies} x", command("embed", dataset, "--precision", "int8"))
        yield alone(f"train one epoch, {copies} x", command("train", dataset, folder / "run", *recipe))
        polyprep.evaluate(folder / "run")  # which computes the other products' colours, once
        yield _import_torch()
        twin = shutil.copytree(folder, bench.scratch())
        yield from _both_ways(_on_catalogue(folder, raw), _on_catalogue(twin, raw), f"{copies} x")


def names(bench: Bench) -> Rows:
    """The default recipe on a dump's item names."""
    if not bench.text:
        return
    folder = bench.scratch()
    dataset = polyprep.build(bench.text, folder / "dataset", export=False)
    yield alone("embed, names", command("embed", dataset))
    yield alone("train, names", command("train", dataset, folder / "run"))
    own_items = ["--item", "-", "lace blouse", "--item", "-", "maxi skirt"]
    yield alone("score, names of your own", command("score", folder / "run", *own_items))
    yield _import_torch()
    twin = shutil.copytree(folder, bench.scratch())
    yield from _both_ways(_on_products(folder), _on_products(twin), "names")


JOBS = (commands, names)
