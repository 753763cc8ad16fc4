"""Warning, once, that a model is given text in another language."""

import itertools
import re
import sys
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

from rove_jax.serving.saved import SavedModel


class _Signs(NamedTuple):
    """A shipped language's commonest words. Its file is too slow to read for a first text."""

    name: str
    telling: str
    in_names: str = ""  # These prove nothing by themselves: Los Angeles, Bank of the West.


_LANGUAGES = {
    "en": _Signs(
        "English",
        "is are was were be been has have had does did not that this these it he she they we you "
        "his her their your my with from but or if what which who when where how why there would "
        "will can could should about very just it's don't i'm please",
        "the of and a an in on at to for by i",
    ),
    "ru": _Signs(
        "Russian",
        "и в не на что я с он как это по но они мы вы ты она из у за от так все был была было "
        "для то же бы меня мне его ее есть уже или когда очень где мой если только",
    ),
    "tr": _Signs(
        "Turkish",
        "bir ve bu için çok ile ne daha ama gibi kadar var yok değil olarak olan sonra önce her "
        "şey hiç beni bana benim seni sana senin onu ona onun biz bunu mı mi mu mü musun misin "
        "nasıl neden nerede zaman iyi güzel büyük yeni şimdi bugün oldu olduğunu lütfen veya ise "
        "kendi bütün tüm böyle burada istiyorum",
        "ben sen o da de en ki",
    ),
    "de": _Signs(
        "German",
        "ist sind war wird werden wurde hat habe haben nicht ich sie er es wir ihr mich mir sich "
        "ein eine einen einem einer mein meine sein seine kein keine mit auf für über nach bei aus "
        "auch noch nur sehr wie was wo wenn dass aber oder kann muss bitte heute schon diese",
        "der die das den dem des und von zu zum zur im am in an du",
    ),
    "es": _Signs(
        "Spanish",
        "que qué es está están estoy son fue ha he han hay no se me te lo su sus mi tu yo él ella "
        "un una por para con sin como cómo más muy pero cuando donde dónde este esta esto eso todo "
        "tiene tengo puede puedo quiero hacer ser ya porque también hoy aquí",
        "el la los las de del al y en a",
    ),
    "fr": _Signs(
        "French",
        "est sont suis était été être ai avez ont pas ne je tu il elle nous vous ils ce cette ces "
        "ça que qui un une dans pour avec mais ou où plus très tout mon ma mes son sa ses votre se "
        "fait faire comme comment pourquoi c'est j'ai n'est qu'il n'ai d'un d'une",
        "le la les de du des au aux et en à sur par l d",
    ),
    "pt": _Signs(
        "Portuguese",
        "que é está estão estou foi tem tenho há não se me eu ele ela eles você nós um uma por "
        "para com sem como mais muito mas quando onde este esta isso esse essa meu minha seu "
        "sua pode quero fazer ser já porque também hoje aqui ainda pelo pela",
        "o a os as de do da dos das e em no na ao são",
    ),
}
_SAMPLE = 200  # words
_OWN_WORDS, _OWN_COMMONEST = 400, 100  # A model lists its words commonest first.
_FEWEST_TELLING, _FEWEST_SIGNS, _LEAST_SHARE, _LEAD = 2, 3, 0.1, 2
_ACCENTED_LATIN = range(0xC0, 0x180)
_PACKAGE = Path(__file__).parents[1]


class LanguageCheck:
    def __init__(self, model: SavedModel) -> None:
        self._language, self._alphabet = model.language, model.alphabet
        # A lone è is no sign of another script.
        accented = _ACCENTED_LATIN if "e" in model.alphabet else ()
        self._without_alphabet = dict.fromkeys([*map(ord, model.alphabet), *accented])
        self._commonest = frozenset(filter(str.isalpha, model.words[:_OWN_COMMONEST]))
        own = {*model.words[:_OWN_WORDS], *_words(_LANGUAGES.get(model.language))}
        others = {code: signs for code, signs in _LANGUAGES.items() if code != model.language}
        self._shared = {code: _words(signs) & own for code, signs in others.items()}
        self._signs = {code: _words(signs) - own for code, signs in others.items()}
        self._telling = {word for signs in others.values() for word in signs.telling.split()} - own
        self._has_warned = False

    def __call__(self, words: list[str]) -> None:
        if self._has_warned:
            return
        sample = words[:: len(words) // _SAMPLE + 1]
        likely = None if self._telling.isdisjoint(sample) else self._likely_language(sample)
        letters = "".join(sample).lstrip(self._alphabet) and "".join([w[:20] for w in sample])
        if letters and self._is_outside_alphabet(letters):
            is_cyrillic = self._language != "ru" and re.search("[а-я]{3}", letters)
            likely = likely or ("ru" if is_cyrillic else None)
            self._warn(
                f"This text is mostly outside the alphabet of the {self._language!r} model, so its "
                "vectors reflect spelling only. "
                + (_advice(likely) if likely else "Load or train a model for its language.")
            )
        elif likely:
            self._warn(
                f"This text looks like {_LANGUAGES[likely].name}, which the {self._language!r} "
                f"model will misread. {_advice(likely)}"
            )

    def _is_outside_alphabet(self, letters: str) -> bool:
        foreign = sum(map(str.isalpha, letters.translate(self._without_alphabet)))
        return foreign > 0 and 2 * foreign > sum(map(str.isalpha, letters))

    def _likely_language(self, sample: list[str]) -> str | None:
        """Another language, if several of its common words far outnumber the model's own."""
        found = {code: [w for w in sample if w in signs] for code, signs in self._signs.items()}
        code = max(found, key=lambda code: len(found[code]))
        own = sum(word in self._commonest and word not in self._shared[code] for word in sample)
        is_clear = (
            len(self._telling.intersection(found[code])) >= _FEWEST_TELLING
            and len(set(found[code])) >= _FEWEST_SIGNS
            and len(found[code]) > max(_LEAD * own, _LEAST_SHARE * len(sample))
        )
        return code if is_clear else None

    def _warn(self, message: str) -> None:
        self._has_warned = True
        files = (
            Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe())
        )
        ours = itertools.takewhile(lambda file: file.is_relative_to(_PACKAGE), files)
        warnings.warn(message, stacklevel=1 + len(list(ours)))


def _words(signs: _Signs | None) -> set[str]:
    return {*signs.telling.split(), *signs.in_names.split()} if signs else set()


def _advice(code: str) -> str:
    return f'For {_LANGUAGES[code].name}, use rove_jax.load("{code}") or --model {code}.'
