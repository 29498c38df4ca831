import json

import pytest

from tests.support import noise, write_metadata


@pytest.fixture
def dump(tmp_path):
    """Polyvore Outfits, with loose photos."""
    folder = tmp_path / "polyvore_outfits"
    (folder / "images").mkdir(parents=True)
    sets = {"train": [range(1, 11), [1, 1, 12], [13, 14, 15], [16, 17, 18]], "test": [[20, 21, 22], [23, 24, 25]]}
    for variant in ("nondisjoint", "disjoint"):
        (folder / variant).mkdir()
        for split, outfits in sets.items():
            records = [
                {"set_id": f"{len(split)}{n}", "items": [{"item_id": str(i), "index": p} for p, i in enumerate(ids, 1)]}
                for n, ids in enumerate(outfits[: 3 if variant == "disjoint" else 4])
            ]
            (folder / variant / f"{split}.json").write_text(json.dumps(records))
        question = {"question": ["40_1", "40_2"], "answers": ["41_1", "41_2", "40_3", "41_3"], "blank_position": 3}
        (folder / variant / "fill_in_blank_test.json").write_text(json.dumps([question]))
    write_metadata(folder, range(30))
    for item_id in range(30):
        noise(item_id).save(folder / f"images/{item_id}.jpg")
    return folder
