import dataclasses
import re
from pathlib import Path

import pytest
from conftest import ROOT, topical_lines

from rove_jax.config import Config, flatten

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, tiny_run):
    Path("runs").mkdir()
    Path("runs/tr_bisru").symlink_to(tiny_run)
    Path("tickets.txt").write_text("\n".join(topical_lines(30)))
    names = {}
    for snippet in snippets(page):
        exec(snippet, names)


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
