"""The branches that a GPU takes, as far as they can be run without one."""

import numpy as np
import pytest
import torch

from polyprep.encode.embedding import Features
from polyprep.model import layers
from polyprep.model.network import InputSizes, OutfitTransformer
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.objective import Epoch, Objective
from polyprep.training.settings import TrainSettings


def losses(device, training=False, weight=1):
    rng, where = np.random.default_rng(0), torch.device(device)
    torch.manual_seed(0)
    vectors = {"image": rng.random((30, 6), np.float32), "text": rng.random((30, 5), np.float32)}
    vectors["words"] = rng.integers(0, 14, (30, 12), np.int32)
    settings = TrainSettings(width=8, pair_rank=4, modality_dropout=0.1 * training)
    network = OutfitTransformer(settings, InputSizes(dimensions={"image": 6, "text": 5}, vocabulary=9, categories=3))
    items = FeatureTables.of({name: Features(values, np.arange(30)) for name, values in vectors.items()}, where)
    objective = Objective(network.to(where).train(training), items, torch.arange(31) % 3, None, settings)
    sizes = rng.choice([0, 2, 3, 8], (40, 1, 1))  # 0 is the outfit that fills up batches
    rows = torch.from_numpy(np.where(np.arange(8) < sizes, rng.integers(30, size=(40, 2, 8)), -1))
    focal, contrastive, _ = objective(
        Epoch(rows.to(where), (weight * (rows[..., 0] >= 0)).float().to(where)), torch.arange(40, device=where)
    )
    (focal + contrastive).backward()
    assert all(parameter.grad is not None for parameter in network.parameters() if parameter.requires_grad)
    return torch.stack([focal, contrastive, network.pairs.words.styles.grad.norm()])


def test_padded_batches_give_the_loss_of_packed_ones(monkeypatch):
    packed = losses("cpu")
    monkeypatch.setattr(layers.Packing, "__init__", lambda self, mask: vars(self).update(mask=mask, tokens=None))
    assert losses("cpu").tolist() == pytest.approx(packed.tolist(), rel=1e-4)


def test_an_outfits_weight_multiplies_its_focal_loss():
    assert losses("cpu", weight=3)[0].item() == pytest.approx(3 * losses("cpu")[0].item())


def test_the_loss_reads_no_value_back_from_the_device():
    # Meta tensors hold no values, so anything that would wait for a GPU fails on them.
    assert losses("meta", training=True).is_meta
