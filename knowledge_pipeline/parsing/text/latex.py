"""Parses LaTeX by way of HTML, with pylatexenc. Formulas stay as they are written, and no other file is read."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from knowledge_pipeline.document import Note, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.html import html_document, read_html
from knowledge_pipeline.parsing.html.elements import whole_number
from knowledge_pipeline.parsing.request import ParseRequest

SECTIONS = ("part", "chapter", "section", "subsection", "subsubsection", "paragraph", "subparagraph")
# Each macro has its signature for pylatexenc, and an HTML template in which `{0}` is its first argument.
MACROS = {
    name: (arguments, form)
    for names, arguments, form in (
        (" ".join(SECTIONS), "*[{", ""),
        ("title", "[{", "<h1>{1}</h1>"),
        ("frametitle", "{", "<h6>{0}</h6>"),
        ("author date caption subtitle institute", "*[{", "<p>{2}</p>"),
        ("footnote thanks", "[{", " ({1})"),
        ("textbf", "{", "<b>{0}</b>"),
        ("textsuperscript", "{", "<sup>{0}</sup>"),
        ("sout st", "{", "<del>{0}</del>"),
        ("emph textit texttt textsc textsf textrm textsl textsubscript underline mbox text", "{", "{0}"),
        ("cite citep citet parencite autocite textcite", "*[[{", "[{3}]"),
        ("ref eqref autoref cref Cref pageref", "*{", "[{1}]"),
        ("bibitem", "[{", "<p>[{1}] "),
        ("item", "[", "<li>{0} "),
        ("href", "{{", '<a href="{0}">{1}</a>'),
        ("url", "{", '<a href="{0}">{0}</a>'),
        ("textcolor colorbox", "[{{", "{2}"),
        ("multicolumn resizebox", "{{{", "{2}"),
        ("multirow", "[{{{", "{3}"),
        ("SI qty", "[{{", "{1} {2}"),
        ("si unit num hyperref", "[{", "{1}"),
        ("\\", "*[", "<br>"),
        ("newline and", "", "<br>"),
        ("par", "", "<p>"),
        ("LaTeX", "", "LaTeX"),
        ("TeX", "", "TeX"),
        ("maketitle today tableofcontents", "", ""),
        ("setlength addtolength setcounter addtocounter fontsize", "{{", ""),
        ("addcontentsline definecolor newenvironment renewenvironment", "{[[{{", ""),
        ("cmidrule cline", "[{", ""),
        ("newcommand renewcommand providecommand", "*{[[{", ""),
        (
            "label index vspace hspace includegraphics input include usepackage documentclass bibliography color "
            "bibliographystyle pagestyle thispagestyle pagenumbering rowcolor cellcolor zihao hypersetup",
            "*[{",
            "",
        ),
    )
    for name in names.split()
}
TABLES = {"tabular": "[{", "longtable": "[{", "tabular*": "{[{", "tabularx": "{[{", "tabulary": "{[{"}
LISTS = {"itemize": "ul", "description": "ul", "enumerate": "ol"}
ENVIRONMENTS = {
    **TABLES,
    "minipage": "[{",
    "varwidth": "[{",
    "thebibliography": "{",
    "multicols": "{",
    "wrapfigure": "[{{",
}
ENVIRONMENTS |= dict.fromkeys((*LISTS, "table", "table*", "figure", "figure*", "frame", "Highlighting"), "[")
TITLED = {"frame": "<h6>{}</h6>", **dict.fromkeys(("block", "alertblock", "exampleblock"), "<p>{}</p>")}  # in Beamer
LABELS = {"alph": "a", "Alph": "A", "roman": "i", "Roman": "I"}
LABEL = re.compile(r"\\begin\{enumerate\}\[(?:[^\]]*label=)?\W*([aA]lph|[rR]oman|[aAiI])\b")
REDEFINED_LABEL = re.compile(  # as pandoc writes a lettered list
    r"(\\begin\{enumerate\})\s*\\(?:def|renewcommand)\{?\\labelenum\w+\}?\{\W*([aA]lph|[rR]oman)\{\w+\}[.)]*\}"
)
FORMULAS = re.compile(r"(?:equation|align|gather|multline|eqnarray|displaymath|flalign)\*?")
# Code is taken out before the rest is parsed, since its braces and percent signs mean nothing.
LITERAL = re.compile(
    r"(?s)\\[\\%]|%[^\n]*|\\begin\{(verbatim|Verbatim|lstlisting|minted|comment)\}(?:\[[^\]\n]*\])?(?:\{\w+\})?"
    r"(.*?)(?:\\end\{\1\}|\Z)|\\(?:verb\*?|lstinline)([^\w\s{\[])([^\n]*?)\3|(\\(?:url|href)\{)([^{}\s]*)\}|"
    r"\\iffalse\b.*?\\fi\b|(?<=\\cmidrule)\(\w*\)|(?<=\\item)<[-+\d,]+>"
)
PLACEHOLDER = re.compile("\ufdd0(\\d+)\ufdd1")
DEFINITION = re.compile(
    r"\\(?:(?:new|renew|provide)command\*?\{?\\(\w+)\}?(?:\[(\d)\])?|def\\(\w+)((?:#\d)*))"
    r"\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*+)\}"
)
ARGUMENT = re.compile(r"(?<!&)#([1-9])")
WITH_UNITS = ("SI", "qty", "si", "unit")  # the last argument of each names units by macros
PREAMBLE_MACROS = ("title", "subtitle", "author", "institute", "date")
LONGEST_DEFINITION, MAX_ARGUMENTS = 500, 9
INCLUDES = Note("embedded_objects", "the files that it includes are not read; ingest them too")


def parse_latex(request: ParseRequest) -> ParsedDocument:
    markup = _Writer(request).html(re.sub("[\ufdd0\ufdd1]", "", normalize_text(request.text())))
    return html_document(read_html(markup, request.embedded, keep_hidden=True))


class _Writer:
    def __init__(self, request: ParseRequest) -> None:
        from pylatexenc import latex2text, latexwalker, macrospec

        self._request, self._kept, self._defined = request, list[str](), dict[str, str]()
        self._context = latexwalker.get_default_latex_context_db()
        macros = [macrospec.MacroSpec(name, arguments) for name, (arguments, _) in MACROS.items()]
        environments = [macrospec.EnvironmentSpec(name, arguments) for name, arguments in ENVIRONMENTS.items()]
        self._context.add_context_category("own", macros, environments, prepend=True)
        self._plain = latex2text.LatexNodes2Text(math_mode="text")

    def html(self, source: str) -> str:
        from pylatexenc.macrospec import MacroSpec

        source = REDEFINED_LABEL.sub(r"\1[\2]", LITERAL.sub(self._keep, source))
        found = [each for each in DEFINITION.findall(source) if len(each[-1]) <= LONGEST_DEFINITION]
        own = {one or other: (int(count or marks.count("#")), text) for one, count, other, marks, text in found}
        own = {name: definition for name, definition in own.items() if name not in MACROS}
        macros = [MacroSpec(name, "{" * count) for name, (count, _) in own.items()]
        self._context.add_context_category("defined", macros, prepend=True)
        for name, (_, text) in own.items():
            self._defined[name] = self._all(self._nodes(text))[: 2 * LONGEST_DEFINITION]
        nodes = self._nodes(DEFINITION.sub("", source))
        if body := [each for each in nodes if getattr(each, "environmentname", "") == "document"]:
            nodes = [each for each in nodes if getattr(each, "macroname", "") in PREAMBLE_MACROS] + body
        return PLACEHOLDER.sub(lambda found: self._kept[int(found[1])], self._all(nodes))

    def _keep(self, found: re.Match[str]) -> str:
        if found[0].startswith(("\\\\", "\\%", "%")):
            return "%" if found[0][0] == "%" else found[0]
        code, words = escape(found[2] or ""), escape(found[4] or re.sub(r"\\(?=\W|_)", "", found[6] or ""))
        self._kept.append(f"<pre>{code}</pre>" if found[1] and found[1] != "comment" else words)
        place = f"\ufdd0{len(self._kept) - 1}\ufdd1"
        return f"{found[5]}{place}}}" if found[5] else place if found[1] or found[3] else ""

    def _nodes(self, source: str) -> list[Any]:
        from pylatexenc.latexwalker import LatexWalker

        return list(LatexWalker(source, self._context, tolerant_parsing=True).get_latex_nodes()[0])

    def _all(self, nodes: Sequence[Any]) -> str:
        return "".join(self._one(node) for node in nodes if node is not None)

    def _one(self, node: Any) -> str:
        if hasattr(node, "macroname"):
            return self._macro(node)
        if hasattr(node, "environmentname"):
            return self._environment(node)
        if hasattr(node, "comment"):
            return "<p>" * ("\n" in node.comment_post_space[1:])
        if hasattr(node, "chars"):
            return re.sub(r"\n\s*\n", "<p>", escape(node.chars))
        if hasattr(node, "displaytype"):
            if node.displaytype == "display":
                return f"<p>{escape(node.latex_verbatim())}</p>"
            is_formula = re.search(
                r"[\^_]|\\(?:frac|sqrt|sum|int)", node.latex_verbatim()
            )  # anything simpler reads well as text
            return escape(node.latex_verbatim() if is_formula else self._plain.nodelist_to_text([node]))
        return self._all(node.nodelist) if hasattr(node, "nodelist") else escape(self._plain.nodelist_to_text([node]))

    def _macro(self, node: Any) -> str:
        name, arguments = node.macroname, node.nodeargd.argnlist if node.nodeargd else []
        if name in ("input", "include"):
            self._request.embedded.note(INCLUDES)
        if name not in MACROS and name not in self._defined:
            text = escape(self._plain.nodelist_to_text([node]))
            return text + ("" if arguments or text else node.macro_post_space[:1])
        texts = [self._all([each]) for each in arguments] + [""] * MAX_ARGUMENTS
        if name in self._defined:
            text = ARGUMENT.sub(lambda place: texts[int(place[1]) - 1], self._defined[name])
            longest = (
                sum(map(len, texts)) + 2 * LONGEST_DEFINITION
            )  # without a bound, each nested macro could double the text
            return text[:longest] + ("" if arguments else node.macro_post_space[:1])
        if name in WITH_UNITS and arguments and arguments[-1]:
            units = re.sub(r"\\(kilo|milli|centi|micro|nano|mega|giga)\\", r"\\\1", arguments[-1].latex_verbatim())
            texts[len(arguments) - 1] = escape(" ".join(re.sub(r"[\\{}~]", " ", units).split()))
        if name in SECTIONS:
            level = min(max(SECTIONS.index(name), 1) + 1, 6)
            return f"<h{level}>{texts[2]}</h{level}>"
        return MACROS[name][1].format(*texts) + ("" if arguments else node.macro_post_space)

    def _environment(self, node: Any) -> str:
        name, nodes = node.environmentname, list(node.nodelist)
        if FORMULAS.fullmatch(name):
            inner = "".join(each.latex_verbatim() for each in nodes if getattr(each, "macroname", "") != "label")
            return f"<p>$${escape(inner.strip())}$$</p>"
        if name in TABLES:
            return self._table(nodes)
        title = ""
        if name in TITLED and nodes and getattr(nodes[0], "delimiters", None) == ("{", "}"):
            title = TITLED[name].format(self._one(nodes.pop(0)))
        tag, label = LISTS.get(name, "div"), LABEL.match(node.latex_verbatim())
        kind = f' type="{LABELS.get(label[1], label[1])}"' if label else ""
        return "" if name == "tikzpicture" else f"<{tag}{kind}>{title}{self._all(nodes)}</{tag}>"

    def _table(self, nodes: Sequence[Any]) -> str:
        rows: list[list[list[Any]]] = [[[]]]
        for node in nodes:
            if getattr(node, "macroname", "") in ("\\", "tabularnewline"):
                rows.append([[]])
            elif getattr(node, "specials_chars", "") == "&":
                rows[-1].append([])
            else:
                rows[-1][-1].append(node)
        above: dict[int, tuple[str, int]] = {}
        return "<table>" + "".join(f"<tr>{''.join(self._cells(row, above))}</tr>" for row in rows) + "</table>"

    def _cells(self, row: Sequence[Sequence[Any]], above: dict[int, tuple[str, int]]) -> Iterator[str]:
        """Yield a row's cells, and fill those under a `multirow`. `above` has its text and remaining rows by column."""
        column = 0
        for nodes in row:
            text, width = self._all(nodes).strip(), self._span(nodes, "multicolumn", 0)
            merged, left = above.get(column, ("", 0))
            is_covered = left > 0 and not text
            above[column] = (merged, left - 1) if is_covered else (text, self._span(nodes, "multirow", 1) - 1)
            yield f'<td colspan="{width}">{merged if is_covered else text}</td>'
            column += width

    def _span(self, nodes: Sequence[Any], macro: str, place: int) -> int:
        found = (each.nodeargd.argnlist for each in nodes if getattr(each, "macroname", "") == macro and each.nodeargd)
        return whole_number({"span": self._all(next(found, [])[place : place + 1])}, "span", 1)
