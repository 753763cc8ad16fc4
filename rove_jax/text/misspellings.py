"""How people misspell a word that they know by its sound: rules for each language.

`a>b` writes b for a, and `a=b` goes both ways. `_` is the edge of a word. Listing a rule twice
makes it twice as likely.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes

_LONGEST_PATTERN = 4  # At 16 bits a character, a pattern is one 64-bit number.
_PLAIN_VOWELS = "a=e a=e e=i e=i a=o e=o a=i o=u a=u e=u"


def _each(letters: str, rules: str) -> str:
    return " ".join(rules.replace("*", letter) for letter in letters)


_RULES = {
    "en": [
        _PLAIN_VOWELS,
        _each("cdfglmnprst", "*>** **>* **>* **>* **>* **>* **>*"),
        _each("dklmnprst", "*_>*e *e_>*"),
        _each("aeiou", "*>"),
        "l>ll l_>ll l_>ll s>ss f>ff e> e> i> u> r> h> h> n> c>",
        "ie=ei ie=ei ie=ei ea=ee ea=e ea=e ee=e oo=o oo=u ou=o ou=o ou=u ou=ow au=ou au=o au=a",
        "ai=a ai=ei ai=e ay=ey ia=ai oa=o ue=eu ew=u i=y i=y y_=ie y_=ey ies>ys ies>ys ied>yed",
        "ves>fs able=ible ly_>ely ely>ly lly>ly lly>ly le_=el le_=al re_=er ing>eing ed_>t ed_>d",
        "c=s c=s c=k ck=k ck=c ch=sh ch>k ch>c tch>ch sc>s sc>c s=z ph=f ph>f ph>f qu>cu q>c x>s",
        "xc>x x>xc ti=ci ti=si ti>shi ci>shi ssi>ti g=j dg>g gh> gh> ht>th th>t t>th t=d b=p v=f",
        "_wh=_w _wr>_r _kn>_n m=n mb_>m mn_>m l=r '> '> '> '> '> '> '> '>",
        "ing_>in ing_>in ing_>in _th>d _th>d er_>a s_>z you>u you>u you>u ight>ite ough>o",
    ],
    "ru": [
        "а=о а=о а=о е=и е=и е=и е=я и=я е=а е=э и=ы и=й е=о у=ю а=я",
        _each("клмнпрсф", "*>** **>* **>* **>* **>* **>*"),
        "з=с з=с д=т б=п в=ф г=к ж=ш ш=щ ъ=ь ъ> ь> ь> ь> й> ц=тс ц>тц дц>ц тч>ч ж_>жь ч_>чь ш_>шь",
        "тся=ться тся=ться тся=ться тся>ца тся>цца ться>ца ться>цца ого_>ово его_>ево его_>ева",
        "чт>шт чн>шн сч>щ зч>щ стн=сн здн>зн вств>ств рдц>рц лнц>нц чн>чьн чк>чьк нщ>ньщ пре=при",
        _each("аеиоя", "*>"),
    ],
    "tr": [
        "a=e ı=i u=ü o=ö ı=u i=ü e=i a=ı d=t b=p c=ç g=k s=z n=m v>w v>f k>q ş>sh ks>x",
        _each("klmnrst", "**>* **>* **>* *>**"),
        _each("aeıiuü", "*>"),
        "ğ> ğ> ğ> ğ>g ğ>y h> h> y> '> '> '> '> r_> r_> t_> yor>yo yor>yo yor>yo yoru>yo",
        "acak>cak ecek>cek acak>ıcak ecek>icek acağ>ca eceğ>ce ağı>aa eği>ii ğım>m ğim>m nl=ln",
    ],
}
_ANY_LANGUAGE = [_PLAIN_VOWELS, _each("cflmnprst", "*>** **>* **>* **>*"), "'> '> '> '>"]


class Edits(NamedTuple):
    """Each replaces the `lengths` characters from one of `starts` with some of `added`."""

    starts: np.ndarray
    lengths: np.ndarray
    added: np.ndarray  # (characters,) the replacements end to end
    added_lengths: np.ndarray


def _parsed(rules: list[str]) -> Iterator[tuple[str, str]]:
    for rule in " ".join(rules).split():
        first, way, second = re.split("([>=])", rule)
        yield first, second
        if way == "=":
            yield "_" * first.startswith("_") + second.strip("_") + "_" * first.endswith("_"), first


def _key(pattern: str) -> int:
    return sum(ord(c) << 16 * place for place, c in enumerate(pattern.replace("_", " ")))


class Misspellings:
    def __init__(self, language: str) -> None:
        rules = sorted(_parsed(_RULES.get(language, _ANY_LANGUAGE)), key=lambda r: _key(r[0]))
        patterns, replacements = [old for old, _ in rules], [new.strip("_") for _, new in rules]
        self._keys = np.array([_key(pattern) for pattern in patterns], np.uint64)
        self._skips = np.array([pattern.startswith("_") for pattern in patterns], int)
        self._lengths = lengths_of([pattern.strip("_") for pattern in patterns])
        self._added, self._added_lengths = to_codes("".join(replacements)), lengths_of(replacements)

    def draw(
        self, codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> Edits:
        """One edit for each of these words that a rule fits, drawn evenly from all that fit it.

        In `codes`, everything between words is a space.
        """
        at, word = ranges(starts - 1, lengths + 1), np.repeat(np.arange(len(starts)), lengths + 1)
        places = np.arange(_LONGEST_PATTERN)
        window = np.minimum(codes.take(at[:, None] + places, mode="wrap"), 0xFFFF)
        # The keys of the patterns of one to four characters that start at each place.
        keys = np.cumsum((window << 16 * places).astype(np.uint64), axis=1).ravel()
        first, last = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        rules, sites = ranges(first, last - first), np.repeat(np.arange(len(keys)), last - first)
        sites //= _LONGEST_PATTERN
        # A word never vanishes, so that every noisy word has a clean one and the reverse.
        fits = self._lengths[rules] - self._added_lengths[rules] < lengths[word[sites]]
        rules, sites = rules[fits], sites[fits]
        counts = np.bincount(word[sites])
        counts = counts[counts > 0]
        chosen = bounds_of(counts)[:-1] + rng.integers(counts)
        rule = rules[chosen]
        added = ranges(bounds_of(self._added_lengths)[rule], self._added_lengths[rule])
        return Edits(
            at[sites[chosen]] + self._skips[rule],
            self._lengths[rule],
            self._added[added],
            self._added_lengths[rule],
        )


misspellings = functools.cache(Misspellings)
