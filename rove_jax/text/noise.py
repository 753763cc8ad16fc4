"""Seeded spelling noise, for training and evaluation alike.

Every kind takes (characters,) codes that end with a space, and a level for each character, and
returns new codes with the position that each came from. A level of 0 protects a character.
"""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import overload

import numpy as np

from rove_jax.errors import RoveError
from rove_jax.text import languages, substitutions
from rove_jax.text.batching import as_texts
from rove_jax.text.codes import SPACE, CharacterTable, join, ranges, to_text
from rove_jax.text.misspellings import misspellings
from rove_jax.text.normalize import unicode_form

Edited = tuple[np.ndarray, np.ndarray]

_is_letter = CharacterTable(lambda character: unicodedata.category(character)[0] in "LM")
_lower = CharacterTable(lambda character: ord(character.lower()[0]))

_SHORTEST_EDITED_WORD = 3

# The share of each slip among typing errors.
_SLIPS = {
    "delete": 0.20,
    "sound": 0.22,
    "key": 0.12,
    "swap": 0.12,
    "extra_key": 0.07,
    "extra_sound": 0.06,
    "double": 0.07,
    "undouble": 0.05,
    "stretch": 0.02,
    "merge": 0.04,
    "split": 0.03,
}


@dataclasses.dataclass(frozen=True)
class Typist:
    """The source of errors: a language, the codes of the letters to insert, and chance."""

    language: str
    letters: np.ndarray
    rng: np.random.Generator

    def hits(self, level: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.rng.random(len(level), np.float32) < level)

    def hit_words(self, codes: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.hit_runs(_is_letter(codes) > 0, level)

    def hit_runs(self, mask: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The starts and lengths of runs in a mask, each chosen with the level's probability."""
        edges = np.flatnonzero(np.diff(mask, prepend=False))
        starts, ends = edges[::2], edges[1::2]
        chosen = self.hits(level[starts])
        return starts[chosen], (ends - starts)[chosen]

    def hit_once_a_word(self, codes: np.ndarray, level: np.ndarray) -> np.ndarray:
        starts, lengths = self.hit_words(codes, level)
        return starts + self.rng.integers(lengths)

    def any_letters(self, count: int) -> np.ndarray:
        return self.rng.choice(self.letters, count)

    def other_letters(self, codes: np.ndarray) -> np.ndarray:
        """A letter for each of (characters,) codes that differs from it, if there is one."""
        count = len(self.letters)
        drawn = self.rng.integers(count, size=len(codes))
        same = self.letters[drawn] == codes
        drawn[same] += self.rng.integers(1, max(count, 2), same.sum())
        return self.letters[drawn % count]


def _splice(codes: np.ndarray, deleted: np.ndarray, after: np.ndarray, added: np.ndarray) -> Edited:
    """Drops the `deleted` positions, and puts each of `added` behind its position in `after`."""
    origin = np.insert(np.arange(len(codes)), after + 1, after)
    kept = np.ones(len(codes), bool)
    kept[deleted] = False
    kept = np.insert(kept, after + 1, True)
    return np.insert(codes, after + 1, added)[kept], origin[kept]


def _swapped(codes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Swaps each letter at the sorted positions `at` with the next, if that is a letter too."""
    at = at[(_is_letter(codes[at]) & _is_letter(codes[at + 1])) > 0]
    at = at[np.diff(at, prepend=-2) > 1]
    codes = codes.copy()
    codes[at], codes[at + 1] = codes[at + 1], codes[at]
    return codes


def _insert_and_delete(
    codes: np.ndarray, deleted: np.ndarray, after: np.ndarray, typist: Typist
) -> Edited:
    return _splice(codes, deleted, after, typist.any_letters(len(after)))


def _per_character(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    return _insert_and_delete(codes, typist.hits(level), typist.hits(level), typist)


def _insert(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    return _insert_and_delete(codes, np.arange(0), typist.hits(level), typist)


def _delete(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    return _insert_and_delete(codes, typist.hits(level), np.arange(0), typist)


def _per_word(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    deleted, after = typist.hit_once_a_word(codes, level), typist.hit_once_a_word(codes, level)
    return _insert_and_delete(codes, deleted, after, typist)


def _edit(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    rng = typist.rng
    starts, lengths = typist.hit_words(codes, level)
    is_long = lengths >= _SHORTEST_EDITED_WORD
    starts, lengths = starts[is_long], lengths[is_long]
    insert, delete, substitute, swap, key = rng.integers(5, size=len(starts)) == np.c_[:5]
    # A word has one more gap than it has letters, and one pair fewer.
    at = starts + rng.integers(lengths + insert - swap)

    # An edit that would change nothing becomes a substitution, so that the level is the true rate.
    keys = substitutions.neighbouring_keys(typist.language)
    idle = swap & (codes[at] == codes.take(at + 1, mode="clip"))
    idle |= key & ~keys.covers(_lower(codes[at]))
    substitute, swap, key = substitute | idle, swap & ~idle, key & ~idle

    codes = _swapped(codes, at[swap])
    codes[at[key]] = keys.draw(_lower(codes[at[key]]), rng)
    codes[at[substitute]] = typist.other_letters(_lower(codes[at[substitute]]))
    # Letters can only be added behind a position, so a new first letter takes the old one's place.
    gaps, added = at[insert], typist.any_letters(insert.sum())
    is_first = gaps == starts[insert]
    codes[gaps[is_first]], added[is_first] = added[is_first], codes[gaps[is_first]]
    return _splice(codes, at[delete], np.where(is_first, gaps, gaps - 1), added)


def _swap(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    return _swapped(codes, typist.hits(level)), np.arange(len(codes))


def _shuffle(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    starts, lengths = typist.hit_words(codes, level)
    inner = np.maximum(lengths - 2, 0)
    positions = ranges(starts + 1, inner)
    order = np.lexsort((typist.rng.random(len(positions)), np.repeat(starts, inner)))
    origin = np.arange(len(codes))
    origin[positions] = positions[order]
    return codes[origin], origin


def _diacritics(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    positions = ranges(*typist.hit_words(codes, level))
    codes = codes.copy()
    codes[positions] = substitutions.without_diacritics(codes[positions])
    return codes, np.arange(len(codes))


def _typing(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    rng = typist.rng
    keys = substitutions.neighbouring_keys(typist.language)
    sounds = substitutions.sound_alikes(typist.language, to_text(typist.letters))
    starts, lengths = typist.hit_words(codes, level)
    ends = starts + lengths
    anywhere = starts + rng.integers(lengths)
    not_last = starts + rng.integers(np.maximum(lengths - 1, 1))
    twins = np.append(np.flatnonzero(codes[1:] == codes[:-1]), len(codes))
    twin = twins[np.searchsorted(twins, starts)]

    drawn = rng.choice(len(_SLIPS), len(starts), p=list(_SLIPS.values()))
    # Leaving out an apostrophe is by far the likeliest slip in a word that has one.
    has_apostrophe = (codes[ends] == ord("'")) & (rng.random(len(starts)) < 0.7)
    drawn[has_apostrophe] = list(_SLIPS).index("merge")
    possible = {
        "sound": sounds.covers(codes[anywhere]),
        "key": keys.covers(codes[anywhere]),
        "swap": (lengths > 1) & (codes[not_last] != codes[not_last + 1]),
        "undouble": twin < ends,
        "merge": has_apostrophe | ((codes[ends] == SPACE) & (level[ends] > 0)),
        "split": lengths > 3,
    }
    slip = {name: (drawn == i) & possible.get(name, True) for i, name in enumerate(_SLIPS)}
    # A slip that the word does not allow becomes a deletion, so that the level is the true rate.
    slip["delete"] |= ~np.any(list(slip.values()), axis=0)

    codes = _swapped(codes, not_last[slip["swap"]])
    for name, table in [("sound", sounds), ("key", keys)]:
        codes[anywhere[slip[name]]] = table.draw(codes[anywhere[slip[name]]], rng)
    stretched = np.where(rng.random(len(starts)) < 0.6, ends - 1, anywhere)[slip["stretch"]]
    stretched = np.repeat(stretched, rng.integers(2, 6, len(stretched)))
    repeated = np.concatenate([anywhere[slip["double"]], stretched])
    by_key, by_sound = anywhere[slip["extra_key"]], anywhere[slip["extra_sound"]]
    split = not_last[slip["split"]]
    added = [
        codes[repeated],
        keys.draw(codes[by_key], rng),
        sounds.draw(codes[by_sound], rng),
        np.full(len(split), SPACE),
    ]
    deleted = [anywhere[slip["delete"]], twin[slip["undouble"]], ends[slip["merge"]]]
    after = [repeated, by_key, by_sound, split]
    return _splice(codes, *(np.concatenate(part) for part in (deleted, after, added)))


def _spelling(codes: np.ndarray, level: np.ndarray, typist: Typist) -> Edited:
    is_letter = _is_letter(codes) > 0
    in_word = is_letter | ((codes == ord("'")) & np.roll(is_letter, 1) & np.roll(is_letter, -1))
    words = typist.hit_runs(in_word, level)
    rules = misspellings(typist.language, to_text(typist.letters))
    edits = rules.draw(np.where(in_word, codes, SPACE), *words, typist.rng)
    after = np.repeat(edits.starts, edits.added_lengths)
    return _splice(codes, ranges(edits.starts, edits.lengths), after, edits.added)


KINDS: dict[str, tuple[Callable[[np.ndarray, np.ndarray, Typist], Edited], str]] = {
    "character": (_per_character, "the papers' protocol: per-character insertion and deletion"),
    "insert": (_insert, "per-character insertion"),
    "delete": (_delete, "per-character deletion"),
    "swap": (_swap, "per-character swaps of adjacent letters"),
    "shuffle": (_shuffle, "per-word shuffling of inner letters"),
    "word": (_per_word, "per-word insertion and deletion"),
    "edit": (_edit, "one random edit a word, in words of three or more letters"),
    "typing": (_typing, "per-word realistic typing errors"),
    "spelling": (_spelling, "per-word spelling by sound"),
    "diacritics": (_diacritics, "per-word loss of diacritics"),
}


def corrupt(codes: np.ndarray, levels: Sequence[tuple[str, np.ndarray]], typist: Typist) -> Edited:
    """Applies kinds of noise in turn, each with its (characters,) levels."""
    origin = np.arange(len(codes))
    for kind, level in levels:
        if level.any():
            codes, moved = KINDS[kind][0](codes, level[origin], typist)
            origin = origin[moved]
    return codes, origin


@overload
def add_noise(  # type: ignore[overload-overlap]
    texts: str, level: float, *, kind: str = ..., language: str = ..., seed: int = ...
) -> str: ...
@overload
def add_noise(
    texts: Iterable[str], level: float, *, kind: str = ..., language: str = ..., seed: int = ...
) -> list[str]: ...
def add_noise(
    texts: str | Iterable[str],
    level: float,
    *,
    kind: str = "character",
    language: str = "en",
    seed: int = 0,
) -> str | list[str]:
    """The texts with errors of one of `KINDS`, at a level from 0 to 1. One string gives one.

    >>> add_noise(["a robust vector"], 1.0, kind="shuffle", seed=1)
    ['a rousbt vocter']
    """
    if kind not in KINDS:
        raise RoveError(f"Unknown noise {kind!r}; choose from {', '.join(KINDS)}.")
    if not 0 <= level <= 1:
        raise RoveError(f"A noise level lies between 0 and 1, but got {level}; write 10% as 0.1.")
    noisy = list(as_texts(texts))
    if level > 0:
        noisy = _noisy_texts(noisy, level, kind, language, seed)
    return noisy[0] if isinstance(texts, str) else noisy


def _noisy_texts(texts: list[str], level: float, kind: str, language: str, seed: int) -> list[str]:
    codes, bounds = join([unicode_form("NFC", text) for text in texts])
    levels = np.full(len(codes), level, np.float32)
    levels[bounds[1:] - 1] = 0
    letters = languages.letters(language, map(chr, np.unique(codes)))
    typist = Typist(language, letters, np.random.default_rng(seed))
    codes, origin = corrupt(codes, [(kind, levels)], typist)
    noisy = to_text(codes)
    return [noisy[start : end - 1] for start, end in pairwise(np.searchsorted(origin, bounds))]
