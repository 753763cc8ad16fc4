"""Gives the package the two lists in requirements.txt, so that each is stated once."""

from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


def _requirements(text: str) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line]


class Requirements(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        serving, training = Path(self.root, "requirements.txt").read_text().split("\n\n")
        metadata["dependencies"] = _requirements(serving)
        metadata["optional-dependencies"] = {
            "train": _requirements(training),
            **self.config["extras"],
        }
