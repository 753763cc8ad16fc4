import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from rove_jax import RoveError
from rove_jax.io.lines import find_files, read_lines, read_passages
from rove_jax.io.tables import is_table, read_column, read_table, read_texts
from rove_jax.io.vectors import read_vectors
from rove_jax.text.batching import MAX_TEXT_CHARACTERS


def write(name, content, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    with xopen(name, "wb") as file:
        file.write(content.encode(encoding))
    return name


@pytest.mark.parametrize("content", ["a\nb c\n", "\ufeffa\r\nb c\r\n", "a\rb c"])
@pytest.mark.parametrize("ending", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_line_endings_and_compression(content, ending):
    assert list(read_lines(write(f"a.txt{ending}", content))) == ["a", "b c"]


def test_only_cr_and_lf_end_a_line():
    assert list(read_lines(write("a.txt", "a\x85b\u2028c\fd\0e\n"))) == ["a\x85b\u2028c\fd\0e"]


@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz", ".zst"])
def test_a_truncated_archive_is_named(ending):
    path = Path(write(f"a{ending}", " ".join(map(str, range(5000)))))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(RoveError, match=f"Cannot read a{ending}"):
        list(read_lines(str(path)))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("привет", "cp1251"),
        ("ışık", "cp1254"),
        ("да", "utf-16"),
        ("yes", "utf-16-le"),
        ("привет", "utf-16-le"),
        ("привет", "utf-16-be"),
    ],
)
def test_other_encodings_need_the_option(text, encoding):
    path = write("a.csv", f"text\n{text}\n", encoding)
    with pytest.raises(RoveError, match=r"a\.csv.*--encoding"):
        list(read_column(path))
    assert list(read_column(path, encoding=encoding)) == [text]


