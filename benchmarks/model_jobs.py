"""The jobs that train or use a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polyprep
from benchmarks import completion
from benchmarks.bench import Bench, Rows, alone, versus
from benchmarks.inputs import write_catalogue, write_copies
from benchmarks.timing import call, command, importing


def train(bench: Bench) -> Rows:
    """The check is on the count of parameters. The tests hold the layers to torch's, value for value."""
    for batch in (32, 256) if bench.device == "cpu" else (32, 256, 1024):
        arguments = (bench.device, 512 if bench.device == "cpu" else 20 * batch, batch)
        job = f"training, {2 * arguments[1]:,} outfits in steps of {2 * batch}"
        theirs, api = call("with_torch.train", *arguments), call("ours_torch.train", *arguments)
        yield versus(job, "nn.TransformerEncoder", theirs, api, None, 0)
        for part in ("Mish", "dropout") if bench.device == "cpu" else ():
            plainer = call("ours_torch.train_with_torchs", part, *arguments[1:])
            yield versus(job, f"polyprep with torch's {part}", plainer, api, None, 0)


def learn(bench: Bench) -> Rows:
    if bench.text:
        dataset = polyprep.build(bench.text, bench.scratch(), export=False).path
        yield alone("embed the item names", command("embed", dataset))
        ours = call("ours_torch.time_to_auc", dataset, bench.scratch(), "default", 0.57, 600)
        paper = call("ours_torch.time_to_auc", dataset, bench.scratch(), "paper", 0.57, 10 * ours.whole)
        for name, timing in (("default", ours), ("paper", paper)):
            yield alone(f"{name} recipe, stopped at validation AUC {timing.result:.3f}", timing)
        run, items = bench.scratch(), ["--item", "-", "lace blouse", "--item", "-", "maxi skirt"]
        steps: list[Any] = [["train", dataset, run], ["evaluate", run], ["score", run, *items], ["report", run]]
        for name, *arguments in steps:
            yield alone(f"{name}, default recipe", command(name, *arguments))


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
            yield alone(
                f"complete, {state} vectors, {size}", command("complete", run, "--product", "SKU-0000001", *one)
            )
        for task in ("one category", "whole outfits")[: 1 + (categories > 1)]:
            warm = call("completion.warm_query", run, dataset, questions, task)
            yield alone(f"a warm query for {task}, {size}", warm._replace(whole=warm.inner))
        arrays = completion.save_arrays(run, dataset, questions, bench.scratch().with_suffix(".npz"))
        api = call("completion.batch", run, dataset, questions, bench.scratch().with_suffix(".csv"))
        cli = command(
            "complete", run, "--dataset", dataset, "--batch", questions, "--out", bench.scratch().with_suffix(".csv")
        )
        yield versus(
            f"{queries:,} queries, {size}", "bare NumPy", call("completion.with_numpy", arrays), api, cli, 0.02
        )


def loader(bench: Bench) -> Rows:
    if not (bench.dataset and bench.consumer):
        return
    export = polyprep.export(bench.dataset, bench.scratch())
    for key, split in (("image", "valid"), ("image", "train"), ("photos", "valid")):
        for workers in (0, 2):
            ours = call("loaders.ours", bench.dataset, split, key, workers)
            theirs = call("loaders.theirs", bench.consumer, bench.dataset, export, split, key, workers)
            job = f"an epoch of {'features' if key == 'image' else key}, {split}, {workers} workers"
            yield versus(job, "its own dataset class", theirs, ours, None, 0.01)


def whole(bench: Bench) -> Rows:
    """From a catalogue's tables to an evaluated model. The two models differ, so the row gives both AUCs."""
    if not bench.dataset:
        return
    raw = write_copies(bench.scratch(), polyprep.Dataset(bench.dataset), 1)
    ours, theirs = call("ours_torch.whole", raw, bench.scratch()), call("usual_script.whole", raw, 12)
    job = f"tables to evaluated model: AUC {ours.result:.3f} against {theirs.result:.3f}"
    yield versus(job, "pandas, DataLoader, nn.TransformerEncoder", theirs, ours, ours, 1)


def _commands_on(bench: Bench, raw: Path) -> Iterator[tuple[str, list[Any]]]:
    """Each command's name and arguments. Later ones need what earlier ones make."""
    dataset, run, scores = bench.scratch(), bench.scratch(), bench.scratch().with_suffix(".csv")
    yield "build", ["build", raw, dataset, "--no-export"]
    yield "embed in int8", ["embed", dataset, "--precision", "int8"]
    yield "train one epoch", ["train", dataset, run, "--set", "epochs=1", "--set", "precision=int8"]
    for name in ("evaluate a run, the first time", "evaluate a run"):
        yield name, ["evaluate", run]
    outfit = polyprep.Dataset(dataset).table("kept_outfits", split="test")["product_ids"][0].as_py()
    products = [word for product_id in outfit for word in ("--product", product_id)]
    yield "score products", ["score", run, *products]
    for name in ("complete products, the first time", "complete products"):
        yield name, ["complete", run, *products[:2]]
    for name in ("score", "complete"):
        yield f"{name} --batch, every outfit", [name, run, "--batch", raw / "outfits.csv", "--out", bench.scratch()]
    yield "examples", ["examples", dataset, "--out", bench.scratch()]
    polyprep.examples(dataset).groupby("example_id")["item_id"].sum().rename("score").to_csv(scores)
    yield "evaluate a scores file", ["evaluate", scores, "--dataset", dataset]
    yield "compare the run and the file", ["compare", run, scores]
    for layout in ("polyvore-outfits", "maryland"):
        yield f"export as {layout}", ["export", dataset, bench.scratch(), "--layout", layout]
    yield "remove", ["remove", dataset, "k7-star"]
    yield "split", ["split", dataset, "--by", "outfit"]


def commands(bench: Bench) -> Rows:
    """On a catalogue, and on ten distinct copies of it."""
    if not bench.dataset:
        return
    yield alone("import torch", min((importing("torch") for _ in range(3)), key=lambda timing: timing.whole))
    for copies in (1, 10):
        raw = write_copies(bench.scratch(), polyprep.Dataset(bench.dataset), copies)
        for name, arguments in _commands_on(bench, raw):
            yield alone(f"{name}, {copies} x", command(*arguments))


JOBS = (train, learn, complete, loader, whole, commands)
