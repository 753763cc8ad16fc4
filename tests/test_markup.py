import re

import pytest

from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize


def words(text):
    return tokenize([text], text_rules("en")).words


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ("<div class='note' itemscope>my lamp<br>hums</div>", "my lamp hums"),
        ("<UL><LI>red<LI>blue</UL>one<BR>two", "red blue one two"),
        ("un<b>break</b>able <a href=/x>here</a><a href=/y>now</a>", "unbreakable here now"),
        ("<font face=Times New Roman>old</font> page", "old page"),
        ('<img src="a.png" alt="1 > 0">next', "next"),
        ("<html><body> it was <em>cut sho", "it was cut sho"),
        ("<!DOCTYPE html><style>p {}</style>seen<script>if (a<b) f()</script>", "seen"),
        ("one <!-- hidden --> two <!--> three -->", "one two three -->"),
        ("salt&nbsp;&amp;&#32;caf&eacute; &amp;quot;&#x41;", 'salt & café "A'),
        ("&lt;b&gt;", "< b >"),
        ("## Steps\n- **open** it\n> *then* `close` ~~it~~\n---", "Steps open it then close it"),
        ("- [x] done", "done"),
        ("the [guide](https://a.example/b_(c)) ![a map](map.png)", "the guide a map"),
        ("```python\nprint\n```", "print"),
    ],
)
def test_markup_gives_the_words_that_a_reader_sees(marked, plain):
    assert words(marked) == words(plain)


@pytest.mark.parametrize(
    "text",
    [
        "a < b",
        "a<b>c",
        "x<b and c>d",
        "if a<b x=3 then c>d",
        "List<String> List<Object> Box<B> Option<time>",
        "centre a <div> or a <table>",
        "<john@example.com>",
        "the <script src is wrong",
        "the <script> will not load",
        "go <!-- this way",
        "2 * 3",
        "2*3 and 4*5",
        "a 5* hotel, d**n it",
        "> 5 items",
        "[sic](twice) calls[0](x)",
        "R&D; AT&T",
    ],
)
def test_text_that_only_looks_like_markup_loses_nothing(text):
    assert words(text) == re.findall(r"\w+|\*+|-+|\S", text.lower())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_b*c", "a b * c"),
        ("<script>never closed", "never closed"),
        ("```refund", "refund"),
        ("<p>if i<p and q=2 so z>1</p>", "if i < p and q = 2 so z > 1"),
    ],
)
def test_text_beside_markup_is_kept(text, expected):
    assert words(text) == expected.split()
