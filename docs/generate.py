"""Rewrites the manual's generated tables from the code: `.venv/bin/python docs/generate.py`."""

import re
from pathlib import Path

from pydantic.fields import FieldInfo

from knowledge_pipeline.document import Table
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.parsing.formats import FORMATS
from knowledge_pipeline.settings import Limits, Settings

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def formats() -> Table:
    rows = ((row.name, " ".join(f"`{suffix}`" for suffix in row.suffixes), f"`{row.page_kind}`") for row in FORMATS)
    return Table(("Format", "Suffixes", "`page_kind`"), tuple(rows))


def stages() -> Table:
    rows = ((f"`{row.name}`", listed(row.parents), row.kind, listed(row.reads), row.function.__doc__) for row in STAGES)
    return Table(("Asset", "Parents", "Run", "Reads", "Holds"), tuple(rows))


def listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def variables(fields: dict[str, FieldInfo]) -> Table:
    rows = (
        (f"`KP_{name.upper()}`", "" if field.default in (None, "") else f"`{field.default}`", field.description or "")
        for name, field in fields.items()
    )
    return Table(("Variable", "Default", "Meaning"), tuple(rows))


TABLES = {
    "formats": formats(),
    "stages": stages(),
    "limits": variables(Limits.model_fields),
    "settings": variables(
        {name: field for name, field in Settings.model_fields.items() if name not in Limits.model_fields}
    ),
}


def regenerated(page: str) -> str:
    return GENERATED.sub(lambda found: f"{found[1]}{TABLES[found[2]].markdown()}\n{found[3]}", page)


if __name__ == "__main__":
    for path in Path(__file__).parent.rglob("*.md"):
        page = path.read_text(encoding="utf-8")
        if regenerated(page) != page:
            path.write_text(regenerated(page), encoding="utf-8")
