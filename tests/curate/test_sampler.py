from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyprep
from polyprep.curate.blanks import draw_blanks
from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.negative_sets import Examples
from polyprep.curate.sampler import Sampler
from polyprep.dataset.ragged import RaggedArray
from tests.support import cli, cli_error, contents

CATEGORIES = 4
# Few products, so that small pools, repeats and real outfits all come up. A product's category is its remainder.
wardrobes = st.lists(st.lists(st.integers(0, 22), min_size=2, max_size=8), min_size=1, max_size=10)
draws = st.tuples(wardrobes, st.sampled_from(["k", "k*", "k**"]), st.integers(1, 9), st.integers(0, 99))


def sampler_for(outfits, strategy, k):
    products = np.concatenate(outfits)
    groups = RaggedArray(np.arange(len(products)), np.array([len(outfit) for outfit in outfits]))
    return Sampler(ItemCodes(products % CATEGORIES, products, groups), groups, strategy, k)


def as_products(sampler, groups):
    return [sampler.item_codes.product[rows].tolist() for rows in groups.to_arrow().to_pylist()]


def pairs(outfits, strategy, k, seed, per_outfit=2):
    sampler = sampler_for(outfits, strategy, k)
    negatives = sampler.draw(np.random.default_rng(seed), per_outfit)
    made = zip(negatives.sources, as_products(sampler, negatives.outfits), negatives.replaced, strict=True)
    return [(outfits[source], negative, replaced) for source, negative, replaced in made]


def changed(positive, negative):
    return [place for place, (old, new) in enumerate(zip(positive, negative, strict=True)) if old != new]


def possible(outfits, positive, strategy, k):
    wanted = min(k, len(positive) - (0 if strategy == "k" else 2))
    places = positive[len(positive) - wanted :] if strategy == "k**" else positive
    spare = Counter(product % CATEGORIES for product in set(np.concatenate(outfits)) - set(positive))
    return min(wanted, (Counter(product % CATEGORIES for product in places) & spare).total())


@given(draws)
def test_a_replacement_is_a_new_product_of_the_same_category(draw):
    for positive, negative, _ in pairs(*draw):
        drawn = [negative[place] for place in changed(positive, negative)]
        assert [product % CATEGORIES for product in negative] == [product % CATEGORIES for product in positive]
        assert len(set(drawn) - set(positive)) == len(drawn)


@given(draws)
def test_as_many_are_replaced_as_the_strategy_and_pools_allow(draw):
    outfits, strategy, k, _ = draw
    for positive, negative, replaced in pairs(*draw):
        assert len(changed(positive, negative)) == replaced == possible(outfits, positive, strategy, k) > 0
        if strategy == "k**":
            assert min(changed(positive, negative)) >= max(2, len(positive) - k)


@given(draws)
def test_a_negative_is_never_a_real_outfit(draw):
    real = {frozenset(outfit) for outfit in draw[0]}
    assert not real & {frozenset(negative) for _, negative, _ in pairs(*draw)}


@given(draws)
def test_each_positive_in_the_examples_has_all_its_negatives(draw):
    sampler = sampler_for(*draw[:3])
    examples = Examples.pair(sampler.outfits, sampler.draw(np.random.default_rng(draw[3]), 3))
    assert examples.labels.tolist() == [1, 0, 0, 0] * len(set(examples.sources))
    assert as_products(sampler, examples.outfits)[::4] == [draw[0][source] for source in examples.sources[::4]]


@given(draws)
def test_the_seed_fixes_the_draw(draw):
    assert pairs(*draw) == pairs(*draw)


@given(wardrobes, st.integers(0, 99))
def test_a_question_has_four_products_of_one_category_and_one_right_answer(outfits, seed):
    sampler = sampler_for(outfits, "k*", 7)
    blanks = draw_blanks(sampler, np.random.default_rng(seed))
    lists = (as_products(sampler, blanks.questions), as_products(sampler, blanks.answers))
    for question, answers, label, source in zip(*lists, blanks.labels, blanks.sources, strict=True):
        assert (len(set(answers)), len({answer % CATEGORIES for answer in answers})) == (4, 1)
        assert sorted([*question, answers[label]]) == sorted(outfits[source])
        assert set(answers) & set(outfits[source]) == {answers[label]}


def test_an_outfit_is_left_out_only_if_it_can_have_no_negative():
    # The first two can only turn into each other, and the third is too small for k*.
    outfits = [[0, 1, 2], [4, 1, 2], [3, 7], [3, 11, 1, 2]]
    assert [positive for positive, _, _ in pairs(outfits, "k*", 7, 0, 1)] == outfits[3:]


def test_places_are_even_and_products_come_as_often_as_they_are_used():
    outfits = [[0, 1, 2, 3], [4, 5, 6, 7], [4, 9, 10, 11], [4, 13, 14, 15], [8, 17, 18, 19]]
    made = [negative for positive, negative, _ in pairs(outfits, "k*", 1, 0, 8000) if positive == outfits[0]]
    places = Counter(place for negative in made for place in changed(outfits[0], negative))
    assert list(places.values()) == pytest.approx([2000] * 4, rel=0.07)
    firsts = Counter(negative[0] for negative in made)
    assert firsts[4] / firsts[8] == pytest.approx(3, rel=0.15)


def test_the_right_answer_stands_in_every_place_and_a_seed_changes_the_draw(own_dataset):
    dataset = polyprep.negatives(own_dataset, seed=1)
    assert set(dataset.table("blanks/k7-star")["label"].to_pylist()) == {0, 1, 2, 3}
    for table in ("negatives", "blanks"):
        assert not dataset.table(f"{table}/k7-star").equals(dataset.table(f"{table}/k7-star-seed1"))


def test_sets_stand_side_by_side_under_their_names(own_dataset):
    default = contents(own_dataset / "negatives/k7-star")
    cli("negatives", own_dataset, "--strategy", "k-star-star", "-k", 3)
    cli("negatives", own_dataset, "--strategy", "K", "--seed", 4, "--per-outfit", 2)
    dataset = polyprep.negatives(own_dataset, name="mine")
    assert dataset.negative_sets == ["k3-star-star", "k7-seed4-x2", "k7-star", "mine"]
    assert contents(own_dataset / "negatives/k7-star") == contents(own_dataset / "negatives/mine") == default
    assert polyprep.verify(own_dataset).faults == []
    assert "name" in cli_error("negatives", own_dataset, "--name", "../up", status=2)
