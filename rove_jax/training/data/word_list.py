"""The `wordfreq` package's lists of common words, and a corpus made of nothing else."""

from collections.abc import Iterator

import numpy as np

from rove_jax.errors import RoveError, needs_extra

NAME = "wordfreq"
"""What `--corpus` calls the made-up text."""

_LISTED_AS = {"no": "nb", "tl": "fil", "bs": "sh", "hr": "sh"}
_LINES, _MOST_WORDS, _LISTED = 50_000, 12, 100_000
# Shares of running text. The lists lack these, and a sign that is no entry would count as a name.
_SIGNS = {
    **{".": 0.05, ",": 0.04, "?": 0.01, "!": 0.005, '"': 0.005},
    **dict.fromkeys(["...", *"'-:;()/%&$€¿¡،؟।"], 0.0005),
    **dict.fromkeys(map(str, range(21)), 0.0003),
}


def listed_words(language: str, limit: int) -> dict[str, float]:
    """The commonest words and their shares of running text; none if the package lacks the list."""
    with needs_extra("teacher", "The list of common words"):
        import wordfreq

    code = _LISTED_AS.get(language, language)
    if code not in wordfreq.available_languages():
        return {}
    shares = wordfreq.get_frequency_dict(code)
    return {word: shares[word] for word in wordfreq.top_n_list(code, limit)}


def random_lines(language: str) -> Iterator[str]:
    """Words drawn by their frequencies. A teacher's vectors of these show what each counts for."""
    listed = listed_words(language, _LISTED)
    if not listed:
        raise RoveError(f"wordfreq has no list for {language!r}; give a corpus with --corpus.")
    # The lists write a final sigma as σ.
    shares = {word.upper().lower() if "σ" in word else word: x for word, x in listed.items()}
    shares |= _SIGNS
    rng, odds = np.random.default_rng(0), np.array(list(shares.values()))
    sizes = rng.integers(2, _MOST_WORDS + 1, _LINES)
    words = rng.choice(np.array(list(shares), object), sizes.sum(), p=odds / odds.sum())
    return map(" ".join, np.split(words, sizes.cumsum()[:-1]))
