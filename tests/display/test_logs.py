import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from polyprep import display
from polyprep.dataset.ragged import RaggedArray
from polyprep.display.ranking import ndcg, sort_pages
from tests.support import cli, cli_error


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return display.simulate(tmp_path_factory.mktemp("logs") / "log.csv", searches=400, mannequin=0.4, flat=0.15)


def values(table):
    return table.set_index(["group", "display_type"])["value"].to_dict()


def test_engagement_agrees_with_pandas(log):
    rows, tables = pd.read_csv(log), display.engagement(log).tables
    rows["click"] = rows["clicked"].map({1: "clicked", 0: "unclicked"})
    shares = rows.groupby("click")["display_type"].value_counts(normalize=True).to_dict()
    shares |= {("shown", name): share for name, share in rows["display_type"].value_counts(normalize=True).items()}
    assert values(tables["Share of each type"]) == pytest.approx(shares)
    for title, group, column in (
        ("Mean watches by seller type", "seller_type", "watched"),
        ("Conversion", "click", "purchased"),
    ):
        assert values(tables[title]) == pytest.approx(rows.groupby([group, "display_type"])[column].mean().to_dict())
    assert tables["Share by price band"]["rows"].sum() == 3 * len(rows)
    sums = rows.assign(both=rows["shared"] * rows["gifted"]).groupby("session_id")[["both", "shared", "gifted"]].sum()
    overlap = sums["both"] / sums[["shared", "gifted"]].min(axis=1)
    assert tables["Overlap of shared and gifted items"]["value"][0] == pytest.approx(overlap.mean())
    assert all(table.eval("low <= value <= high").all() for table in tables.values())


def test_a_log_as_a_spreadsheet_saves_it_gives_the_same_results(log, tmp_path):
    rows = pd.read_csv(log)
    rows["display_type"] = rows["display_type"].str[0].str.upper()
    rows["clicked"], rows["purchased"] = (
        rows["clicked"].map({1: "Yes", 0: "no"}),
        rows["purchased"].map({1: "TRUE", 0: "FALSE"}),
    )
    body = rows.rename(columns=lambda name: name.replace("_", " ").title()).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "saved.csv").write_text(f"Searches, May\n\n{body};;;\n\n", "utf-8-sig", newline="\r\n")
    pd.read_csv(log, dtype={"display_type": "category", "clicked": bool}).to_parquet(tmp_path / "typed.parquet")
    for command in ("engagement", "choice", "rerank"):
        outputs = {
            cli("display", command, path).stdout for path in (log, tmp_path / "saved.csv", tmp_path / "typed.parquet")
        }
        assert len(outputs) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("session_id,display_type\n1,p", "no column 'clicked'"),
        ("session_id,clicked\n1,1", "no column 'display_type'"),
        ("session_id,display_type,clicked\n1,p,1\n1,m,maybe", "data row 2: clicked 'maybe'"),
        ("session_id,display_type,clicked\n1,mannequin,1\n1,manequin,0", "did you mean 'mannequin'"),
        ("session_id,display_type,clicked\n,p,1", "session_id '' is missing"),
        ("session_id;display_type;clicked;price\n1;p;1;1,250", "--decimal"),
    ],
)
def test_a_bad_log_is_named(tmp_path, text, words):
    (tmp_path / "log.csv").write_text(text)
    assert words in cli_error("display", "engagement", tmp_path / "log.csv")


@given(st.integers(2, 12), st.integers(0, 99))
def test_ndcg_agrees_with_scikit_learn(size, seed):
    rng = np.random.default_rng(seed)
    scores, clicked = rng.random((6, size)), rng.random((6, size)) < 0.3
    clicked[:, 0] = True
    pages = sort_pages(RaggedArray(np.arange(6 * size), np.full(6, size)), scores.ravel())
    assert ndcg(pages, clicked.ravel(), size) == pytest.approx(
        [ndcg_score(clicked, scores, k=k + 1) for k in range(size)]
    )


