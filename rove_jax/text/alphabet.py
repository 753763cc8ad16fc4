"""The letters that a model knows by name."""

import functools
from collections.abc import Mapping

from rove_jax.text.codes import CharacterTable

# A character this rare is not worth a column in each of BME's blocks.
_MIN_SHARE = 2e-5


def choose_alphabet(counts: Mapping[str, int], limit: int, known: str = "") -> str:
    """`known`, then those of the `limit` commonest characters that it lacks."""
    floor = _MIN_SHARE * sum(counts.values())
    ranked = sorted(counts, key=lambda character: (-counts[character], character))[:limit]
    return known + "".join(c for c in ranked if counts[c] >= floor and c not in known)


@functools.lru_cache(maxsize=16)
def character_ids(alphabet: str) -> CharacterTable:
    """Maps codes to the ids that the network reads: the code, above the place in the alphabet.

    The low byte is 0 for a character outside the alphabet, which BME then hashes by its code.
    """
    return CharacterTable(lambda character: ord(character) << 8 | alphabet.find(character) + 1)
