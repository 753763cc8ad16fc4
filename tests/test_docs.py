import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, topical_lines

from rove_jax.config import Config, flatten

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_labelled(path, label, rows, words):
    """The class lies in one common word, which counts for little in a frozen vector."""
    labels, texts = np.arange(rows) % 3, np.random.default_rng(0).choice(words, (rows, 6))
    texts[:, 2] = np.array(["with", "from", "for"])[labels]
    pd.DataFrame({"text": list(map(" ".join, texts)), label: labels}).to_csv(path)


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, tiny_run, english):
    Path("runs").mkdir()
    Path("runs/tr_bisru").symlink_to(tiny_run)
    Path("tickets.txt").write_text("\n".join(topical_lines(30)))
    write_labelled("tickets.csv", "label", 900, english.words[1000:3000])
    for name in ("train.csv", "test.csv"):
        write_labelled(name, "category", 30, ["some", "words"])
    names = {}
    for snippet in snippets(page):
        exec(snippet, names)
    if page.name == "python.md":  # The Flax example's accuracies on its held-out rows
        assert names["tuned"] > names["frozen"] + 0.03


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_setting_is_documented_with_its_default():
    table = (ROOT / "docs/configuration.md").read_text().partition("## Settings")[2]
    rows = dict(re.findall(r"^\| `(\S+)` \| (.*?) \|", table, re.MULTILINE))
    defaults = dict(flatten(dataclasses.asdict(Config())))
    assert rows == {
        name: f"`{value}`" if value not in ("", ()) else "none" for name, value in defaults.items()
    }
