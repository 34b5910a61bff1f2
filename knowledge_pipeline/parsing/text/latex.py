"""Parses LaTeX by way of HTML, with pylatexenc. Formulas stay as they are written, and no other file is read."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from knowledge_pipeline.document import Note, ParsedDocument
from knowledge_pipeline.parsing.characters import as_typed
from knowledge_pipeline.parsing.html import document_of, read_html
from knowledge_pipeline.parsing.request import ParseRequest

SECTIONS = ("part", "chapter", "section", "subsection", "subsubsection", "paragraph", "subparagraph")
# Each macro's arguments, and its HTML with their places.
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
TABLES = {"tabular": "[{", "longtable": "[{", "tabular*": "{[{", "tabularx": "{[{", "tabulary": "{{"}
LISTS = {"itemize": "ul", "description": "ul", "enumerate": "ol"}
ENVIRONMENTS = {**TABLES, "minipage": "[{", "thebibliography": "{", "multicols": "{", "wrapfigure": "[{{"}
ENVIRONMENTS |= dict.fromkeys((*LISTS, "table", "table*", "figure", "figure*", "frame"), "[")
LABELS = {"alph": "a", "Alph": "A", "roman": "i", "Roman": "I"}
LABEL = re.compile(r"\\begin\{enumerate\}\[(?:[^\]]*label=)?\W*([aA]lph|[rR]oman|[aAiI])\b")
FORMULAS = re.compile(r"(?:equation|align|gather|multline|eqnarray|displaymath|flalign)\*?")
# Code is taken out before the rest is parsed, since its braces and percent signs mean nothing.
LITERAL = re.compile(
    r"(?s)\\[\\%]|%[^\n]*|\\begin\{(verbatim|Verbatim|lstlisting|minted|comment)\}(?:\[[^\]\n]*\])?(?:\{\w+\})?"
    r"(.*?)(?:\\end\{\1\}|\Z)|\\(?:verb\*?|lstinline)([^\w\s{\[])([^\n]*?)\3|(\\(?:url|href)\{)([^{}\s]*)\}|"
    r"\\iffalse\b.*?\\fi\b|(?<=\\cmidrule)\(\w*\)"
)
KEPT = re.compile("\ufdd0(\\d+)\ufdd1")
DEFINITION = re.compile(r"\\(?:(?:new|renew|provide)command\*?\{?\\(\w+)\}?|def\\(\w+))\{((?:[^{}#]|\{[^{}#]*\})*)\}")
PREAMBLE_MACROS = ("title", "subtitle", "author", "institute", "date")
LONGEST_DEFINITION = 500
INCLUDES = Note("embedded_objects", "the files that it includes are not read; ingest them too")


def parse_latex(request: ParseRequest) -> ParsedDocument:
    markup = _Writer(request).html(re.sub("[\ufdd0\ufdd1]", "", as_typed(request.text())))
    return document_of([read_html(markup, request.limits, keep_hidden=True)], request.embedded)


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
        source = LITERAL.sub(self._keep, source)
        for one, other, text in DEFINITION.findall(source):
            if len(text) <= LONGEST_DEFINITION:
                self._defined[one or other] = self._all(self._nodes(text))[: 2 * LONGEST_DEFINITION]
        nodes = self._nodes(DEFINITION.sub("", source))
        if body := [each for each in nodes if getattr(each, "environmentname", "") == "document"]:
            nodes = [each for each in nodes if getattr(each, "macroname", "") in PREAMBLE_MACROS] + body
        return KEPT.sub(lambda found: self._kept[int(found[1])], self._all(nodes))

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
            is_formula = re.search(r"[\^_]|\\(?:frac|sqrt|sum|int)", node.latex_verbatim())  # else it is a few signs
            return escape(node.latex_verbatim() if is_formula else self._plain.nodelist_to_text([node]))
        return self._all(node.nodelist) if hasattr(node, "nodelist") else escape(self._plain.nodelist_to_text([node]))

    def _macro(self, node: Any) -> str:
        name, arguments = node.macroname, node.nodeargd.argnlist if node.nodeargd else []
        if name in ("input", "include"):
            self._request.embedded.note(INCLUDES)
        if name not in MACROS:
            own = self._defined.get(name)
            text = escape(self._plain.nodelist_to_text([node])) if own is None else own
            return text + ("" if arguments or (text and own is None) else node.macro_post_space[:1])
        texts = [self._all([each]) for each in arguments] + [""] * len(MACROS[name][0])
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
        if name == "frame" and nodes and getattr(nodes[0], "delimiters", None) == ("{", "}"):
            title = f"<h6>{self._one(nodes.pop(0))}</h6>"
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
        return "<table>" + "".join(f"<tr>{''.join(map(self._cell, row))}</tr>" for row in rows) + "</table>"

    def _cell(self, nodes: Sequence[Any]) -> str:
        spans = ""
        for node in nodes:
            if (name := getattr(node, "macroname", "")) in ("multicolumn", "multirow") and node.nodeargd:
                count = self._all(node.nodeargd.argnlist[name == "multirow" :][:1])
                spans += f' {"rowspan" if name == "multirow" else "colspan"}="{escape(count)}"'
        return f"<td{spans}>{self._all(nodes)}</td>"
