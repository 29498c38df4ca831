import csv

import pytest

from polyprep import PolyprepError
from polyprep.store.spreadsheet import read_spreadsheet, write_csv


@pytest.mark.parametrize(
    "text",
    [
        'item_id,note\n1,"a, b"\n',
        "\ufeffItem ID;NOTE\r\n1;a, b\r\n;\r\n",
        "Export of 3 May, all shops\n\nitem_id\tnote\t\n\n 1 \ta, b\t\n  \n",
        "sep=|\nitem-id|note\n1|a, b",
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    assert read_spreadsheet(tmp_path / "table.csv", ["item_id"]).to_pylist() == [{"item_id": "1", "note": "a, b"}]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"id,note\n1,a\n", "no column 'item_id'"),
        (b"item_id,item_id\n1,2\n", "two columns"),
        (b"item_id,note\n1,a,b\n", "Expected 2 columns"),
        ("item_id\né".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_table_is_named(tmp_path, data, words):
    (tmp_path / "table.csv").write_bytes(data)
    with pytest.raises(PolyprepError, match=f"table.csv: .*{words}"):
        read_spreadsheet(tmp_path / "table.csv", ["item_id"])


def test_written_text_never_becomes_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", {"=name": ["=1+1", "@x", "-2.5", -1]})
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'=name"],
        ["'=1+1"],
        ["'@x"],
        ["-2.5"],
        ["-1"],
    ]
