import pandas as pd
import pytest

import polyprep
from polyprep.workflows import sweeps
from tests.support import ROOT, cli, cli_error, write_times

QUICK = ["--set", "epochs=1", "--set", "seeds=[0, 1]"]


def test_table_1_scores_every_model_on_every_set_and_resumes(embedded, out, monkeypatch):
    command, train, started = ["sweep", embedded, out, "--recipe", ROOT / "train/table1.yaml", *QUICK], sweeps.train, []

    def train_three(*arguments, **settings):
        started.append(arguments)
        if len(started) > 3:
            raise KeyboardInterrupt
        return train(*arguments, **settings)

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "train", train_three)
        cli(*command, status=130)
    finished = write_times(out)
    assert "every model on every set" in cli(*command).stdout
    assert finished.items() < write_times(out).items()
    results = pd.read_csv(out / "results.csv")
    assert results["variant"].tolist()[::2] == ["k = 3", "k = 5", "k = 7", "k = 7*", "k = 7**"]
    assert results["auc_k7-star"][0] == pytest.approx(
        polyprep.evaluate(out / results["run"][0], negatives="k7-star")["auc"]
    )
    assert (out / "curves/valid_f1.svg").is_file()


@pytest.mark.parametrize("table", ["table2", "table3"])
def test_the_other_tables_run_with_the_papers_model(embedded, out, table):
    small = {"width": 16, "layers": 1, "feed_forward": 8, "epochs": 1}
    results = polyprep.sweep(embedded, out, ROOT / f"train/{table}.yaml", preset="paper", seeds=[0], **small)
    first, *others = results["runs"]
    assert (
        len({run["train_loss"] for run in results["runs"]}) == len(results["runs"]) == {"table2": 9, "table3": 3}[table]
    )
    assert [mean for mean, _, _ in results["differences"].values()] == pytest.approx(
        [o["auc"] - first["auc"] for o in others]
    )


def test_a_bad_variant_is_refused_before_any_training(embedded, tmp_path, out):
    (tmp_path / "sweep.yaml").write_text("variants: {good: {a: 0}, bad: {a: -1}}")
    assert "variant bad: a:" in cli_error("sweep", embedded, out, "--recipe", tmp_path / "sweep.yaml", status=2)
    assert not out.exists()
