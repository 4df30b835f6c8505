"""What can be checked without running the examples, which `make test-docs` does."""

import re
from pathlib import Path

import pytest
import yaml

from sparkml_axnn.config import load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text())]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        assert not anchor or anchor in anchors(target), (page.name, path, anchor)


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
)
def test_every_config_is_valid(text):
    settings = {"data": {"target": "bad"}} | yaml.safe_load(text)
    assert set(load_config(settings).given()) == set(settings)
