"""A bounded sample of a corpus's sentences, as they were written."""

import hashlib
import heapq
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from rove_jax.text.batching import chunks

LONGEST_SENTENCE = 24
"""In words. A longer sentence is cut into even pieces."""

_LONGEST_WORD = 40
_SENTENCE_END = re.compile(r"(?<=\w\w\w[.?!])\s+")


def text_hash(text: str) -> int:
    """63 bits that are the same in every process."""
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def split_sentences(line: str) -> Iterator[str]:
    """A short line stays whole.

    >>> list(split_sentences("Hello.  How are you?"))
    ['Hello. How are you?']
    """
    is_short = len(line.split(None, LONGEST_SENTENCE)) <= LONGEST_SENTENCE
    for sentence in [line] if is_short else _SENTENCE_END.split(line):
        words = sentence.split()
        if words:
            if max(map(len, words)) > _LONGEST_WORD:
                words = [word[:_LONGEST_WORD] for word in words]
            size = math.ceil(len(words) / math.ceil(len(words) / LONGEST_SENTENCE))
            yield from (" ".join(words[i : i + size]) for i in range(0, len(words), size))


def sample_sentences(sources: Iterable[Iterable[str]], limit: int) -> list[str]:
    """At most `limit` distinct sentences, shuffled, with the sources taking turns.

    Taking turns keeps one large file from crowding out the others. A source offers its sentences
    in the order of their hashes, so a larger sample holds every smaller one.
    """
    turns: list[tuple[int, str]] = []
    for lines in sources:
        kept: list[tuple[int, str]] = []
        for chunk in chunks(lines, 20_000_000):
            sentences = {sentence for line in chunk for sentence in split_sentences(line)}
            bar = kept[-1][0] if len(kept) == limit else math.inf
            offered = [(key, text) for text in sentences if (key := text_hash(text)) <= bar]
            # Sorting is quick for the part that is in order already.
            kept = [pair for pair, _ in itertools.groupby(sorted(kept + offered))][:limit]
        turns += [(turn, text) for turn, (_, text) in enumerate(kept)]
        if len(turns) > 2 * limit:
            turns = heapq.nsmallest(limit, turns)
    return sorted({text for _, text in sorted(turns)[:limit]}, key=text_hash)
