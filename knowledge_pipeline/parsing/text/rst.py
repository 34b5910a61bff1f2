"""Parses reStructuredText by way of HTML, with docutils. The text in Sphinx's own directives and roles is kept."""

import re
from typing import Any

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.html import html_document, read_html
from knowledge_pipeline.parsing.request import ParseRequest

DIRECTIVE = re.compile(r"\.\. +(?:\|[^|\n]+\| +)?([\w:.+-]{1,60}?) ?::")
ROLE = re.compile(r":([\w:.+-]{1,60}):`")
ERROR = 3  # a message of this level holds source that docutils left out
SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "stylesheet_path": [],
    "report_level": 5,
    "halt_level": 5,
    "line_length_limit": 10**9,
    "doctitle_xform": False,
    "syntax_highlight": "none",
    "math_output": "latex",
    "footnote_backlinks": False,
    "toc_backlinks": False,
    "traceback": True,
}


def parse_rst(request: ParseRequest) -> ParsedDocument:
    from docutils import core, nodes

    from knowledge_pipeline.parsing.text.sphinx_markup import register

    source = normalize_text(request.text())
    register(DIRECTIVE.findall(source), ROLE.findall(source))
    tree: Any = core.publish_doctree(source, settings_overrides=SETTINGS)
    for message in list(tree.findall(nodes.system_message)):
        unread = [each for each in message.children if isinstance(each, nodes.literal_block)]
        message.parent.replace(message, unread if message["level"] >= ERROR else [])
    for image in tree.findall(nodes.image):
        image.attributes = {**image.attributes, "loading": "link", "alt": image.get("alt", "")}  # it is never opened
    for problem in list(tree.findall(nodes.problematic)):  # such as a link to a target in another file
        problem.parent.replace(problem, nodes.Text(re.sub(r"^`?(.+?)`?_+$", r"\1", problem.astext())))
    markup = core.publish_from_doctree(tree, writer="html5", settings_overrides=SETTINGS).decode()
    body = markup.partition("</head>")[2]
    return html_document(read_html(body, request.embedded, keep_hidden=True))
