"""Stands in for the directives and roles that Sphinx and its extensions add to reStructuredText."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from docutils import nodes, utils
from docutils.parsers.rst import Directive, directives, languages, roles

OPTION = re.compile(r":([\w-]+):(?:\s+(.*)|$)")
TARGET = re.compile(r"(?s)(?<=\S)\s*<[^<>]*>$|^[~!]")
CODE = ("code", "code-block", "sourcecode", "math", "doctest", "testcode", "testoutput", "mermaid", "graphviz")
# These only control the build or name other files, and show no text.
SILENT = ("toctree", "index", "highlight", "currentmodule", "module", "tabularcolumns", "include", "literalinclude")
LABELS = {"versionadded": "Added in version", "versionchanged": "Changed in version", "seealso": "See also"}
LABELS |= {"deprecated": "Deprecated since version", "todo": "To do"}
LAYOUT = ("only", "ifconfig", "grid", "grid-item", "hlist", "tab-set", "tabs")  # their argument is no text


class _AnyDirective(Directive):
    """Handles any unknown directive. It declares no arguments or options, so all its lines arrive as content."""

    has_content = True

    def run(self) -> list[Any]:
        name, lines = self.name.lower(), self.content
        argument = self.block_text.partition("\n")[0].partition("::")[2].strip()
        options = list(takewhile(bool, map(OPTION.fullmatch, lines[bool(argument) :].data)))
        titles = [each[2] or "" for each in options if each and each[1] in ("caption", "title")]
        body, box = lines[bool(argument) + len(options) :], nodes.container()
        if name in SILENT:
            return []
        if name not in LAYOUT and (name not in CODE or name == "math"):
            titles.insert(0, f"{LABELS.get(name, '')} {argument}".strip())
        for title in filter(None, titles):
            box += nodes.paragraph("", "", *self.state.inline_text(title, self.lineno)[0])
        if name in CODE:
            box += nodes.literal_block("", "\n".join(body))
        else:
            self.state.nested_parse(body, self.content_offset, box, match_titles=False)
        return [box]


def _any_role(_name: str, raw: str, text: str, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
    """``:ref:`the guide <install>``` shows `the guide`."""
    return [nodes.inline(raw, TARGET.sub("", utils.unescape(text)))], []


def register(directive_names: Iterable[str], role_names: Iterable[str]) -> None:
    english: Any = languages.get_language("en")
    for name in {name.lower() for name in directive_names}:
        if name in (*CODE, *SILENT) or name not in english.directives:
            directives.register_directive(name, _AnyDirective)
    for name in {name.lower() for name in role_names}:
        if name == "index" or name not in english.roles:
            roles.register_local_role(name, _any_role)
