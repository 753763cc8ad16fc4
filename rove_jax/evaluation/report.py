"""Results as a readable table and as JSON."""

import dataclasses
import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rove_jax.evaluation.runner import Result
from rove_jax.io.atomic import replacing
from rove_jax.text.noise import KINDS

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def describe_noise(kind: str) -> str:
    return KINDS[kind][1] if kind in KINDS else "the set's own misspellings"


def format_table(results: Sequence[Result]) -> str:
    """A block for each data set and kind of noise, with a line for each metric and system."""
    blocks = []
    for (task, data, noise), block in grouped(results, lambda r: (r.task, r.data, r.noise)).items():
        note, seeds = block[0].note, max(len(result.scores) for result in block)
        lines = [
            f"{task}: {data}, {block[0].rows:,} rows" + (f" ({note})" if note else ""),
            f"noise: {describe_noise(noise)}"
            + (f"; mean ± s.d. of {seeds} seeds" if seeds > 1 else ""),
        ]
        table = []
        for metric, part in grouped(block, lambda r: r.metric).items():
            systems = grouped(part, lambda r: r.system)
            levels = [f"{result.level * 100:g}%" for result in systems[part[0].system]]
            table.append([metric, *(["score"] if noise == "real" else levels)])
            table += [[f"  {name}", *map(_cell, row)] for name, row in systems.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _cell(result: Result) -> str:
    return f"{result.mean:.3f}" + (f" ±{result.spread:.3f}" if len(result.scores) > 1 else "")


def write_json(path: str | Path, results: Sequence[Result], **about: Any) -> None:
    rows = [{**dataclasses.asdict(r), "mean": r.mean, "spread": r.spread} for r in results]
    noise = {result.noise: describe_noise(result.noise) for result in results}
    with replacing(path) as file:
        file.write(
            json.dumps({**about, "noise": noise, "results": rows}, indent=1).encode() + b"\n"
        )


def read_json(path: Path) -> list[Result]:
    names = [field.name for field in dataclasses.fields(Result)]
    return [
        Result(*(row[name] for name in names)) for row in json.loads(path.read_text())["results"]
    ]
