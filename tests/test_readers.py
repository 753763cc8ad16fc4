from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from xopen import xopen

from rove_jax import RoveError
from rove_jax.io.lines import find_files, read_lines, read_passages
from rove_jax.io.tables import read_column, read_table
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
    [("привет", "cp1251"), ("ışık", "cp1254"), ("да", "utf-16"), ("yes", "utf-16-le")],
)
def test_other_encodings_need_the_option(text, encoding):
    path = write("a.csv", f"text\n{text}\n", encoding)
    with pytest.raises(RoveError, match=r"a\.csv.*--encoding"):
        list(read_column(path))
    assert list(read_column(path, encoding=encoding)) == [text]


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
    ],
)
def test_bad_tables_name_the_cause(name, content, message):
    with pytest.raises(RoveError, match=message):
        list(read_column(write(name, content)))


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
