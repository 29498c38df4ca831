"""Datasets and runs of each released format keep opening. The fixtures are generated data, and are never rewritten."""

import shutil

import pytest

import polyprep
from tests.support import ROOT, contents, read_json


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "stored")


def test_the_dataset_is_whole_and_can_be_built_on(stored, out):
    dataset, expected = polyprep.Dataset(stored / "dataset"), read_json(stored / "expected.json")
    assert polyprep.verify(dataset.path).faults == []
    assert polyprep.stats(dataset.path).mean == expected["mean"]
    assert dataset.table("negatives/k7-star", split="test")["item_ids"].to_pylist() == expected["examples"]
    polyprep.filter(dataset.path, keep="all")
    assert len(contents(polyprep.export(dataset.path, out) / "images")) == len(dataset.table("items"))


def test_the_run_gives_the_scores_that_it_gave(stored):
    expected = read_json(stored / "expected.json")
    assert polyprep.verify(stored / "run").faults == []
    assert polyprep.evaluate(stored / "run")["auc"] == pytest.approx(expected["auc"])
    result = polyprep.score(stored / "run", item_id=expected["examples"][0], style="boho", device="cpu")
    assert [result.score, result.styles["boho"]] == pytest.approx(expected["score"], abs=1e-3)
