"""The default model on real item names. These tests share a file, so that only one process trains it."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep import Item
from polyprep.training.style_words import KEYWORDS
from tests.support import cli, cli_error
from tests.verdicts import assert_sound_verdicts, kept_items

PLAIN_NAMES = (
    "coat jacket blazer cardigan sweater shirt blouse t-shirt top dress skirt jeans trousers shorts boots sneakers "
    "sandals heels flats bag scarf gloves hat belt necklace earrings watch sunglasses"
)


@pytest.fixture(scope="module")
def text_run(real_data, tmp_path_factory):
    """The default recipe on the real item names."""
    folder = tmp_path_factory.mktemp("text")
    polyprep.train(polyprep.build(real_data / "maryland-text", folder / "dataset", export=False).path, folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def text_scorer(text_run):
    return polyprep.Scorer(text_run)


def test_the_default_recipe_on_real_item_names(text_run, tmp_path):
    assert polyprep.evaluate(text_run, scores=tmp_path / "scores.csv")["auc"] >= 0.63
    scores = pd.read_csv(tmp_path / "scores.csv")
    thirds = scores.groupby(pd.qcut(scores["score"], 3)).mean(numeric_only=True)
    assert thirds["label"].tolist() == pytest.approx(thirds["score"].tolist(), abs=0.05)


def test_copies_and_sets_of_one_category_fail_and_are_told_why(text_run, text_scorer):
    items = kept_items(text_run, "test").query("name != ''")
    items = items[items.groupby("set_id")["name"].transform("size") > 1]
    assert_sound_verdicts(text_scorer, items, lambda row: Item(text=row.name))
    outfits = [["asdf"] * 3, ["black pumps", "red suede pumps", "nude patent pumps"], ["blouse", "skirt", "pumps"]]
    nonsense, pumps, outfit = text_scorer.score([[(None, name) for name in names] for names in outfits])
    assert max(nonsense.score, pumps.score) < 0.1 < outfit.score
    assert pumps.problem == "all 3 items look like one kind: shoes"


def test_what_a_run_cannot_read_changes_nothing(text_run, text_scorer, raw):
    names, photos = [(None, "lace blouse"), (None, "maxi skirt"), (None, "suede boots")], sorted(raw.glob("images/*/*"))
    plain, with_photos = text_scorer.score([names, [*photos[:2], *names]])
    assert (with_photos.score, with_photos.least_fitting) == (
        pytest.approx(plain.score, abs=1e-6),
        plain.least_fitting + 2,
    )
    assert "ignores them" in cli("score", text_run, "--item", photos[0], "blouse", "--item", "-", "skirt").stderr
    assert "nowhere.jpg: no such file" in cli_error(
        "score", text_run, "--item", "nowhere.jpg", "blouse", "--item", "-", "skirt"
    )


def test_style_on_real_outfits_with_a_style_word_in_their_hidden_title(text_run):
    table = polyprep.style(text_run, split="all", names_only=True)
    titles = polyprep.Dataset(text_run.parent / "dataset").table("kept_outfits")["name"].to_pylist()
    words = [[keyword for keyword in KEYWORDS if re.search(rf"\b{keyword}\b", title.lower())] for title in titles]
    labels = pd.Series([found[0] if len(found) == 1 else None for found in words]).dropna()
    common = labels.value_counts().loc[lambda counts: counts >= 8].index
    assert np.mean([roc_auc_score(labels == keyword, table[keyword][labels.index]) for keyword in common]) > 0.65
    assert table[list(KEYWORDS)].dropna().idxmax(axis=1).value_counts(normalize=True).max() < 0.25


def test_only_a_repeat_or_a_majority_of_one_type_fails_a_set(text_scorer):
    twins = ["loewe leather loafers", "loewe leather tote", "loewe leather belt", "loewe leather skirt"]
    repeated = ["lace blouse", "maxi skirt", "suede boots", "straw hat", "Suede Boots"]
    alike, twice = text_scorer.score([[(None, name) for name in names] for names in (twins, repeated)])
    assert (alike.problem, alike.compatible) == (None, True)
    assert (twice.problem, twice.compatible) == ("items 3 and 5 are the same", False)


def test_no_keyword_takes_the_plain_names(text_scorer):
    rng = np.random.default_rng(0)
    outfits = [[(None, name) for name in rng.choice(PLAIN_NAMES.split(), 3, replace=False)] for _ in range(500)]
    firsts = Counter(next(iter(result.best_styles)) for result in text_scorer.score(outfits))
    assert max(firsts.values()) <= 0.15 * len(outfits), firsts
