import hashlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import polyprep
from tests.support import ROOT, cli, cli_error, edit_json


def rewrite(dataset, name, change):
    """Change a table's rows and the manifest's hash with them, as a faulty writer would."""
    path, manifest = dataset / name, dataset / "data_manifest.yaml"
    table, old = pq.read_table(path), hashlib.sha256(path.read_bytes()).hexdigest()
    rows = table.to_pylist()
    change(rows)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
    manifest.write_text(manifest.read_text().replace(old, hashlib.sha256(path.read_bytes()).hexdigest()))


def copy_items(rows, target, source, places=slice(None)):
    for column in ("item_ids", "item_rows"):
        rows[target][column][places] = rows[source][column][places]


@pytest.mark.parametrize(
    "name", ["photos/part-00000.parquet", "outfit_transformer/images/2000000001.jpg", "croissant.json"]
)
def test_a_flipped_bit_or_a_missing_file_is_named(own_dataset, name):
    data = bytearray((own_dataset / name).read_bytes())
    data[len(data) // 2] ^= 1
    (own_dataset / name).write_bytes(data)
    assert f"{name}: damaged" in cli("verify", own_dataset, status=1).stdout
    (own_dataset / name).unlink()
    assert f"{name}: No such file" in cli("verify", own_dataset, status=1).stdout


def test_a_stray_shard_is_named_and_a_damaged_table_is_never_read(own_dataset):
    shard = own_dataset / "items/train/part-00000.parquet"
    shard.with_name("copy.parquet").write_bytes(shard.read_bytes())
    assert "copy.parquet: not in the manifest" in cli("verify", own_dataset, status=1).stdout
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "part-00000.parquet: damaged" in cli_error("stats", own_dataset)


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("outfits", lambda rows: rows.pop(), "the manifest says 56"),
        ("items", lambda rows: rows[0].update(product_row=7), "product rows and product ids disagree"),
        ("items", lambda rows: rows[0].update(photo=10**6), "photo rows and image hashes disagree"),
        ("rejects", lambda rows: rows.pop(), "kept and rejected"),
        ("kept_outfits", lambda rows: rows[0]["item_rows"].pop(), "not those of kept_items"),
        ("negatives/k7-star", lambda rows: copy_items(rows, 1, 0), "replaces 0 items"),
        ("negatives/k7-star", lambda rows: copy_items(rows, 0, 1), "differs from its kept outfit"),
        ("negatives/k7-star", lambda rows: rows[1]["item_rows"].append(10**6), "does not keep"),
        ("negatives/k7-star", lambda rows: [rows[1][key].reverse() for key in ("item_ids", "item_rows")], "categories"),
        ("blanks/k7-star", lambda rows: rows[0].update(label=(rows[0]["label"] + 1) % 4), "not a kept outfit"),
    ],
)
def test_broken_counts_references_and_rules_are_named(own_dataset, table, change, words):
    rewrite(own_dataset, f"{table}/train/part-00000.parquet", change)
    assert words in " ".join(polyprep.verify(own_dataset).faults)


def test_a_newer_format_is_refused(raw, own_dataset):
    manifest = own_dataset / "data_manifest.yaml"
    manifest.write_text(manifest.read_text().replace("format_version: 2", "format_version: 99"))
    for command in (["verify"], ["filter"], ["build", raw]):
        assert "upgrade polyprep" in cli_error(*command, own_dataset)


def test_a_raw_download_is_checked_against_the_known_dumps(own_raw, tmp_path):
    valid, known = own_raw / "valid_no_dup.json", tmp_path / "known.yaml"
    files = {valid.name: {"outfits": 12, "sha256": hashlib.sha256(valid.read_bytes()).hexdigest()}}
    known.write_text(yaml.safe_dump({"dumps": {"maryland": {"files": files | {"test_no_dup.json": {}}}}}))
    cli("verify", own_raw, "--manifest", known)
    edit_json(valid, lambda outfits: outfits[0].update(likes=0))
    (own_raw / "test_no_dup.json").unlink()
    (own_raw / "images/200000000/1.jpg").unlink()
    faults = polyprep.verify(own_raw, manifest=known).faults
    assert len(faults) == 3
    assert all(
        words in fault for words, fault in zip(["is missing", "hash differs", "no image file"], faults, strict=True)
    )


def test_the_real_labels_match_the_manifest_where_they_are_whole(real_data):
    faults = polyprep.verify(real_data / "maryland-labels", manifest=ROOT / "data_manifest.yaml").faults
    assert [fault.split(": ")[1] for fault in faults] == [
        "train_no_dup.json is missing",
        "has 500 outfits, the published file 3,076",
    ]
