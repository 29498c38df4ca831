"""The losses, and the branches that a GPU takes as far as they can be run without one."""

import numpy as np
import pytest
import torch

from polyprep.encode.features import Features
from polyprep.model import layers
from polyprep.model.network import OutfitTransformer
from polyprep.model.settings import InputSizes
from polyprep.training import stepping
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.objective import Epoch, ItemLabels, Objective
from polyprep.training.processes import Processes
from polyprep.training.settings import TrainSettings

OUTFITS = 40


def objective_on(device, training=False, weight=1):
    """With every part of the network, and outfits of several sizes."""
    rng, where = np.random.default_rng(0), torch.device(device)
    torch.manual_seed(0)
    sizes = {"image": 6, "text": 5, "attributes": 4}
    vectors = {name: rng.random((31, size), np.float32) for name, size in sizes.items()}
    vectors["words"] = rng.integers(0, 14, (31, 12), np.int32)
    settings = TrainSettings(width=8, pair_rank=4, modality_dropout=0.1 * training, learning_rate=1e-9)
    network = OutfitTransformer(
        settings, InputSizes(dimensions=sizes, vocabulary=9, categories=3), ["tops", "shoes", "shoes"]
    )
    tables = FeatureTables.of({name: Features(values, 1 + np.arange(30)) for name, values in vectors.items()}, where)
    codes = torch.arange(31, device=where)
    objective = Objective(network.to(where).train(training), ItemLabels(codes % 3, codes % 2, codes), settings)
    lengths = rng.choice([0, 2, 3, 8], (OUTFITS, 1, 1))  # 0 is the outfit that fills up batches
    rows = torch.from_numpy(np.where(np.arange(8) < lengths, rng.integers(30, size=(OUTFITS, 3, 8)), -1))
    weights = (weight * (rows[..., 0] >= 0)).float()
    epoch = Epoch(*(of.to(where) for of in (rows, weights * torch.tensor([1, 1, 0]), weights, weights[:, 0])))
    return objective, tables, epoch


def losses(device, **options):
    objective, tables, epoch = objective_on(device, **options)
    batch, network = torch.arange(OUTFITS, device=device), objective.network
    terms = [*objective.outfit_losses(tables, epoch, batch)[:2], objective.item_loss(tables, epoch, batch)]
    sum(terms).backward()
    assert all(parameter.grad is not None for parameter in network.parameters() if parameter.requires_grad)
    return torch.stack([*terms, network.pairs.words.styles.grad.norm(), network.style_networks.output.grad.norm()])


def test_padded_batches_give_the_loss_of_packed_ones(monkeypatch):
    packed = losses("cpu")
    monkeypatch.setattr(layers.Packing, "__init__", lambda self, mask: vars(self).update(mask=mask, tokens=None))
    assert losses("cpu").tolist() == pytest.approx(packed.tolist(), rel=1e-4)


def test_an_outfits_weight_multiplies_every_term_of_the_loss():
    assert losses("cpu", weight=3).tolist() == pytest.approx((3 * losses("cpu")).tolist(), rel=1e-4)


def test_the_gradient_is_the_same_however_a_batch_is_divided(monkeypatch):
    monkeypatch.setattr(stepping, "OUTFITS_PER_GROUP", 20)

    def gradient(pass_size, processes):
        total = 0
        for rank in range(processes):
            stepper = stepping.Stepper(*objective_on("cpu"), Processes(torch.device("cpu"), rank, processes))
            stepper.pass_size = pass_size
            monkeypatch.setattr(Processes, "all_reduce", lambda _, values: values)
            stepper(torch.arange(OUTFITS), 0)
            total += torch.cat(
                [weight.grad.flatten() for weight in stepper.network.parameters() if weight.requires_grad]
            )
        return total

    whole = gradient(OUTFITS, 1)
    for division in ((OUTFITS // 8, 1), (OUTFITS, 4), (3, 2)):
        assert (gradient(*division) - whole).norm() < 1e-4 * whole.norm()


def test_the_loss_reads_no_value_back_from_the_device():
    # Meta tensors hold no values, so anything that would wait for a GPU fails on them.
    assert losses("meta", training=True).is_meta
