"""The page that sets the grid's results beside the papers'."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rove_jax.evaluation.grid.experiments import (
    EXPERIMENTS,
    OTHER_NOISE,
    SEEN,
    TABLE_LEVELS,
    UNSEEN,
    experiments_for,
)
from rove_jax.evaluation.plot import write_plot
from rove_jax.evaluation.report import grouped
from rove_jax.evaluation.runner import Result
from rove_jax.io.atomic import replacing
from rove_jax.training.engine.devices import describe_devices

# Tables 1 and 2 of Malykh, Logacheva and Khakhulin (2018), at 0, 10 and 20% noise.
_PUBLISHED_ROWS = (
    "word2vec",
    "fastText",
    "fastText + spell-checker",
    "stacked LSTM",
    "SRU",
    "biSRU",
)
_PUBLISHED = {
    (
        "paraphrase",
        "en",
    ): ".715/.573/.564 .720/.594/.587 .720/.598/.585 .672/.637/.606 .707/.681/.641 .715/.687/.644",
    (
        "paraphrase",
        "ru",
    ): ".800/.546/.535 .813/.645/.574 .813/.693/.453 .723/.703/.674 .823/.716/.601 .841/.741/.641",
    (
        "paraphrase",
        "tr",
    ): ".647/.586/.534 .632/.595/.514 - .601/.584/.536 .647/.602/.568 .718/.641/.587",
    (
        "sentiment",
        "en",
    ): ".649/.611/.554 .662/.615/.524 .645/.573/.521 .621/.593/.586 .627/.590/.568 .656/.621/.598",
    (
        "sentiment",
        "ru",
    ): ".649/.576/.524 .703/.625/.524 .703/.699/.541 .690/.632/.584 .712/.680/.598 .721/.699/.621",
    (
        "entailment",
        "en",
    ): ".624/.593/.574 .642/.563/.517 .642/.498/.481 .617/.590/.516 .627/.590/.568 .651/.621/.598",
}
PICTURES = ("peers", "ablations", "noise_kinds")
_ABLATIONS = ("biSRU", "biSRU, BME only", "biSRU, M only", "no context")
_PAPERS = ("biSRU", "papers' loss, 2018 biSRU", "papers' loss, 2016 LSTM", "untrained", "raw BME")


class _Column(NamedTuple):
    title: str
    cells: dict[str, str]  # by system


def _columns(
    results: Mapping[str, list[Result]], tasks: Sequence[str], by_words: bool = False
) -> list[_Column]:
    columns = []
    for task in tasks:
        for language, scores in results.items():
            chosen = (
                r
                for r in scores
                if r.task == task
                and r.noise in ("character", "real")
                and r.level in TABLE_LEVELS
                and (r.data in (SEEN, UNSEEN)) == by_words
                and r.metric != "logistic AUC"
                and (r.metric != "MSE" or by_words)
            )
            for (name, metric), part in grouped(chosen, lambda r: (r.data, r.metric)).items():
                cells = {
                    system: "/".join(f"{r.mean:.3f}".replace("0.", ".") for r in row)
                    for system, row in grouped(part, lambda r: r.system).items()
                }
                if (task, language) in _PUBLISHED and not by_words:
                    published = zip(
                        _PUBLISHED_ROWS, _PUBLISHED[task, language].split(), strict=True
                    )
                    cells |= {f"published: {system}": cell for system, cell in published}
                size = f" ({part[0].rows:,} pairs)" if by_words else ""
                columns.append(_Column(f"{language}: {name}{size}, {metric}", cells))
    return columns


def _table(columns: list[_Column]) -> str:
    if not columns:
        return "Not run."
    systems = dict.fromkeys(system for column in columns for system in column.cells)
    rows = [["", *(column.title for column in columns)], ["---"] * (len(columns) + 1)]
    for system in sorted(systems, key=lambda name: name.startswith("published")):
        label = "".join(c if c.isalnum() or c in " ,:+'-()./" else f"&#{ord(c)};" for c in system)
        rows.append([label, *(column.cells.get(system, "-") for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _coverage(results: Mapping[str, list[Result]]) -> str:
    """A line for each language, with the networks that were trained and those that were not."""
    lines = []
    for language, scores in results.items():
        systems = {result.system for result in scores}
        titles = {name: EXPERIMENTS[name].title for name in experiments_for(language)}
        done = [name for name, title in titles.items() if title in systems]
        line = f"- {language}: trained {', '.join(f'`{name}`' for name in done) or 'nothing'}."
        if missing := [f"`{name}`" for name in titles if name not in done]:
            line += f" Not run: {', '.join(missing)}."
        lines.append(line)
    return "\n".join(lines)


def _pictured(english: list[Result]) -> dict[str, list[Result]]:
    """The results that each of `PICTURES` shows."""
    curves = [r for r in english if r.task == "paraphrase"]
    usual = [r for r in curves if r.noise == "character"]
    usual += [r for r in english if r.task == "similarity" and r.data not in (SEEN, UNSEEN)]
    peers = {r.system for r in curves} - {experiment.title for experiment in EXPERIMENTS.values()}
    return {
        "peers": [r for r in usual if r.system in {*_PAPERS, *peers}],
        "ablations": [r for r in usual if r.system in _ABLATIONS],
        "noise_kinds": [r for r in curves if r.noise in OTHER_NOISE],
    }


def picture_path(page: Path, name: str) -> Path:
    return page.parent / "images" / f"{name}.png"


def write_page(
    path: Path, results: Mapping[str, list[Result]], command: str, words: int
) -> Iterator[Path]:
    """Writes the pictures and then the page, giving each file's path once it is written."""
    fields = {
        "words": f"{words:,}",
        "command": command,
        "hardware": describe_devices().partition("\n")[0].replace("Back end ", ""),
        "coverage": _coverage(results),
        "table_1": _table(_columns(results, ["paraphrase"])),
        "table_2": _table(_columns(results, ["sentiment", "entailment"])),
        "meaning": _table(_columns(results, ["similarity", "word-similarity"])),
        "typos": _table(_columns(results, ["typos"])),
        "context": _table(_columns(results, ["readings"])),
        "unseen": _table(_columns(results, ["similarity", "paraphrase"], by_words=True)),
    } | dict.fromkeys(PICTURES, "Not run.")
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, shown in _pictured(results.get("en", [])).items():
        if shown:
            picture = picture_path(path, name)
            picture.parent.mkdir(exist_ok=True)
            write_plot(picture, shown, columns=2)
            fields[name] = f"![Score against noise]({picture.parent.name}/{picture.name})"
            yield picture
    with replacing(path) as file:
        file.write((Path(__file__).parent / "page.md").read_text("utf-8").format(**fields).encode())
    yield path
