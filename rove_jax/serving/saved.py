"""A model as plain data: all that its vectors depend on."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rove_jax.config import RUN_TIME, ModelConfig, flatten
from rove_jax.forward.lexicon import PLACEHOLDERS, Lexicon, search_keys, unit
from rove_jax.forward.operations import NUMPY, Params
from rove_jax.forward.spelling import Spelt, spell
from rove_jax.io.overlap import map_in_threads
from rove_jax.serving.packing import spellings_of
from rove_jax.text.rules import TextRules

_WORDS_AT_ONCE = 4096


class Index(NamedTuple):
    """The stored parts of `forward.lexicon.Lexicon`, which documents them."""

    log_frequency: np.ndarray
    row: np.ndarray
    centroids: np.ndarray
    members: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class SavedModel:
    rules: TextRules
    config: ModelConfig
    alphabet: str
    params: Params  # float32 NumPy arrays
    words: list[str]  # the lexicon's entries or, without one, the words offered as neighbours
    index: Index | None
    training: dict[str, Any]  # how the model was made; informative only
    # How to show the entries that lost a ß or a final sigma to the tokeniser
    written: dict[str, str] = dataclasses.field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedModel, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    @property
    def language(self) -> str:
        return self.rules.language

    @functools.cached_property
    def lexicon(self) -> Lexicon | None:
        if self.index is None:
            return None
        logs = self.index.log_frequency

        def read(start: int) -> tuple[np.ndarray, ...]:
            part = slice(start, start + _WORDS_AT_ONCE)
            spelt = spell_words(self.params, self.config, self.alphabet, self.words[part])
            keys = search_keys(NUMPY, unit(NUMPY, spelt.hidden), logs[part], self.config)
            return keys, spelt.lengths, spelt.hashes

        # In parts, since touching fresh memory is much of the time that loading takes.
        parts = map_in_threads(read, range(0, len(self.words), _WORDS_AT_ONCE))
        keys, lengths, hashes = map(np.concatenate, zip(*parts, strict=True))
        keys[: len(PLACEHOLDERS)] = 0
        by_hash = hashes.argsort(kind="stable").astype(np.int32)
        return Lexicon(*self.index, keys, lengths, hashes[by_hash], by_hash)

    def description(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.config)
        return {
            "language": self.language,
            "text_rules": self.rules.to_json(),
            "alphabet": self.alphabet,
            "model": {name: value for name, value in settings.items() if name not in RUN_TIME},
        }

    def arrays(self) -> dict[str, np.ndarray]:
        """By dotted name."""
        index = self.index._asdict() if self.index else {}
        return dict(sorted(flatten({"params": self.params, "index": index})))

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps(self.description(), sort_keys=True).encode())
        digest.update("\n".join(self.words if self.index else []).encode())
        for name, array in self.arrays().items():
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} gives {"a": {"b": 1}}."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *parents, leaf = name.split(".")
        functools.reduce(lambda node, key: node.setdefault(key, {}), parents, tree)[leaf] = value
    return tree


def spell_words(params: Params, config: ModelConfig, alphabet: str, words: Sequence[str]) -> Spelt:
    return spell(NUMPY, params, config, len(alphabet), spellings_of(words, alphabet, config))
