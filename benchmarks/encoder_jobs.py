"""`embed` beside the fastest other ways to the same features."""

import itertools
import json
import shutil
from pathlib import Path

import polyprep
from benchmarks.bench import Bench, Rows, versus
from benchmarks.inputs import write_first_products
from benchmarks.timing import Timing, call, command
from polyprep.display.settings import DINOV2, SIGLIP
from polyprep.encode.checkpoints import locate
from polyprep.encode.features import item_names
from polyprep.encode.image_encoders import Preprocessor
from polyprep.encode.settings import MINILM, RESNET

TOLERANCES = {"auto": 0.005, "int8": 0.03}  # in each value of the mean direction, which both contenders round
TRANSFORMER_PRODUCTS = 1500


def _without_features(bench: Bench, dataset: Path) -> Path:
    return shutil.copytree(dataset, bench.scratch(), ignore=shutil.ignore_patterns("features", "outfit_transformer"))


def _ours(bench: Bench, dataset: Path, **settings: str) -> Timing:
    return call("ours_torch.embed", _without_features(bench, dataset), json.dumps(settings | {"device": bench.device}))


def _openvino(bench: Bench, name: str, photos: Path) -> Timing:
    checkpoint = locate(name, "image")
    python = bench.peers and bench.peers / "bin/python"
    model = bench.work / f"{Path(name).name}.xml"
    constants = Preprocessor(checkpoint, None)
    if not model.exists():
        call("with_openvino.convert", checkpoint.folder, model, python=python)
    return call("with_openvino.embed", model, photos, constants.mean, constants.std, bench.scratch(), python=python)


def embed(bench: Bench) -> Rows:
    inputs = [
        (bench.built(size), bench.raw(size) / "images") for size in ((40, 750) if bench.device == "cpu" else (3100,))
    ]
    if bench.dataset:
        inputs.append((bench.dataset, polyprep.export(bench.dataset, bench.scratch()) / "images"))
    for dataset, photos in inputs:
        if bench.peers and bench.device == "cpu":
            name = "OpenVINO"
            theirs = _openvino(bench, RESNET, photos)
        else:
            name = "a DataLoader"
            theirs = call("with_torch.embed", photos, bench.device, bench.scratch())
        for precision in ("auto", "int8") if bench.device == "cpu" else ("auto",):
            flags = ["--text-encoder", "none", "--precision", precision, "--device", bench.device]
            api = _ours(bench, dataset, text_encoder="none", precision=precision)
            cli = command("embed", _without_features(bench, dataset), *flags)
            job = f"ResNet-18, {precision}, {sum(1 for _ in photos.rglob('*.jpg')):,} photos"
            yield versus(job, name, theirs, api, cli, TOLERANCES[precision])


def transformers(bench: Bench) -> Rows:
    """These are slow, so the API's whole process stands for the CLI."""
    if not bench.peers:
        return
    inputs = [(bench.built(40), bench.raw(40) / "images")]
    if bench.dataset:
        catalogue = write_first_products(bench.scratch(), polyprep.Dataset(bench.dataset), TRANSFORMER_PRODUCTS)
        inputs.append((polyprep.convert(catalogue, bench.scratch()).path, catalogue))
    for name, (dataset, photos) in itertools.product((DINOV2, SIGLIP), inputs):
        ours = _ours(bench, dataset, image_encoder=name, text_encoder="none")
        job = f"{name}, {sum(1 for _ in photos.rglob('*.jpg')):,} photos"
        yield versus(job, "OpenVINO", _openvino(bench, name, photos), ours, ours, TOLERANCES["auto"])


def texts(bench: Bench) -> Rows:
    if not (bench.peers and bench.text):
        return
    dataset = polyprep.build(bench.text, bench.scratch(), keep="all", export=False)
    listing = bench.scratch()
    every_name = item_names(dataset)
    names = sorted({every_name[row] for row in dataset.kept().rows} - {""})
    listing.write_text(json.dumps(names))
    ours = _ours(bench, dataset.path)
    python = bench.peers / "bin/python"
    for backend in ("torch", "onnx", "openvino"):
        model = bench.scratch()
        call("with_openvino.convert_text", locate(MINILM, "text").folder, backend, model, python=python)
        theirs = call("with_openvino.embed_texts", model, backend, listing, bench.scratch(), python=python)
        yield versus(
            f"MiniLM, {len(names):,} names", f"sentence-transformers, {backend}", theirs, ours, ours, TOLERANCES["auto"]
        )


JOBS = (embed, transformers, texts)
