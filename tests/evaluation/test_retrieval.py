import json

import numpy as np
import pytest

import polyprep
from polyprep.evaluation import retrieval
from polyprep.evaluation.retrieval import RetrievalTest
from tests.support import write_catalogue, write_metadata, write_table


def by_row(questions, candidates):
    """The earlier a product stands in its table, the better."""
    return np.tile(-candidates.astype(float), (len(questions), 1))


def test_recall_counts_each_place_and_shares_a_tie(tmp_path):
    raw = write_catalogue(tmp_path / "raw", [[f"{kind}{number}" for kind in "ab" for number in range(40)]])
    outfits = {"train": [["a0", "b0"], ["a0", "b35"]], "test": [["a0", "a10", "b35"], ["a10", "b20"]]}
    rows = [
        {"outfit_id": f"{split}{number}", "split": split, "product_id": key}
        for split, own in outfits.items()
        for number, outfit in enumerate(own)
        for key in outfit
    ]
    write_table(raw / "outfits.csv", rows)
    found = RetrievalTest(polyprep.build(raw, tmp_path / "dataset", export=False), "test").results(by_row)
    # The ranks are 1, 10 (since a0 is in the outfit already), 36, 11 and 21. All but a0 and b35 are new.
    assert [found[name] for name in retrieval.RECALLS] == pytest.approx([2 / 5, 4 / 5, 1, 1 / 3, 1, 1])
    assert (found["blanks"], found["new_blanks"], found["intervals"]["recall@10"]) == (5, 3, [0, pytest.approx(2 / 3)])
    # A new product ties with all others that train lacks, for the places that those of train leave.
    assert found["baselines"]["popularity"]["new_recall@10"] == pytest.approx((10 / 39 + 9 / 39 + 8 / 38) / 3)


def test_the_published_protocol_pads_large_categories_and_leaves_out_small_ones(tmp_path, monkeypatch):
    def outfit(set_id, *item_ids):
        return {
            "set_id": str(set_id),
            "items": [{"item_id": str(key), "index": n} for n, key in enumerate(item_ids, 1)],
        }

    # The category is the id modulo 3, and train comes first in the products table.
    (folder := tmp_path / "raw/disjoint").mkdir(parents=True)
    (folder / "train.json").write_text(json.dumps([outfit(n, 3 * n, 1) for n in range(1, 61)]))
    (folder / "test.json").write_text(json.dumps([outfit(100, 300, 301)]))
    questions = [{"question": [f"100_{3 - n}"], "answers": ["1_1", f"100_{n}"], "blank_position": n} for n in (1, 2)]
    (folder / "fill_in_blank_test.json").write_text(json.dumps(questions))
    write_metadata(folder.parent, range(302))
    monkeypatch.setattr(retrieval, "PUBLISHED_POOL", 30)
    found = RetrievalTest(polyprep.build(folder.parent, tmp_path / "dataset", export=False), "test").results(by_row)
    assert found["published_protocol"] == {"recall@10": 0, "recall@30": 1, "recall@50": 1, "categories": 1}
    assert found["recall@50"] == 0.5
