"""The manual agrees with the code. `make docs` checks the links between its pages."""

import re
from pathlib import Path

import pytest
import typer

from docs.generate import regenerated
from knowledge_pipeline.cli import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if "<!-- generated" in text_of(page)], ids=lambda p: p.name)
def test_the_generated_reference_is_up_to_date(page):
    assert regenerated(text_of(page)) == text_of(page), "run docs/generate.py"


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md", "data/README.md", "examples/dg-project/README.md"])
def test_links_from_outside_the_manual_lead_to_a_file_and_its_heading(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", text_of(ROOT / name)):
        target = (ROOT / name).parent / path
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    others = [page.relative_to(index.parent) for page in PAGES[1:] if page != index]
    assert [page for page in others if f"]({page})" not in text_of(index)] == []


def test_every_command_that_a_page_shows_exists_and_has_those_options():
    root = typer.main.get_command(build_app())
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for line in re.findall(r"(?:^|`|^\$ )kp ([a-z][^`\n|&>#]*)", text_of(page), re.MULTILINE):
            command, words = root, line.split()
            while words and hasattr(command, "commands"):
                assert words[0] in command.commands, (page.name, line)
                command = command.commands[words.pop(0)]
            known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, (page.name, line)


def test_the_modules_that_the_architecture_names_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", text_of(ROOT / "docs" / "architecture.md"))
    missing = [
        path for path in paths if not any((base / path).exists() for base in (ROOT, ROOT / "knowledge_pipeline"))
    ]
    assert missing == ["parsing/text/org.py"]  # the reader's own, in the example
