import json

import pytest

import polyprep
from tests.support import ROOT, cli, cli_error, contents


def test_the_default_recipe_is_build(raw, built, out):
    cli("run", ROOT / "pipelines/default.yaml", "--set", f"raw={raw}", "--set", f"dataset={out}")
    assert contents(out) == contents(built)


def test_the_papers_recipe_keeps_all_standardises_and_draws_five_sets(raw, out):
    dataset = polyprep.run(ROOT / "pipelines/paper.yaml", raw=raw, dataset=out, reference=raw / "images")
    assert (len(dataset.table("rejects")), len(dataset.negative_sets)) == (0, 5)
    constants = json.loads((out / "outfit_transformer/normalization.json").read_text())
    assert constants["mean"] == pytest.approx(polyprep.stats(out, split="all").mean)


def test_the_labels_only_recipe(raw, out):
    dataset = polyprep.run(ROOT / "pipelines/labels-only.yaml", raw=raw, dataset=out)
    assert (dataset.has_images, dataset.negative_sets) == (False, ["k7", "k7-star", "k7-star-star"])


@pytest.mark.parametrize(
    ("text", "words", "status"),
    [
        ("raw: a\ndataset: b\nstratgy: k", "did you mean 'strategy'", 2),
        ("raw: a", "dataset is missing", 2),
        ("raw: [", "not valid YAML", 1),
        ("raw: a\ndataset: b\nk: 3\nk: 5", "line 4 repeats the key 'k'", 1),
        ("raw: a\ndataset: b\nmin_items: 5\nmax_items: 3", "below min_items", 2),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, words, status):
    (tmp_path / "recipe.yaml").write_text(text)
    line = cli_error("run", tmp_path / "recipe.yaml", status=status)
    assert "recipe.yaml" in line
    assert words in line


@pytest.mark.slow
def test_the_demo_learns_and_names_its_reports(out):
    result = cli("demo", out, "--outfits", 400)
    assert "generated" in result.stdout
    assert result.stdout.splitlines()[-1] == f"Report: {out / 'run/report.html'}"
    assert polyprep.evaluate(out / "run")["auc"] >= 0.85
    assert polyprep.evaluate(out / "run")["threshold"] != 0.5


def test_a_tilde_is_the_home_folder(own_raw, built, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "recipe.yaml").write_text("raw: ~/raw\ndataset: ~/made")
    cli("run", tmp_path / "recipe.yaml")
    assert contents(tmp_path / "made") == contents(built)