@pytest.mark.parametrize("given_as", ["utf-8", "cp1251", "utf-16"])
def test_russian_utf_16_with_no_mark_is_not_read_as_garbage(given_as):
    path = write("a.txt", "привет\nмир", "utf-16-le")
    with pytest.raises(RoveError, match="utf-16-le"):
        list(read_texts(path, encoding=given_as))
    assert list(read_texts(path, encoding="utf-16-le")) == ["привет", "мир"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_binary_formats_are_named(encoding):
    frame = pd.DataFrame({"text": ["a long text " * 500]})
    frame.to_excel("a.xlsx")
    frame.to_parquet("a.parquet", compression=None)
    frame.to_csv("a.zip")
    frame.to_feather("a.arrow")
    np.save("a.npy", np.ones(3))
    Path("a.pdf").write_bytes(b"%PDF-1.4\n1 0 obj\n")
    for kind in ("xlsx", "parquet", "zip", "arrow", "npy", "pdf"):
        Path(f"a.{kind}").replace("a.txt")
        with pytest.raises(RoveError, match=f"a.txt is a binary .{kind} file"):
            list(read_texts("a.txt", encoding=encoding))
    Path("a.txt").write_bytes(np.random.default_rng(0).bytes(4000))
    with pytest.raises(RoveError, match="binary data"):
        list(read_texts("a.txt", encoding=encoding))
    assert list(read_texts(write("a.txt", "BMW for sale"), encoding=encoding)) == ["BMW for sale"]


def test_an_unknown_encoding_is_named():
    with pytest.raises(RoveError, match="Unknown encoding 'ansi-x'"):
        list(read_lines(write("a.txt", "a"), "ansi-x"))


def test_a_long_line_is_read_whole_for_training_and_refused_as_one_text():
    words = [f"word{n}" for n in range(1000)]
    pieces = list(read_passages(write("a.txt", " ".join(words)), size=100))
    assert [word for piece in pieces for word in piece.split()] == words
    assert max(map(len, pieces)) < 120
    with pytest.raises(RoveError, match=r"Line 2 .* limit"):
        list(read_lines(write("b.txt", "a\n" + "b" * (MAX_TEXT_CHARACTERS + 5))))


def test_folders_and_globs():
    files = [write(name, "x") for name in ("d/a[1].txt", "d/b.txt", "d/e/c.txt", "d/.DS_Store")]
    assert find_files("d") == find_files("d/**/*.txt") == files[:3]
    assert find_files("d/a[1].txt") == files[:1]
    assert find_files("missing") == []


ROWS = [["NA", "1"], ['say "hi', "007"], ["", "null"], ["a, b;\nc", "0"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\nNA,1\n"say ""hi",007\n,null\n"a, b;\nc",0\n'),
        (
            "a.csv",
            "My title, of today\n\nid;Label; TEXT \n"
            '1;1;NA\n2;007;say "hi\n\n3;null;\n4;0;"a, b;\nc"',
        ),
        ("a.tsv", 'text\tlabel\nNA\t1\n"say ""hi"\t007\n\tnull\n"a, b;\nc"\t0\n'),
        ("a.json", json.dumps([{"text": a or None, "label": b} for a, b in ROWS], indent=1)),
        (
            "a.jsonl.gz",
            '{"text":"NA","label":1}\n{"Label":"007","Text":"say \\"hi"}\n\n'
            '{"text":null,"label":"null"}\n{"text":"a, b;\\nc","label":0}',
        ),
    ],
)
def test_tables_as_people_save_them(name, content):
    assert [row.cells for row in read_table(write(name, content), [["text"], ["label"]])] == ROWS


def test_unpaired_quotes_in_a_tsv_merge_no_rows():
    texts = ['"open', "plain", 'close"', '"Go," he said', '"']
    path = write("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert list(read_column(path)) == texts


def test_an_empty_cell_of_a_single_column_keeps_its_row():
    assert list(read_column(write("a.csv", "text\na\n\nb\n"))) == ["a", "", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,a\n", "no column named 'text'; it has 'id', 'body'.*--column"),
        ("a.csv", "id,text\n1,a, b\n", "Line 2 .* 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2 .* not valid CSV"),
        ("a.csv", "\n", "empty"),
        ("a.jsonl", '{"text":"a"}\n{"text":', "Line 2 .* not a JSON object"),
        ("a.jsonl", '{"text":["a"]}', "a list"),
        ("a.json", '[{"text":"a"},{"text":', "not one valid JSON array"),
        ("a.json", '[{"text":"a"},{"body":"b"}]', "Item 2 .* no column named 'text'"),
        ("a.csv", "id,type,body\n1,image,a\n2,text,b\n", r"line 1 \('id', .* or line 3"),
        ("a.csv", "id,type,body\n\n2,text,b\n\n3,image,c\n", "line 1 .* or line 3"),
        ("a.csv", ",type,body\n0,text,b\n", "line 1 .* or line 2"),
        ("a.csv", "word\nbook\ntext\npage\n", "line 1 .* or line 3"),
        ("a.csv", "id,text,text\n1,a,b\n", "columns 'text', 'text'"),
        ("a.csv", "id,Text,TEXT\n1,a,b\n", "columns 'Text', 'TEXT'"),
        ("a.csv", "id,text\n1,one line\nand another\n", "Line 3 .* only 'and another'"),
        ("a.tsv", 'text\n"one line\nand another"\n', "line 2 .* one row or several"),
        ("a.tsv", 'id\ttext\n1\t"a\nb\tc"\n', "line 2 .* one row or several"),
        ("a.tsv", 'text\tid\n"a\nb"\t1\n"c\t2\n', "line 4 .* not every row has 2 cells"),
        ("a.xlsx", "text\na\n", "not a spreadsheet"),
        ("a.parquet", "text\na long text\n", "not a Parquet file"),
    ],
)
def test_bad_tables_name_the_cause(name, content, message):
    with pytest.raises(RoveError, match=message):
        list(read_column(write(name, content)))


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("id,Text,text\n1,no,yes\n", "text"),
        ("id,Text,text\n1,yes,no\n", "Text"),
        ("id,type,body\n2,text,yes\n", "body"),
        ('id,text,"Created\n(UTC)"\n1,yes,today\n', "text"),
        ('id\t"My\ntext"\n1\tyes\n', "my text"),
        ("Tickets,,\nExported:,today,\n,,\nid,text,day\n1,yes,2\n", "text"),
        ("```\nid,text\n-------\n1,yes\n```\n", "text"),
        ("Tickets\n\ntext\nyes\n", "text"),
    ],
)
def test_the_header_and_the_column_are_the_meant_ones(content, column):
    assert list(read_column(write("a.csv", content), column)) == ["yes"]


@given(
    rows=st.lists(st.lists(st.text('ab",;\t\n', max_size=4), min_size=2, max_size=2), max_size=5),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back_or_refused(rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["text", "label"], *rows])
    try:
        read = list(read_column(write("a.csv", file.getvalue())))
    except RoveError as error:
        read = str(error)
    assert read == [row[0] for row in rows] or (delimiter == "\t" and "one row or several" in read)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_a_long_cell_is_one_row_and_the_csv_module_keeps_its_limit(name):
    texts = ["a line\n" * 30_000, "b"]
    pd.DataFrame({"text": texts}).to_csv(name, sep="," if name == "a.csv" else "\t")
    rows = read_column(name)
    assert next(rows) == texts[0]
    assert csv.field_size_limit() == 131_072
    assert list(rows) == texts[1:]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("title", ["", "Tickets\r\n\r\n"])
def test_a_spreadsheets_tab_separated_txt_is_a_table(encoding, title):
    path = write("a.txt", f'{title}Text\tid\r\n"a, b"\t1\r\nc\t2\r\n', encoding)
    assert is_table(path)
    assert list(read_texts(path, encoding=encoding)) == ["a, b", "c"]


