"""Tables that users bring, and those that polyprep writes for them."""

import csv
import gzip
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyprep import PolyprepError
from polyprep.store.table_reader import read_table
from polyprep.store.table_writer import csv_bytes


def read(tmp_path, data, name="table.csv"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_table(tmp_path / name, ["item_id"]).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        'item_id,note\n1,"a, b"\n',
        '"item_id","note"\r"1","a, b"\r',
        "\ufeffItem ID;NOTE\r\n1;a, b\r\n;\r\n",
        "Export of 3 May, all shops\n\nitem_id\tnote\t\n\n 1 \ta, b\t\n  \n",
        '"Spring\nitem_id\tnote\n1\ta, b',
        "sep=|\nitem-id|note\n1|a, b",
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [{"item_id": "1", "note": "a, b"}]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("note", ['"Boho skirt', '"Boho" skirt', '12" heel', '"'])
def test_a_stray_quote_is_text_and_costs_no_row(tmp_path, separator, note):
    lines = ["item_id,note", f"1,{note}", "2,plain", '3,"two\nlines"', '4,"said ""hi"""', f"5,{note}"]
    notes = [row["note"] for row in read(tmp_path, "\n".join(lines).replace(",", separator))]
    assert notes == [note, "plain", "two\nlines", 'said "hi"', note]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("table.csv", b"id,note\n1,a\n", "no column 'item_id'"),
        ("table.csv", b"", "no column 'item_id'"),
        ("table.csv", b"itemid,note\n1,a\n", "did you mean 'itemid'"),
        ("table.csv", b"item_family,note\n1,a\n", "its header reads: item_family, note$"),
        ("table.csv", b"item_id,item_id\n1,2\n", "two columns"),
        ("table.csv", b'title\n\nitem_id,note\n1,"a\nb"\n\n1,a,b\n', "line 7: has 3 cells"),
        ("table.csv", b'item_id,note\n1,"Boho\n2,b\n3,heel 12"\n', "line 2: a quote opens here and closes on line 4"),
        ("table.csv", b'item_id,note\n1,"a, b\n2,c\n', "line 2: a quote"),
        ("table.csv", "item_id\n1\né".encode("cp1252"), r"not UTF-8 text \(line 3"),
        ("table.csv", "item_id\né".encode("utf-16"), "not UTF-8"),
        ("table.json", '[{"item_id": "é"}]'.encode("cp1252"), "not UTF-8"),
        ("table.json", b'[{"item_id": 1, "Item ID": 2}]', "two keys"),
        ("table.jsonl", b'{"item_id": 1}\n\n{"item_id": \n', "line 3: not valid JSON"),
        ("table.csv.gz", gzip.compress(b"item_id\n1")[:-4], "not a whole gzip"),
        ("table.xlsx", b"item_id\n1", "not a workbook"),
        ("table.parquet", b"item_id\n1", "Parquet"),
    ],
)
def test_a_broken_table_is_named(tmp_path, name, data, words):
    with pytest.raises(PolyprepError, match=f"{name}: .*{words}"):
        read(tmp_path, data, name)


def test_too_much_text_is_refused_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("polyprep.store.table_reader.MAX_TEXT_BYTES", 1000)
    with pytest.raises(PolyprepError, match="the limit"):
        read(tmp_path, gzip.compress(b"item_id\n" + b"1\n" * 1000), "table.csv.gz")


def test_one_column_may_hold_commas(tmp_path):
    assert read(tmp_path, 'item_id\na, b\n"c"') == [{"item_id": "a, b"}, {"item_id": "c"}]


def test_every_format_gives_the_same_rows(tmp_path):
    rows = [{"item_id": "007", "count": 7, "price": 1.234}, {"item_id": "8", "count": 8, "price": None}]
    saved = [{"Item ID": "007", "Count": 7, "price": 1.234}, {"item_id": 8, "Count": 8.0}]
    assert read(tmp_path, json.dumps(saved), "table.json") == rows
    assert read(tmp_path, gzip.compress("\n".join(map(json.dumps, saved)).encode()), "TABLE.JSONL.GZ") == rows

    workbook = openpyxl.Workbook()
    workbook.active.append(["About this file"])
    sheet = workbook.create_sheet("Rows")
    for row in (["A title"], [], ["Item ID", "Count", "Price"], ["007 ", 7, 1.234], [], [8, 8]):
        sheet.append(row)
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx", ["item_id"]).to_pylist() == rows
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "table.xlsx")
    with pytest.raises(PolyprepError, match="both hold"):
        read_table(tmp_path / "table.xlsx", ["item_id"])

    pd.DataFrame(rows).astype({"count": int})[["item_id", "price", "count"]].to_parquet(
        tmp_path / "parts", partition_cols=["count"]
    )
    assert read_table(tmp_path / "parts", ["item_id"]).to_pylist() == rows


def test_written_text_never_becomes_a_formula_and_numbers_stay_numbers():
    numbers = ["-2.5", -1, "-1.5e-05", "+3", "-1 234,50 €", "-12%"]
    written = csv_bytes({"=name": ["=1+1", "@x", "-A12", "-1+2", *map(str, numbers)]})
    cells = [row[0] for row in csv.reader(written.decode().splitlines())]
    assert cells == ["'=name", "'=1+1", "'@x", "'-A12", "'-1+2", *map(str, numbers)]


@given(st.lists(st.text("-+=@'\",;A1 ", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_survives_a_round_trip(tmp_path, texts):
    rows = read(tmp_path, csv_bytes({"item_id": texts, "number": list(range(len(texts)))}))
    assert [row["item_id"] for row in rows] == texts
