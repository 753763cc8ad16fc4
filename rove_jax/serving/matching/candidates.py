"""Texts made ready to be searched."""

import dataclasses
from typing import NamedTuple

import numpy as np

from rove_jax.errors import RoveError
from rove_jax.io.paths import PathName
from rove_jax.serving.matching.profiles import Frequencies, Profile
from rove_jax.serving.matching.shortlists import Index


class Copies(NamedTuple):
    """Where each distinct text stands among the texts as given."""

    positions: np.ndarray  # (texts,), by distinct text and then in order
    bounds: np.ndarray  # (distinct texts + 1,) in `positions`


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Candidates:
    """Built once by `Embedder.candidates`, and searched by the model with this `fingerprint`."""

    texts: list[str]
    fingerprint: str
    copies: Copies
    # These know each distinct text once.
    frequencies: Frequencies
    profile: Profile
    index: Index

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Candidates({len(self):,} texts, fingerprint={self.fingerprint!r})"

    def save(self, path: PathName) -> None:
        """Writes one file, which holds the texts too. `Embedder.load_candidates` reads it."""
        from rove_jax.serving.matching.candidates_file import write_candidates

        write_candidates(self, path)


def check_fingerprint(of_candidates: str, of_model: str) -> None:
    if of_candidates != of_model:
        raise RoveError(
            "These candidates were encoded by another model. Make them again with this "
            "model's candidates(texts)."
        )