@pytest.mark.parametrize(
    ("method", "formula"),
    [
        ("pmfp", lambda rows: 1 / (1 + np.exp(-rows["score_person"]))),
        ("pmfs", lambda rows: rows["score_person"] + 0.5217 * rows["score_mannequin"]),
        ("pmfl", lambda rows: rows["display_type"].map({"person": 1, "mannequin": 0.5217, "flat": 0.2341})),
    ],
)
def test_the_written_list_follows_the_formula_and_ties_keep_their_order(log, tmp_path, method, formula):
    cli("display", "rerank", log, "--method", method, "--weights", "survey", "--out", tmp_path / "ranked.csv")
    rows = pd.read_csv(tmp_path / "ranked.csv")
    assert rows["rank_score"].tolist() == pytest.approx(formula(rows).tolist())
    expected = (
        rows.sort_values(["rank_score", "position"], ascending=[False, True]).groupby("session_id").cumcount() + 1
    )
    assert rows["new_position"].to_dict() == expected.to_dict()
    assert sorted(rows["item_id"]) == list(range(9600))


@pytest.mark.parametrize("protocol", ["page", "paper"])
def test_every_ranker_beats_chance_on_held_out_searches(log, protocol):
    result = display.rerank(log, protocol=protocol)
    assert (result.fitted_searches, result.scored_searches + result.left_out) == (300, 100)
    assert len(result.ndcg["random"]) == {"page": 10, "paper": 9}[protocol]
    assert all(result.ndcg[name][-1] > result.ndcg["random"][-1] + 0.05 for name in ("pmfp", "pmfs", "pmfl", "ranksvm"))


def test_without_scores_only_label_rankers_apply_and_the_log_is_never_replaced(log, tmp_path):
    bare = tmp_path / "bare.tsv"
    pd.read_csv(log)[["session_id", "position", "display_type", "clicked"]].to_csv(bare, sep="\t")
    assert list(display.rerank(bare).ndcg) == ["pmfl", "ranksvm", "original", "random"]
    assert "needs score_" in cli_error("display", "rerank", bare, "--method", "pmfs", status=2)
    assert "is an input" in cli_error("display", "rerank", bare, "--out", bare, status=2)
    assert "polyprep did not write it" in cli_error("display", "simulate", bare)


@pytest.mark.parametrize("absent", ["NA", "#N/A", "null"])
def test_a_missing_value_is_not_a_display_type_or_a_price(log, tmp_path, absent):
    rows = pd.read_csv(log)
    rows.loc[4, ["price", "seller_type"]] = None
    tables = []
    for name, spelling in (("empty.csv", ""), ("spelled.csv", absent)):
        rows.to_csv(tmp_path / name, na_rep=spelling, index=False)
        tables.append(cli("display", "engagement", tmp_path / name).stdout)
    assert tables[0] == tables[1]
    rows.loc[6, "display_type"] = absent
    rows.to_csv(tmp_path / "log.csv", index=False)
    assert f"data row 7: display_type '{absent}' is missing" in cli_error("display", "choice", tmp_path / "log.csv")


def test_a_stray_quote_and_other_formats_give_the_same_fit(log, tmp_path):
    rows = pd.read_csv(log).head(960).assign(title="skirt")
    rows.to_csv(tmp_path / "clean.csv", index=False)
    (tmp_path / "quote.tsv").write_text(rows.to_csv(sep="\t").replace("skirt", '"Boho skirt', 1))
    rows.to_csv(tmp_path / "log.csv.gz")
    rows.to_excel(tmp_path / "log.xlsx")
    rows.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    rows.to_parquet(tmp_path / "parts", partition_cols=["seller_type"])
    for name in ("quote.tsv", "log.csv.gz", "log.xlsx", "log.jsonl", "parts"):
        assert display.choice(tmp_path / name).weights == pytest.approx(display.choice(tmp_path / "clean.csv").weights)


def test_ids_and_numbers_pass_through_csv_into_parquet(log, tmp_path):
    rows = pd.read_csv(log).head(960).assign(item_id="-A12", margin="-1e-05")
    rows.to_csv(tmp_path / "log.csv", index=False)
    display.rerank(tmp_path / "log.csv", out=tmp_path / "once.csv")
    assert set(pd.read_csv(tmp_path / "once.csv")["margin"]) == {-1e-05}
    display.rerank(tmp_path / "once.csv", out=tmp_path / "twice.parquet")
    ranked = pd.read_parquet(tmp_path / "twice.parquet")
    assert (set(ranked["item_id"]), ranked["clicked"].sum()) == ({"-A12"}, rows["clicked"].sum())
