"""rove match and rove dedupe."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from conftest import ROOT

ORDERS = [
    ["id", "name", "note"],
    ["007", "wireles keybaord", "two\nlines"],
    ["8", "", "no name"],
    ["9", "cafe tabel", "-2.5"],
    ["10", "zebra crossing", "NA"],
]
PRODUCTS = [["sku", "name"], ["a", "Café table"], ["b", "wireless keyboard"], ["c", "Café table"]]


def save(name, rows, encoding="utf-8"):
    with open(name, "w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(rows)


def parse(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


@pytest.fixture
def match(rove):
    save("orders.csv", ORDERS)
    save("products.csv", PRODUCTS)
    return lambda *flags, **options: rove("match", "orders.csv", "products.csv", *flags, **options)


def test_the_manual_shows_real_output(rove):
    page = "".join(
        re.findall("```console\n(.*?)```", (ROOT / "docs/matching.md").read_text(), re.S)
    )
    steps = re.findall(r"\$ (\w+) (.*)\n([^$]*)", page)
    for program, arguments, shown in steps:
        if program == "cat":
            Path(arguments).write_text(shown)
        else:
            outputs = rove(*shlex.split(arguments)), shown
            found, expected = (re.sub(r"(0\.\d\d)\d*", r"\1", text).split() for text in outputs)
            assert found == expected
    assert [program for program, *_ in steps].count("rove") == 2


def test_match_keeps_every_row_and_column(match, english):
    match("--column", "name", "--threshold", "40%", "--topn", 2, "-o", "out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")  # For Excel.
    found = english.match([row[1] for row in ORDERS[1:]], [row[1] for row in PRODUCTS[1:]])
    scores = [str(round(score, 4)) for score in found.scores[:, 0].tolist()]
    assert parse(Path("out.csv").read_text("utf-8-sig")) == [
        [*ORDERS[0], "match_score", "match_sku", "match_name"],
        [*ORDERS[1], scores[0], *PRODUCTS[2]],
        [*ORDERS[2], "", "", ""],
        [*ORDERS[3], scores[2], *PRODUCTS[1]],
        [*ORDERS[3], scores[2], *PRODUCTS[3]],
        [*ORDERS[4], "", "", ""],
    ]


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "json", "jsonl", "tsv"])
def test_other_formats_give_the_same_rows(match, rove, ending):
    for name, rows in [("a", ORDERS), ("b", PRODUCTS)]:
        frame = pd.DataFrame(rows[1:], columns=rows[0])
        frame.to_excel(f"{name}.xlsx", index=False)
        frame.to_parquet(f"{name}.parquet")
        frame.to_json(f"{name}.json", orient="records")
        frame.to_json(f"{name}.jsonl", orient="records", lines=True)
        frame.to_csv(f"{name}.tsv", sep="\t", index=False)
    assert rove("match", f"a.{ending}", f"b.{ending}", "--column=name") == match("--column=name")


def test_each_table_has_its_own_columns_and_encoding(rove):
    save("a.csv", [["first", "last, family"], ["Renée", "Dubois"], ["René", "Martin"]], "cp1252")
    save("b.csv", [["client", "score"], ["Martin, René", "1"], ["Dubois Renée", "2"]])
    flags = ["--column", 'first,"last, family"', "--encoding=cp1252,utf-8"]
    rows = parse(rove("match", "a.csv", "b.csv", *flags, "--candidate-column=client"))
    assert rows[0][2:] == ["match_score", "match_client", "match_score_2"]
    assert [row[3] for row in rows[1:]] == ["Dubois Renée", "Martin, René"]
    assert "--candidate-column" in rove("match", "a.csv", "b.csv", *flags, fails=True)
    Path("b.txt").write_text("Martin\nDubois")
    assert [row[3] for row in parse(rove("match", "a.csv", "b.txt", *flags))[1:]] == [
        "Dubois",
        "Martin",
    ]


def test_dedupe_labels_every_row(rove):
    rows = [
        ["name", "address", "group"],
        ["Riverside Bakery", "12 Chestnut Street", "x"],
        ["Riverside Bakery", "80 Harbour Road", "x"],
        ["", "", "y"],
        ["Riversde Bakery", "12 Chestnut St.", "y"],
        ["", "", "z"],
    ]
    save("in.csv", rows)
    added = [["group_2", "group_size"], *map(list, ["02", "11", "21", "02", "31"])]
    output = parse(rove("dedupe", "in.csv", "--column", "name,address"))
    assert output == [row + more for row, more in zip(rows, added, strict=True)]
    save("in.csv", rows[:1])
    assert parse(rove("dedupe", "in.csv", "--column=name")) == [rows[0] + added[0]]


def test_json_keeps_late_keys_and_nested_values(rove):
    Path("in.jsonl").write_text('{"text": "lamp"}\n{"Text": "Lamp", "tags": ["a", {"b": null}]}')
    assert parse(rove("dedupe", "in.jsonl")) == [
        ["text", "Text", "tags", "group", "group_size"],
        ["lamp", "", "", "0", "2"],
        ["", "Lamp", '["a", {"b": null}]', "0", "2"],
    ]


def test_a_spreadsheet_shows_cells_as_text(rove):
    risky, safe = ["=1+1", "@SUM(A1)", "+1 555", "-1+A1", "\t=1"], ["-2.5", "007", "a=b"]
    names = ["text", "=header"]
    save("in.csv", [names, *([cell, "http://a.example"] for cell in risky + safe)])
    for ending in ("tsv", "xlsx", "jsonl"):
        rove("dedupe", "in.csv", "-o", f"out.{ending}")
    rows = parse(Path("out.tsv").read_text(), delimiter="\t")
    assert rows[0][1] == "'=header"
    assert [row[0] for row in rows[1:]] == [f"'{cell}" for cell in risky] + safe
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["text", *risky, *safe]
    assert {cell.data_type for cell in sheet["A"] + sheet["B"]} == {"s"}
    records = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [record["text"] for record in records] == risky + safe


def test_bad_input_gets_one_error_and_loses_nothing(match, rove):
    before = Path("products.csv").read_bytes()
    assert "also the input" in match("--column=name", "-o", "products.csv", "--force", fails=True)
    assert ".csv, .tsv" in match("--column=name", "-o", "out.npy", fails=True)
    assert "no column named 'title'" in match("--column=title", fails=True)
    assert Path("products.csv").read_bytes() == before
    save("products.csv", PRODUCTS[:1])
    assert "no text to match" in match("--column=name", fails=True)
    save("long.csv", [["text", "note"], ["lamp", "x" * 40_000]])
    assert "Row 2 does not fit" in rove("dedupe", "long.csv", "-o", "out.xlsx", fails=True)
    assert not Path("out.xlsx").exists()
