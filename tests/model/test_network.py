import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from polyprep.encode.linear import Linear
from polyprep.model.layers import EncoderLayer, Packing, dropout, mish_dropout
from polyprep.model.loss import focal_loss
from polyprep.model.network import OutfitTransformer
from polyprep.model.settings import InputSizes, NetworkSettings
from polyprep.model.weighting import likes_weights
from polyprep.model.words import Words, word_ids


@given(
    st.floats(-15, 15),
    st.booleans(),
    st.integers(0, 10**5),
    st.floats(0, 2),
    st.floats(1, 1000),
    st.floats(0.1, 0.9),
    st.floats(0, 4),
)
def test_the_weighted_loss_is_the_papers_formula(logit, label, likes, a, b, alpha, gamma):
    p = 1 / (1 + np.exp(-np.float64(logit)))
    plain = -alpha * (1 - p) ** gamma * np.log(p) if label else -(1 - alpha) * p**gamma * np.log(1 - p)
    loss = focal_loss(torch.tensor([logit]), torch.tensor([float(label)]), alpha, gamma)
    found = loss.item() * likes_weights(np.array([likes]), a, b)[0]
    assert found == pytest.approx((1 + a * np.log(1 + likes / b)) * plain, rel=1e-4, abs=1e-30)


def test_extreme_logits_keep_a_finite_loss_and_weights_can_be_clipped():
    logits = torch.tensor([-500.0, 500.0], requires_grad=True)
    loss = focal_loss(logits, torch.ones(2), gamma=0.5)
    loss.sum().backward()
    assert (loss.tolist(), logits.grad.tolist()) == ([250, 0], [-0.5, 0])
    assert likes_weights(np.array([np.nan, 0, 1e6]), max_weight=3).tolist() == [1, 1, 3]


@given(st.integers(2, 8), st.integers(0, 4), st.sampled_from([0, 8]), st.integers(0, 99))
def test_item_order_padding_and_neighbours_change_no_score(size, padding, pair_rank, seed):
    torch.manual_seed(seed)
    shape = InputSizes(dimensions={"image": 6, "text": 5}, vocabulary=9, categories=2, has_prices=True)
    settings = NetworkSettings(width=4, pair_rank=pair_rank, style_networks=pair_rank, composition=pair_rank > 0)
    network = OutfitTransformer(settings, shape, ["tops", "shoes"]).eval()
    for tensor in network.state_dict().values():
        tensor.normal_(0, 0.5)
    length = size + padding
    batch = {
        "image": torch.randn(3, length, 6),
        "text": torch.randn(3, length, 5),
        "words": torch.randint(14, (3, length, 12)),
    }
    batch["mask"] = torch.arange(length) < torch.tensor([[size], [length], [2]])
    alone = {
        name: values[:1, torch.randperm(size, generator=torch.manual_seed(seed))] for name, values in batch.items()
    }
    logits = network(batch).logits
    assert network(alone).logits.item() == pytest.approx(logits[0].item(), rel=1e-4, abs=1e-4)
    assert logits[0] != logits[1]


def test_a_layer_gives_the_values_and_gradients_of_torchs():
    torch.manual_seed(0)
    ours = EncoderLayer(64, 4, 2024, 0)
    theirs = torch.nn.TransformerEncoderLayer(64, 4, 2024, 0, F.mish, batch_first=True, norm_first=True)
    theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = ours.qkv.weight, ours.qkv.bias
    theirs.self_attn.out_proj, theirs.linear1, theirs.linear2 = ours.mix, ours.expand, ours.contract
    tokens, mask = torch.randn(40, 9, 64, requires_grad=True), torch.arange(9) < torch.randint(2, 10, (40, 1))
    packing, expected = Packing(mask), theirs(tokens, src_key_padding_mask=~mask)
    found = packing.unpack(ours(packing.pack(tokens), packing, False))
    torch.testing.assert_close(found[mask], expected[mask], atol=1e-4, rtol=0)
    torch.testing.assert_close(ours(packing.pack(tokens), packing, True), expected[:, 0], atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(output[mask].square().sum(), tokens) for output in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_the_fast_linear_layer_is_a_linear_layer():
    layer, rows = Linear(300, 500), torch.randn(7, 33, 300)
    torch.testing.assert_close(layer(rows), F.linear(rows, layer.weight, layer.bias), atol=1e-4, rtol=0)


def test_dropout_has_its_rate_keeps_the_mean_and_masks_the_gradient():
    torch.manual_seed(0)
    values = torch.full((200_001,), 2.0, requires_grad=True)
    dropped, fused = dropout(values, 0.3), mish_dropout(values, 0.3)
    fused.sum().backward()
    assert [(dropped == 0).float().mean().item(), dropped.mean().item() / 2] == pytest.approx([0.3, 1], abs=0.01)
    assert fused.mean().item() == pytest.approx(F.mish(values).mean().item(), rel=0.01)
    assert torch.equal(fused == 0, values.grad == 0)


def test_a_brand_tells_the_price_level_of_its_other_items():
    names, vocabulary = ["dear top", "dear hat", "cheap top", "cheap bag"] * 10, ["bag", "cheap", "dear", "hat", "top"]
    words, training_words = Words(5, 4, has_prices=True), torch.tensor(word_ids(names, vocabulary))
    words.adapt(training_words)
    words.adapt_prices(training_words, np.array([1.0, 1, -1, -1] * 10))
    asked = torch.tensor(word_ids(["dear coat", "cheap coat", "unheard of"], vocabulary))
    dear, cheap, unknown = words.price_levels(asked[None]).flatten()
    assert dear > unknown == 0 > cheap


def test_an_unseen_brand_matches_itself():
    words, vocabulary = Words(2, 4), ["red", "top"]
    words.adapt(torch.tensor(word_ids(["red top", "top", "top", ""], vocabulary)))
    matches = words.matches(torch.tensor(word_ids(["Acme top", "acme bag", "zenith hat"], vocabulary))[None])[0]
    assert matches[0, 1] > 0 >= matches[0, 2]
