import re
from pathlib import Path

import pytest

from docs.generate import regenerated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_are_up_to_date_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert regenerated(text) == text, "run docs/generate.py"
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
    assert [link for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose) if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []
