import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import polyprep
from polyprep.display.settings import DINOV2
from polyprep.encode.features import unit_length
from polyprep.encode.settings import RESNET
from polyprep.training import stepping
from polyprep.training.train_state import TrainState
from tests.support import cached_features

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
STEADY = {"dropout": 0, "feature_dropout": 0, "modality_dropout": 0, "epochs": 4, "select": "last"}
PLAIN = {"preset": "paper", "learning_rate": 0.001, "layers": 2, "batch_size": 8}


def losses(run):
    return pd.read_csv(run / "history.csv")["train_loss"].tolist()


def test_features_agree_with_the_cpus(built, tmp_path):
    found = {}
    for device in ("cpu", "cuda"):
        polyprep.embed(shutil.copytree(built, tmp_path / device), device=device)
        by_encoder = map(cached_features, sorted(tmp_path.glob(f"{device}/features/*")))
        found[device] = [torch.tensor(np.stack([of[key] for key in sorted(of)])) for of in by_encoder]
    assert min(torch.cosine_similarity(*pair).min() for pair in zip(*found.values(), strict=True)) > 0.9999


@pytest.mark.parametrize(("encoder", "precision"), [(RESNET, "float32"), (RESNET, "int8"), (DINOV2, "float32")])
def test_features_are_not_rounded_to_tf32(built_shop, tmp_path, encoder, precision):
    settings = {"image_encoder": encoder, "text_encoder": "none", "precision": precision}
    on_cpu, on_gpu = (
        polyprep.features(shutil.copytree(built_shop, tmp_path / device), device=device, **settings)["image"]
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(unit_length(on_gpu), unit_length(on_cpu), atol=5e-5)


@pytest.mark.parametrize("settings", [{}, PLAIN], ids=["default", "paper"])
def test_a_captured_graph_trains_as_eager_steps_and_the_cpu_do(embedded, tmp_path, settings):
    polyprep.train(embedded, tmp_path / "cpu", device="cpu", **STEADY | settings)
    polyprep.train(embedded, tmp_path / "graph", device="cuda", **STEADY | settings)
    polyprep.train(embedded, tmp_path / "mapped", device="cuda", feature_memory=0, **STEADY | settings)
    assert losses(tmp_path / "graph") == pytest.approx(losses(tmp_path / "mapped"), rel=0.01)
    assert losses(tmp_path / "graph") == pytest.approx(losses(tmp_path / "cpu"), rel=0.05)
    for device in ("cpu", "cuda"):
        polyprep.evaluate(tmp_path / "graph", device=device, scores=tmp_path / f"{device}.csv")
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / f"{device}.csv") for device in ("cpu", "cuda")), atol=1e-4)


def test_no_step_waits_for_the_device(embedded, out, monkeypatch):
    step, steppers = stepping.Stepper.__call__, []

    def strict(self, *arguments):
        torch.cuda.set_sync_debug_mode("error" if self.graph else "default")
        step(self, *arguments)
        torch.cuda.set_sync_debug_mode("default")
        steppers.append(self)

    monkeypatch.setattr(stepping.Stepper, "__call__", strict)
    polyprep.train(embedded, out, epochs=2)
    assert steppers[-1].graph is not None
    assert steppers[-1].bf16


def test_an_interrupted_run_resumes(embedded, tmp_path, monkeypatch):
    polyprep.train(embedded, tmp_path / "whole", epochs=4)
    save = TrainState.save

    def save_and_stop(self, *arguments):
        save(self, *arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainState, "save", save_and_stop)
        polyprep.train(embedded, tmp_path / "resumed", epochs=4)
    polyprep.train(embedded, tmp_path / "resumed", epochs=4)
    assert losses(tmp_path / "resumed") == pytest.approx(losses(tmp_path / "whole"), rel=0.01)
