"""Making room in a trained model for new letters and words, in the space that it has."""

import dataclasses

import numpy as np

from rove_jax.config import RUN_TIME, Config, ModelConfig, configure
from rove_jax.errors import RoveError
from rove_jax.forward.lexicon import PLACEHOLDERS
from rove_jax.forward.spelling import SPARE_COLUMNS, spare_columns
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import SavedModel
from rove_jax.text.codes import to_codes
from rove_jax.training.data.entries import Entries, zipf
from rove_jax.training.recipes.meanings import importance

# The corpus's words have to hold their own against commoner ones that look like them. So a new one
# counts as that many times more frequent, and an entry that is that many times commoner in the
# corpus rises to match. Beyond these frequencies, their spelling would count for much less.
_FAVOUR, _MOST_FAVOURED, _MOST_RAISED = 5, 1e-4, 3e-5


def shaped_like(base: SavedModel, config: Config) -> Config:
    """`config` with the network that a run from `base` has."""
    if config.language != base.language:
        raise RoveError(f"init_from={config.init_from} is a model for language={base.language}.")
    if config.model.lexicon and not base.config.lexicon:
        # Its words' vectors become a lexicon. They hold its spelling already.
        model = dataclasses.replace(config.model, dim=base.config.dim, spelling=0.0, letters=0.0)
        return dataclasses.replace(config, model=model)
    usual = configure({"language": config.language}).model
    for name in (field.name for field in dataclasses.fields(ModelConfig)):
        given, fixed = getattr(config.model, name), getattr(base.config, name)
        if name not in RUN_TIME and given not in (getattr(usual, name), fixed):
            raise RoveError(
                f"init_from={config.init_from} has model.{name}={fixed}, which cannot change "
                f"to {given}."
            )
    run_time = {name: getattr(config.model, name) for name in RUN_TIME}
    return dataclasses.replace(config, model=dataclasses.replace(base.config, **run_time))


def with_alphabet(model: SavedModel, alphabet: str) -> SavedModel:
    """`alphabet` extends the model's. Each new letter starts as the spare column that it used."""
    config, old = model.config, len(model.alphabet)
    block = old + SPARE_COLUMNS
    begin, middle, end = spare_columns(to_codes(alphabet[old:]))
    spares = [begin] * config.n_begin + [middle] + [end] * config.n_end
    rows = [
        number * block + np.concatenate([np.arange(old), old + spare, np.arange(old, block)])
        for number, spare in enumerate(spares)
    ]
    layer = model.params["input"]
    params = {**model.params, "input": {**layer, "kernel": layer["kernel"][np.concatenate(rows)]}}
    return dataclasses.replace(model, alphabet=alphabet, params=params)


def joined_lexicon(
    base: SavedModel, entries: Entries, vectors: np.ndarray, rarity: float
) -> tuple[Entries, np.ndarray, np.ndarray]:
    """The base's entries and then the new ones, with unit vectors in its space, and weights.

    `vectors` is (entries, any width). It is turned so that the words in both lie nearest to their
    old vectors.
    """
    old, old_vectors = _own_lexicon(base)
    old_weights = np.linalg.norm(old_vectors, axis=1)
    places = {word: place for place, word in enumerate(old.words)}
    in_base = np.array([places.get(word, -1) for word in entries.words])
    is_shared, added = in_base >= 0, np.flatnonzero(in_base < 0)
    overlap = vectors[is_shared].T @ unit(old_vectors[in_base[is_shared]])
    left, _, right = np.linalg.svd(overlap, full_matrices=False)
    vectors, new = vectors[added] @ (left @ right), entries.at(added)
    scale = np.median(old_weights / importance(old.frequencies, rarity))
    weights = importance(entries.frequencies, rarity)[added] * np.linalg.norm(vectors, axis=1)
    favoured = np.clip(_FAVOUR * new.frequencies, None, np.maximum(new.frequencies, _MOST_FAVOURED))
    frequencies = np.concatenate([old.frequencies, favoured])
    shared, raised = in_base[is_shared], np.minimum(entries.frequencies[is_shared], _MOST_RAISED)
    is_typical = raised > _FAVOUR * frequencies[shared]
    frequencies[shared[is_typical]] = raised[is_typical]
    return (
        Entries(old.words + new.words, frequencies),
        unit(np.concatenate([old_vectors, vectors])),
        np.concatenate([old_weights, scale * weights]),
    )


def _own_lexicon(model: SavedModel) -> tuple[Entries, np.ndarray]:
    """A model's words, and their weighted meanings."""
    if not model.index:
        vectors = Embedder(model).encode(model.words, progress=False)
        return Entries(model.words, zipf(len(model.words))), vectors
    first = len(PLACEHOLDERS)
    weights = np.exp(model.params["log_weights"][first:, None])
    vectors = model.params["meanings"][model.index.row[first:]] * weights
    return Entries(model.words[first:], np.exp(model.index.log_frequency[first:])), vectors
