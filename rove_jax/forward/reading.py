"""The network with a lexicon: likely readings, which context chooses among and then composes."""

import functools

import numpy as np

from rove_jax.config import ModelConfig
from rove_jax.forward.lexicon import GRID, Found, Lexicon, find_readings, unit
from rove_jax.forward.network import InContext, Network, RunEncoder, WordStates
from rove_jax.forward.operations import Array, Operations, Params, Repeats, Term
from rove_jax.forward.spelling import Spelt, mix
from rove_jax.forward.sru import is_cut, joined

EVIDENCE = {
    "distance": (-3.0, -2.0),
    "distance squared": (0.0, 0.0),
    "distance times shortness": (0.0, 0.0),
    "rarity": (-3.2, 0.0),
    "is longer": (0.0, 0.0),
    "is shorter": (0.0, 0.0),
    "is own": (3.0, 0.0),
    "is own times rarity": (0.0, 0.0),
    "is own times shortness": (0.0, 0.0),
    "is placeholder": (-12.0, 0.0),
    "is placeholder times shortness": (0.0, 0.0),
    "is placeholder of a known word": (-8.0, 0.0),
    "is entry": (0.0, 3.0),
}
"""What counts for a reading, with its starting weight in the prior and in the kinship."""

_IMPOSSIBLE = -1e4


def softmax(ops: Operations, logits: Array) -> Array:
    odds = ops.xp.exp(logits - ops.constant(ops.over_readings(ops.xp.maximum, logits)))
    return odds / ops.over_readings(ops.xp.add, odds)


def _kinds(words: WordStates, is_open: Array) -> Array:
    """(steps, rows) kinds once context has chosen, if they were known: open words all differ."""
    if not isinstance(words.encoder_input, Repeats):
        return None
    values, kinds = words.encoder_input
    return np.where(is_open, len(values) + np.arange(kinds.size).reshape(kinds.shape), kinds)