def test_other_tabbed_text_is_not_embedded_with_its_ids():
    path = write("a.txt", "id\tbody\n1\ta\n")
    with pytest.raises(RoveError, match=r"tab-separated table.*--column"):
        read_texts(path)
    assert list(read_texts(path, "body")) == ["a"]
    prose = ["\tOnce upon", "\ta time", "plain\ttext", "the end"]
    assert list(read_texts(write("b.txt", "\n".join(prose)))) == prose


def test_a_pipe_is_read_only_once():
    reading, writing = os.pipe()
    with open(writing, "w") as file:
        file.write("a\nb\n")
    with open(reading):
        assert list(read_texts(f"/dev/fd/{reading}")) == ["a", "b"]


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "json"])
def test_typed_formats_give_the_cells_of_a_csv(ending):
    frame = pd.DataFrame({"Text": ["NA", None, "a\nb", "007"], "label": [1, 0, 7, 2]})
    frame["score"] = [0.25, 1.5, None, -3.5]
    frame.to_excel("a.xlsx", startrow=2, startcol=1)
    frame.to_parquet("a.parquet", row_group_size=3)
    frame.to_json("a.json", orient="records")
    assert list(read_texts(f"a.{ending}")) == ["NA", "", "a\nb", "007"]
    numbers = [row.cells for row in read_table(f"a.{ending}", [["score"], ["label"]])]
    assert numbers == [["0.25", "1"], ["1.5", "0"], ["", "7"], ["-3.5", "2"]]
    with pytest.raises(RoveError, match=r"no column named 'body'.*'Text', 'label'"):
        list(read_texts(f"a.{ending}", "body"))


def test_a_json_array_may_be_one_line_longer_than_any_text():
    texts = [letter * (MAX_TEXT_CHARACTERS // 2) for letter in "aёc"]
    assert list(read_texts(write("a.json", json.dumps(texts, ensure_ascii=False)))) == texts


def test_the_sheet_is_the_only_visible_one_with_the_column():
    book = openpyxl.Workbook()
    for name, header in [("notes", "about"), ("May", "text"), ("June", "text")]:
        sheet = book.create_sheet(name)
        sheet["A1"], sheet["A2"] = header, name
    book.save("a.xlsx")
    with pytest.raises(RoveError, match="sheets 'May', 'June'"):
        read_texts("a.xlsx")
    book["May"].sheet_state = "hidden"
    book.save("a.xlsx")
    assert list(read_texts("a.xlsx")) == ["June"]


@pytest.mark.parametrize(
    ("name", "library"),
    [("a.xlsx", "python_calamine"), ("a.parquet", "pyarrow.parquet"), ("a.json", "ijson")],
)
def test_a_missing_reader_names_its_extra(name, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(RoveError, match=r'Reading a.* needs .*: pip install ".\[tables\]"'):
        list(read_texts(write(name, "[]")))


@pytest.mark.parametrize("closing", ["Total,,1", ",TOTAL:,37\n,,", "Итого,,", "Sum,,9\nMean,,3"])
def test_closing_totals_are_not_data(closing):
    path = write("a.csv", f"id,text,label\n1,total,0\n2,good,1\n{closing}\n")
    with pytest.warns(UserWarning, match=r"Line [45] of a\.csv holds totals"):
        rows = [row.cells for row in read_table(path, [["text"], ["label"]])]
    assert rows == [["total", "0"], ["good", "1"]]
    assert len(list(read_column(path))) == 3 + closing.count("\n")


@pytest.mark.parametrize("last", ["2,average,0", "2,total loss,5", "sum,total,9"])
def test_a_last_example_is_not_taken_for_totals(last):
    path = write("a.csv", f"id,text,label\n1,bad,0\n{last}\n")
    assert list(read_table(path, [["text"], ["label"]]))[-1].cells == last.split(",")[1:]


def test_reading_text_imports_nothing_heavy():
    program = """
import sys, rove_jax.cli
from rove_jax.io.tables import read_texts
print(*read_texts("a.txt"), *read_texts("a.csv"))
print({"etils", "filetype", "ijson", "jax", "numpy", "pyarrow"} & set(sys.modules))
"""
    write("a.txt", "one")
    write("a.csv", "text\ntwo")
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "one two\nset()\n"


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.txt", {}), ("v.bin", {"binary": True}), ("glove.txt", {"write_header": False})],
)
def test_vector_files_written_by_gensim(name, options):
    table = KeyedVectors(3)
    table.add_vectors(["a", "ёж", "12"], np.arange(9, dtype=np.float32).reshape(3, 3) / 7)
    table.save_word2vec_format(name, **options)
    words, vectors = zip(*read_vectors(name), strict=True)
    assert list(words) == table.index_to_key
    np.testing.assert_array_equal(vectors, table.vectors)
    Path(name).write_bytes(Path(name).read_bytes()[:-11])
    with pytest.raises(RoveError, match="at vector 3"):
        list(read_vectors(name))
