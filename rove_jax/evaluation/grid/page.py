"""The page that sets the grid's results beside the papers'."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rove_jax.evaluation.grid import summary, verdicts
from rove_jax.evaluation.grid.experiments import (
    EXPERIMENTS,
    OTHER_NOISE,
    PAPERS_SHARE,
    SEEN,
    TABLE_LEVELS,
    UNSEEN,
    Scores,
    experiments_for,
)
from rove_jax.evaluation.grid.tables import Column, figure, table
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


def _cell(row: Sequence[Result]) -> str:
    """A mean for each level of noise, and the largest of their spreads."""
    spread = f" ±{figure(max(r.spread for r in row))}" if len(row[0].scores) > 1 else ""
    return "/".join(figure(r.mean) for r in row) + spread


def _columns(
    results: Mapping[str, list[Result]], tasks: Sequence[str], by_words: bool = False
) -> list[Column]:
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
                    system: _cell(row) for system, row in grouped(part, lambda r: r.system).items()
                }
                if (task, language) in _PUBLISHED and not by_words:
                    published = zip(
                        _PUBLISHED_ROWS, _PUBLISHED[task, language].split(), strict=True
                    )
                    cells |= {f"published: {system}": cell for system, cell in published}
                size = f" ({part[0].rows:,} pairs)" if by_words else ""
                columns.append(Column(f"{language}: {name}{size}, {metric}", cells))
    return columns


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
    return {
        "peers": [r for r in usual if r.system in _PAPERS or verdicts.is_peer(r.system)],
        "ablations": [r for r in usual if r.system in _ABLATIONS],
        "noise_kinds": [r for r in curves if r.noise in OTHER_NOISE],
    }


def picture_path(page: Path, name: str) -> Path:
    return page.parent / "images" / f"{name}.png"


def write_page(
    path: Path, scores: Mapping[str, Scores], command: str, words: int
) -> Iterator[Path]:
    """Writes the pictures and then the page, giving each file's path once it is written."""
    results = {language: by_budget[words] for language, by_budget in scores.items()}
    found = list(verdicts.findings(results))
    fields = {
        "verdicts": summary.answers(found),
        "leads": summary.leads(found, list(results)),
        "confidence": f"{verdicts.CONFIDENCE:.0%}",
        "ranking": summary.ranking(scores),
        "words": f"{words:,}",
        "papers_words": f"{math.ceil(words / PAPERS_SHARE):,}",
        "command": command,
        "hardware": describe_devices().partition("\n")[0].replace("Back end ", ""),
        "coverage": _coverage(results),
        "table_1": table(_columns(results, ["paraphrase"])),
        "table_2": table(_columns(results, ["sentiment", "entailment"])),
        "meaning": table(_columns(results, ["similarity", "word-similarity"])),
        "typos": table(_columns(results, ["typos"])),
        "context": table(_columns(results, ["readings"])),
        "unseen": table(_columns(results, ["similarity", "paraphrase"], by_words=True)),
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
