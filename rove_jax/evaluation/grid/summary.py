"""The page's opening: the verdicts in words, and the figures behind them."""

import math
from collections.abc import Mapping, Sequence

from rove_jax.evaluation.grid.experiments import ENCODERS, Scores
from rove_jax.evaluation.grid.tables import Column, as_text, figure, table
from rove_jax.evaluation.grid.verdicts import READING, Finding, Lead, changes_of_order
from rove_jax.evaluation.report import grouped
from rove_jax.evaluation.runner import Result


def answers(found: Sequence[Finding]) -> str:
    lines = {
        title: " ".join(f"{x.measure.title}: {x.verdict}." for x in part)
        for title, part in grouped(found, lambda x: x.claim.title).items()
    }
    lines["Is it the same in three languages?"] = _agreement(found)
    return "\n".join(f"- **{question}** {answer}" for question, answer in lines.items())


def _agreement(found: Sequence[Finding]) -> str:
    compared = [x for x in found if len(x.leads) >= 3 and x.has_seeds]
    agreed = sum(len(x.holds_in) in (0, len(x.leads)) for x in compared)
    if not compared:
        return "Not tested."
    answer = "Yes" if agreed == len(compared) else "In part" if agreed else "No"
    return f"{answer}: they agree on {agreed} of the {len(compared)} answers that all three give."


def leads(found: Sequence[Finding], languages: Sequence[str]) -> str:
    columns = []
    for language in languages:
        cells = {
            f"{x.measure.title}: {x.claim.system} against {x.claim.against}": _lead(
                x.leads[language], x.claim.against
            )
            for x in found
            if language in x.leads
        }
        if cells:
            columns.append(Column(language, cells))
    return table(columns)


def _lead(lead: Lead, against: str) -> str:
    text = figure(lead.mean, "+.4f")
    if math.isfinite(lead.margin):
        text += f" ±{figure(lead.margin, '.4f')}"
    if lead.sign:
        text = f"**{text}**"
    return text if lead.rival.endswith(against) else f"{text} ({as_text(lead.rival)})"


def ranking(scores: Mapping[str, Scores]) -> str:
    """The encoders' order after each budget, and whether the last one changed it."""
    columns, lines = [], []
    for language, by_budget in scores.items():
        for budget, results in by_budget.items():
            if cells := _ranked(results):
                columns.append(Column(f"{language}: {budget:,} words", cells))
        if len(by_budget) > 1:
            apart, swapped = changes_of_order(*list(by_budget.values())[-2:])
            lines.append(
                f"- {language}: pairs that either of the last two budgets tells apart: {apart}. "
                f"Of those, in the other order at the other: {'; '.join(swapped) or 'none'}."
            )
    return "\n".join([table(columns), "", *lines]).strip()


def _ranked(results: Sequence[Result]) -> dict[str, str]:
    means = {name: x.mean() for name, x in READING.by_system(results).items() if name in ENCODERS}
    names = sorted(means, key=lambda name: -means[name])
    return {name: f"{figure(means[name], '.4f')} ({rank})" for rank, name in enumerate(names, 1)}
