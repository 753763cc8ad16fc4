"""Checking the texts that callers pass, and taking them a bounded amount at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rove_jax.errors import RoveError

MAX_TEXT_CHARACTERS = 10_000_000
_ARROW_SLICE = 4096  # texts


def as_texts(texts: str | Iterable[str], limit: float = MAX_TEXT_CHARACTERS) -> Iterator[str]:
    """Yields each text, where one string is one text. Anything else raises with its position."""
    if _is_table(texts):
        raise TypeError(f"Expected one column of texts, but got a whole {type(texts).__name__}.")
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        texts = [texts]
    elif hasattr(type(texts), "to_pylist"):
        texts = _arrow_values(texts)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"The text at position {position} is {type(text).__name__}, not str: {text!r:.40}"
            )
        if len(text) > limit:
            raise RoveError(
                f"The text at position {position} has {len(text):,} characters; the limit is "
                f"{limit:,}. Split it into paragraphs."
            )
        yield text


def _is_table(texts: object) -> bool:
    """Iterating over one of these gives its keys or its columns, which could pass for texts."""
    has_columns = hasattr(type(texts), "columns") or hasattr(type(texts), "column_names")
    return has_columns or isinstance(texts, Mapping) or getattr(texts, "ndim", 1) > 1


def _arrow_values(column: Any) -> Iterator[Any]:
    """Iterating over an Arrow array would give Arrow's own scalars, and slowly."""
    for start in range(0, len(column), _ARROW_SLICE):
        yield from column[start : start + _ARROW_SLICE].to_pylist()


def chunks(texts: Iterable[str], characters: int) -> Iterator[list[str]]:
    """Consecutive lists of about that many characters, with an allowance for each text's vector."""
    chunk: list[str] = []
    size = 0
    for text in texts:
        chunk.append(text)
        size += len(text) + 32
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
