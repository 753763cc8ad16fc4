"""The words that a text is matched by, and how much each counts before its rarity is known."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from rove_jax.serving.matching.rows import sparse_rows
from rove_jax.text.batching import chunks
from rove_jax.text.codes import bounds_of
from rove_jax.text.respelling import plain_key
from rove_jax.text.rules import TextRules
from rove_jax.text.tokenize import number_words, tokenize

_WITH_DIGIT = 2  # A model number or a year says more than its few letters suggest.
_IN_BRACKETS = 0.7  # A remark in brackets is often on one side only.
_CHUNK_CHARACTERS = 1_000_000

_JOINED = re.compile(r"(?<!\w)\w++(?:[-‐‑–/.]\w++)++")
_JOINT = re.compile(r"[-‐‑–]|(?<!\d)[/.]|[/.](?!\d)")
_HAS_JOINT = re.compile(r"[-‐‑–/.]\w").search
_has_digit = re.compile(r"\d").search


def bags_of(texts: Sequence[str], rules: TextRules) -> tuple[list[str], csr_array]:
    """The texts' distinct words, with no accents or punctuation, and (texts, words) weights."""
    known: collections.defaultdict[str, int] = collections.defaultdict(itertools.count().__next__)
    numbers, sizes = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for chunk in chunks(map(join_codes, texts), _CHUNK_CHARACTERS):
        tokens = tokenize(chunk, rules)
        numbers.append(number_words(tokens.words, known)[1])
        sizes.append(tokens.counts)
    tokens_in_order, counts = np.concatenate(numbers), np.concatenate(sizes)

    # The empty word comes first and stands for all punctuation.
    words, columns = number_words(["", *map(_plain, known)])
    weights = np.array([_WITH_DIGIT if _has_digit(word) else 1 for word in words], np.float32)
    columns = columns[1:][tokens_in_order]
    steps = np.array([token.count("(") - token.count(")") for token in known], np.int32)
    depths = bounds_of(steps[tokens_in_order])
    is_inside = depths[1:] > depths[bounds_of(counts)[:-1]].repeat(counts)
    values = weights[columns] * np.where(is_inside, np.float32(_IN_BRACKETS), np.float32(1))
    bags = sparse_rows(values, columns, counts, len(words))[:, 1:]
    bags.sum_duplicates()
    return words[1:], bags


def join_codes(text: str) -> str:
    """Closes up what holds a digit, as people write codes both ways. Fractions stay.

    >>> join_codes("well-known DVP-FX820/W, 1.5 by 3/4")
    'well-known DVPFX820W, 1.5 by 3/4'
    """
    if not _HAS_JOINT(text):
        return text
    return _JOINED.sub(lambda x: _JOINT.sub("", x[0]) if _has_digit(x[0]) else x[0], text)


def _plain(token: str) -> str:
    is_punctuation = not token.isalnum() and all(unicodedata.category(x)[0] == "P" for x in token)
    return "" if is_punctuation else plain_key(token.replace("'", ""))
