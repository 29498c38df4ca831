"""The jobs that train or use a model."""

import polyprep
from benchmarks import completion
from benchmarks.bench import Bench, Rows, alone, versus
from benchmarks.inputs import write_catalogue, write_copies
from benchmarks.timing import call, command


def train(bench: Bench) -> Rows:
    """The check is on the count of parameters. The tests hold the layers to torch's, value for value."""
    for batch in (32, 256) if bench.device == "cpu" else (32, 256, 1024):
        arguments = (bench.device, 512 if bench.device == "cpu" else 20 * batch, batch)
        job = f"training, {2 * arguments[1]:,} outfits in steps of {2 * batch}"
        theirs = call("with_torch.train", *arguments)
        api = call("ours_torch.train", *arguments)
        yield versus(job, "nn.TransformerEncoder", theirs, api, None, 0)
        for part in ("Mish", "dropout") if bench.device == "cpu" else ():
            plainer = call("ours_torch.train_with_torchs", part, *arguments[1:])
            yield versus(job, f"polyprep with torch's {part}", plainer, api, None, 0)


def complete(bench: Bench) -> Rows:
    """The run reads attributes alone, so that nothing needs embedding. Vectors have the same size for any run."""
    run = bench.scratch()
    training_raw = write_catalogue(bench.scratch(), 2000, 1500, None)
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
    ours = call("ours_torch.whole", raw, bench.scratch())
    theirs = call("usual_script.whole", raw, 12)
    job = f"tables to evaluated model: AUC {ours.result:.3f} against {theirs.result:.3f}"
    yield versus(job, "pandas, DataLoader, nn.TransformerEncoder", theirs, ours, ours, 1)


JOBS = (train, complete, loader, whole)
