"""Sparing a series of runs in one process what the run before has prepared."""

from collections.abc import Callable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Reuse:
    """Keeps only the latest thing of each name, so memory does not grow with the runs."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[object, Any]] = {}

    def __call__(self, name: str, inputs: object, make: Callable[[], Made]) -> Made:
        """What `make` gives. `inputs` stands for all that it depends on."""
        if name in self._latest and self._latest[name][0] != inputs:
            del self._latest[name]
        if name not in self._latest:
            self._latest[name] = inputs, make()
        return self._latest[name][1]
