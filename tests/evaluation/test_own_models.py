"""The same yardstick for a scores file, a function and a run."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import polyprep
from tests.support import cli, cli_error, cli_json


def by_product_ids(outfits):
    return [sum(int(key) % 17 for key in product_ids) * 1e-9 for product_ids in outfits.product_ids]


@pytest.fixture(scope="module")
def scores(built):
    """What `by_product_ids` gives, a row for each example, in another order."""
    listed = polyprep.examples(built)
    listed["score"] = listed["product_id"].astype(int) % 17
    table = listed.groupby("example_id").agg({"score": "sum", "label": "first", "question_id": "first"})
    return table.assign(score=table["score"] * 1e-9).reset_index()


def saved(table, folder, **options):
    table.to_csv(folder / "scores.csv", index=False, **options)
    return folder / "scores.csv"


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_and_a_function_get_the_figures_of_their_scores(built, scores, tmp_path, options):
    found = cli_json("evaluate", saved(scores, tmp_path, **options), "--dataset", built)
    plain, questions = scores[scores["question_id"].isna()], scores.groupby("question_id")
    is_best = scores["score"] == questions["score"].transform("max")
    credit = scores[is_best].groupby("question_id")["label"].mean()
    assert (found["auc"], found["fitb"]) == pytest.approx(
        (roc_auc_score(plain["label"], plain["score"]), credit.mean())
    )
    assert (set(questions.size()), set(questions["label"].sum())) == ({4}, {1})
    by_function = polyprep.evaluate(by_product_ids, dataset=built)
    assert by_function | {"benchmarks": {}} == found | {"threshold": pytest.approx(found["threshold"])}
    original = polyprep.evaluate(by_product_ids, dataset=built, negatives="benchmark")
    assert by_function["benchmarks"] == {"auc": original["auc"], "fitb": original["fitb"]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(index=3), "has no score for {}"),
        (lambda table: pd.concat([table, table[3:4]]), "'{}' has more than one row"),
        (lambda table: table.assign(score=table["score"].mask(table.index == 3)), "'{}' has no finite score"),
        (lambda table: table.assign(score=table["score"].mask(table.index == 3, np.inf)), "'{}' has no finite score"),
        (lambda table: table.assign(example_id=table.index), "take the ids from `polyprep examples`"),
    ],
)
def test_a_bad_score_is_named(built, scores, tmp_path, spoil, message):
    error = cli_error("evaluate", saved(spoil(scores), tmp_path), "--dataset", built)
    assert message.format(scores["example_id"][3]) in error


def test_a_bad_function_is_named(built):
    with pytest.raises(polyprep.PolyprepError, match="one number for each"):
        polyprep.evaluate(lambda outfits: outfits.mask, dataset=built)
    with pytest.raises(polyprep.PolyprepError, match="returned nan for the outfit of the products"):
        polyprep.evaluate(lambda outfits: [np.nan] * len(outfits), dataset=built)


def test_scores_for_another_draw_are_refused(own_dataset, scores, tmp_path):
    path = saved(scores, tmp_path)
    assert cli("negatives", own_dataset, "-k", 1).stdout.count("k7-star") == 0
    error = cli_error("evaluate", path, "--dataset", own_dataset, "--negatives", "k1-star")
    assert "pass --negatives k7-star --split test" in error
    polyprep.negatives(own_dataset, name="k7-star", seed=1)
    assert "made for another draw" in cli_error("evaluate", path, "--dataset", own_dataset)


def test_a_function_can_be_measured_at_retrieval(built_shop):
    uses = polyprep.Dataset(built_shop).table("kept_items", split="train")["product_id"].to_pandas().value_counts()

    def popularity(outfits):
        return [sum(uses.get(key, 0) for key in product_ids) for product_ids in outfits.product_ids]

    found = polyprep.evaluate(popularity, dataset=built_shop, retrieval=True)["retrieval"]
    assert found["recall@10"] == pytest.approx(found["baselines"]["popularity"]["recall@10"])


@pytest.mark.slow
def test_measuring_a_file_never_imports_torch(built, scores, tmp_path):
    program = f"""
import polyprep, sys
polyprep.examples({str(built)!r})
polyprep.evaluate({str(saved(scores, tmp_path))!r}, dataset={str(built)!r})
polyprep.compare(lambda outfits: outfits.mask.sum(1), dataset={str(built)!r}, report={str(tmp_path / "page.html")!r})
assert "torch" not in sys.modules
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_a_run_is_compared_with_its_own_scores_a_function_and_the_baselines(run, tmp_path):
    own = polyprep.evaluate(run, scores=tmp_path / "own.parquet")
    comparison = polyprep.compare({"run": run, "file": tmp_path / "own.parquet", "ids": by_product_ids})
    models = {model["name"]: model for model in comparison["models"]}
    assert list(models)[:6] == ["run", "file", "ids", "popularity", "co-occurrence", "shared words"]
    assert {"cosine, resnet18.tv_in1k", "cosine, all-MiniLM-L6-v2"} < set(models)
    assert (models["run"]["metrics"]["recall@10"], models["run"]["differences"]) == (own["retrieval"]["recall@10"], {})
    assert models["file"]["differences"]["auc"] == {"difference": 0, "interval": [0, 0]}
    worse = models["ids"]["differences"]["auc"]
    assert (
        worse["interval"][0]
        < worse["difference"]
        == models["ids"]["metrics"]["auc"] - own["auc"]
        < worse["interval"][1]
    )
    assert models["cosine, resnet18.tv_in1k"]["metrics"]["auc"] > 0.6


def test_runs_with_different_test_sets_are_refused(run, embedded, tmp_path):
    polyprep.negatives(embedded, k=1)
    polyprep.train(embedded, tmp_path / "other", negatives="k1-star", epochs=1, width=8, pair_rank=8)
    assert "different test sets" in cli_error("compare", run, tmp_path / "other")
    assert "beyond noise" in cli("compare", run, tmp_path / "other", "--negatives", "k7-star").stdout