class LexiconNetwork(Network):
    """A vector is the meaning of the word's readings, with a share for its spelling."""

    def __init__(
        self,
        ops: Operations,
        config: ModelConfig,
        letters: int,
        params: Params,
        run: RunEncoder,
        lexicon: Lexicon,
    ) -> None:
        super().__init__(ops, config, letters, params, run)
        self.lexicon, self._lists = lexicon, ops.lists(lexicon.members, lexicon.keys)

    def find_readings(self, spelt: Spelt) -> Found:
        return find_readings(self.ops, self.lexicon, self._lists, self.config, spelt)

    def read_words(self, spelt: Spelt) -> WordStates:
        words = self.weigh(self.find_readings(spelt))
        return words._replace(own=self._spelling(spelt, words))

    def weigh(self, found: Found) -> WordStates:
        """All but `own`, which training leaves as it is."""
        ops, xp = self.ops, self.ops.xp
        evidence, weights = self._evidence(found), self.params["evidence"]
        is_reading = found.cosines >= -1
        priors = xp.where(is_reading, ops.dots(evidence, weights["prior"]), _IMPOSSIBLE)
        is_entry = is_reading & self._is_entry
        kinship = softmax(ops, xp.where(is_entry, priors, _IMPOSSIBLE)) * is_entry
        kinship *= ops.sigmoid(ops.dots(evidence, weights["kinship"]))
        encoder_input = priors[..., :0]
        if self.has_output:
            shares = softmax(ops, priors)
            doubt = 1 - ops.over_readings(xp.add, shares * found.is_own)
            encoder_input = ops.blend(self._cues, found.entries, shares)
            encoder_input += doubt * self.params["doubt"]
        fit = self.fit(found)
        return WordStates(None, encoder_input, found.entries, priors, found.is_own, kinship, fit)

    def fit(self, found: Found) -> Array:
        """(..., 1) roughly the log probability of meaning the best entry and typing this."""
        ops, lexicon = self.ops, self.lexicon
        costs = self.config.reading.distance_cost * (1 - found.cosines)
        scores = lexicon.log_frequency[found.entries] - costs
        gaps = abs(lexicon.lengths[found.entries] - found.lengths[..., None]).astype(np.float32)
        scores -= ops.xp.maximum(gaps - 1, 0)
        return ops.over_readings(ops.xp.maximum, scores[..., :-1])

    def read_texts(self, words: WordStates, passage: Array) -> InContext:
        ops, logits = self.ops, words.priors
        if self.has_output:
            is_open = self._is_open(words) & (passage > 0)
            logits = logits + self._choose(words, passage, is_open)
        shares = softmax(ops, logits)
        # Dropping unlikely readings spares most words all but one lookup.
        shares *= shares > self.config.reading.negligible
        weights = (shares + shares[..., -1:] * words.kinship) * self._weights[words.entries]
        states = logits[..., :0]
        if self.has_output:
            traits = functools.partial(ops.weighted_lookup, self._traits)
            chosen = ops.once_each(_kinds(words, is_open), traits, words.entries, shares)
            # A word alone has nothing to be composed with, and keeps the lexicon's meaning.
            is_alone = is_cut(ops, passage, 1) & is_cut(ops, passage, -1)
            states = ops.cleared(self._run("encoder", chosen, passage), is_alone)
            emphasis = ops.cleared(ops.dense(self.params["emphasis"], states), is_alone)
            weights *= 2 * ops.sigmoid(emphasis)
        return InContext(self.lexicon.row[words.entries], weights, states, logits)

    def meanings(self, read: InContext) -> Array:
        """(..., width): the part of the vectors that training shapes."""
        meanings = self.ops.weighted_lookup(self.params["meanings"], read.rows, read.weights)
        if self.has_output:
            meanings += self.ops.product(read.states, self.params["output"])
        return meanings

    def vectors(self, own: Array, read: InContext, count: Array) -> Array:
        spelling, meanings = self.ops.product(own, self.params["spelling"]), self.meanings(read)
        width = meanings.shape[-1]
        meanings += spelling[..., :width]
        return self.ops.xp.concatenate([meanings, spelling[..., width:]], axis=-1)

    def _is_open(self, words: WordStates) -> Array:
        """bool (...): whether context has a say. It has none for a word that is plainly itself."""
        ops, xp = self.ops, self.ops.xp
        others = xp.where(words.is_own, _IMPOSSIBLE, words.priors)
        lead = ops.over_readings(xp.maximum, words.priors) - ops.over_readings(xp.maximum, others)
        return lead[..., 0] < self.config.reading.settled

    def _choose(self, words: WordStates, passage: Array, is_open: Array) -> Array:
        """(steps, rows, readings) logits, from the states before and after each word.

        The word's own state is left out, since it would only repeat what the priors say.
        """
        ops = self.ops
        states = self._run("chooser", words.encoder_input, passage)
        half = states.shape[-1] // 2
        before = ops.shifted(states[..., :half], 1), joined(ops, passage, 1)
        after = ops.shifted(states[..., half:], -1), joined(ops, passage, -1)
        return ops.only_where(is_open, self._logits, *before, *after, words.entries, words.is_own)

    def _logits(
        self,
        before: Array,
        has_before: Array,
        after: Array,
        has_after: Array,
        entries: Array,
        is_own: Array,
    ) -> Array:
        ops = self.ops
        around = ops.xp.concatenate([before * has_before, after * has_after], axis=-1)
        query = ops.dense(self.params["query"], around)
        trust = ops.dense(self.params["trust"], around)
        return ops.row_dots(self._cues, entries, query) + trust * is_own

    @functools.cached_property
    def _is_entry(self) -> np.ndarray:
        return np.arange(self.config.reading.count + 1) < self.config.reading.count

    def _evidence(self, found: Found) -> Array:
        """(..., readings, len(EVIDENCE)), each part of about unit size."""
        xp, lexicon = self.ops.xp, self.lexicon
        is_entry = xp.broadcast_to(self._is_entry.astype(np.float32), found.cosines.shape)
        is_own, is_placeholder = found.is_own.astype(np.float32), 1 - is_entry
        distance = 10 * (1 - xp.maximum(found.cosines, 0)) * is_entry
        shortness = 4 / xp.maximum(found.lengths, 1).astype(np.float32)[..., None]
        rarity = (-lexicon.log_frequency[found.entries] / 4 - 2) * is_entry
        growth = (lexicon.lengths[found.entries] - found.lengths[..., None]).astype(np.float32)
        parts = [
            distance,
            distance**2 / 4,
            distance * shortness,
            rarity,
            xp.clip(growth, 0, 3) * is_entry,
            xp.clip(-growth, 0, 3) * is_entry,
            is_own,
            is_own * rarity,
            is_own * shortness,
            is_placeholder,
            is_placeholder * shortness,
            is_placeholder * self.ops.over_readings(xp.add, is_own),
            is_entry,
        ]
        return xp.stack(parts, axis=-1)

    def _spelling(self, spelt: Spelt, words: WordStates) -> Array:
        """(..., input_width + BAG_COLUMNS), which the layer `spelling` puts into the vector.

        That is the codes of the word's readings, its own code as far as it is none of them, and
        its bag of letters, which no lost or stray space can change.
        """
        ops, xp, config = self.ops, self.ops.xp, self.config
        shares = ops.constant(softmax(ops, words.priors))
        half, full_length = config.reading.half_spelling, config.reading.full_length
        frequencies = xp.exp(self.lexicon.log_frequency[words.entries])
        weights = shares * self._is_entry * (half / (half + frequencies))
        keys = ops.blend(self.lexicon.keys, words.entries, weights)[..., :-1]
        code = unit(ops, ops.constant(spelt.hidden))
        spelling = keys * (config.spelling / GRID) + code * (shares[..., -1:] * config.unplaced)

        # Signs drawn from the hash, so that 100245 is nearly as far from 100254 as from any number.
        axes = np.arange(code.shape[-1], dtype=np.uint32)
        bits = mix([spelt.hashes[..., None], axes, axes]) >> 31
        identity = (2 * bits.astype(np.float32) - 1) * code.shape[-1] ** -0.5
        number = unit(ops, identity + code / 2) * config.numbers
        spelling = xp.where(spelt.has_digit[..., None], number, spelling)

        # The caps keep a link or a long run of one letter from swamping its text.
        bag = xp.minimum(spelt.bag, config.reading.most_of_a_letter) * config.letters
        own = xp.concatenate([spelling, bag], axis=-1)
        lengths = xp.maximum(spelt.lengths, full_length).astype(np.float32)[..., None]
        return own * (full_length / lengths) ** 0.5

    @functools.cached_property
    def _weights(self) -> Array:
        """(entries,) how much each entry counts in its text."""
        return self.ops.xp.exp(self.params["log_weights"])

    @functools.cached_property
    def _cues(self) -> Array:
        """(entries, width) by which context knows an entry. Rare ones have only their spelling."""
        params, keys, xp = self.params, self.lexicon.keys, self.ops.xp
        places = xp.minimum(xp.arange(len(keys)), len(params["cues"]) - 1)
        spelt = Term(keys, params["spelling_cues"] / GRID)
        return self.ops.table([spelt, Term(params["cues"], None, places)])

    @functools.cached_property
    def _traits(self) -> Array:
        """(entries, width) what the composing encoder sees of an entry."""
        summaries = Term(self.params["meanings"], self.params["summary"], self.lexicon.row)
        return self.ops.table([summaries], onto=self._cues)
