"""Markup as Sphinx, Docusaurus, MkDocs, LaTeX's authors and Jupyter write it."""

import json

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.text_files import parsed, read, shown

SPHINX = r""".. _install:

Install
=======

.. toctree::
   :maxdepth: 2

   usage

See :ref:`the guide <guide>`, :py:func:`~a.run`, `site <https://example.org/>`_, other_ and |name|. :math:`a^2`

.. |name| replace:: Acme

.. note:: Keep the **key** safe.

.. versionadded:: 2.1
   The ``fast`` flag.

.. code-block:: python
   :linenos:
   :caption: run.py

   if a:
       run()

.. py:function:: run(fast=False)

   Start the pump.

   :param fast: Skip checks.

Sizes
-----

.. list-table:: Disks
   :header-rows: 1

   * - Disk
     - Size
   * - data
     - 40 GB

a. First
b. Second [#f]_

.. [#f] A note.

.. include:: other.rst

.. figure:: a.png
   :alt: A pump

   The pump.

.. a comment

==== ====
名称名称名 b
==== ====
x    y
==== ====

.. tabs::

   .. tab:: Linux

      Use apt.
"""


def test_restructured_text_keeps_what_sphinx_would_show():
    assert read("a.rst", SPHINX) == [
        *((2, "Install"), "See the guide, a.run, site, other and Acme. a^2", "Note", "Keep the key safe."),
        *("Added in version 2.1", "The fast flag.", "run.py", ("code", "if a:\n    run()")),
        *("run(fast=False)", "Start the pump.", "param fast:", "Skip checks."),
        *((3, "Sizes"), "Disks", [["Disk", "Size"], ["data", "40 GB"]], "a. First", "b. Second [1]", "[1]", "A note."),
        *(
            "A pump",
            "The pump.",
            ("code", "==== ====\n名称名称名 b\n==== ====\nx    y\n==== ===="),
            "Linux",
            "Use apt.",
        ),
    ]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.rst", "Own\n\n.. include:: {}"),
        ("a.rst", "Own\n\n.. raw:: html\n   :file: {}"),
        ("a.rst", "Own\n\n.. csv-table::\n   :file: {}"),
        ("a.rst", "Own\n\n.. image:: {}\n   :loading: embed"),
        ("a.tex", "Own \\input{{{}}}"),
    ],
)
def test_no_other_file_is_read(tmp_path, name, source):
    (other := tmp_path / "other.svg").write_text("<svg><text>elsewhere</text></svg>")
    blocks = read(name, source.format(other))
    assert blocks[0] == "Own"
    assert "elsewhere" not in str(blocks)


PAPER = r"""\documentclass[12pt]{article}
\usepackage{amsmath} % secret comment
\newcommand{\prod}{Acme Pump}
\newcommand{\vect}[1]{\mathbf{#1}}
\title{Flow in M\"uller's \prod}\author{Ann Reed \and Bo}
\begin{document}
\maketitle
\begin{abstract}We weigh 5\% of it.\end{abstract}
\section{Method}\label{s}
Each \emph{sample} of \prod{} was weighed\footnote{Twice.} at $\alpha = 5$ and $x^2$ ---
see~\cite[p.~2]{knuth}, ``quoted'' 1--2.
% hidden
It costs \$5 \& more, \LaTeX\ too. \hl{kept}
\url{https://example.org/a_b%20c} \href{https://example.org/x}{site} \verb|a%b{|

% a comment

Second paragraph. {\bfseries Bold} \ldots end 中文
内容。
\begin{equation}\label{e} E = mc^2 \end{equation}
\subsection*{Steps}
\begin{enumerate}[label=(a)]
\item Prime
\item Start
\end{enumerate}
\begin{table}[h]\centering\caption{Sizes}
\begin{tabular}{|l|r|r|}\toprule
Size & \multicolumn{2}{c}{Flow} \\ \cmidrule(lr){2-3}
S & 4 & 5 \\[2pt] \hline
L & \textbf{9} & 10\\ \bottomrule
\end{tabular}\end{table}
\begin{lstlisting}[language=C]
if (a < 5%) { b
\end{lstlisting}
\input{more}
\end{document}
"""


def test_latex_is_read_as_it_is_printed():
    document = parsed("a.tex", PAPER)
    assert shown(document.blocks()) == [
        *((1, "Flow in Müller's Acme Pump"), "Ann Reed\nBo", "We weigh 5% of it.", (3, "Method")),
        "Each sample of Acme Pump was weighed (Twice.) at α = 5 and $x^2$ — see [knuth], “quoted” 1–2. "
        "It costs $5 & more, LaTeX too. kept https://example.org/a_b%20c site a%b{",
        *("Second paragraph. Bold …end 中文内容。", "$$E = mc^2$$", (4, "Steps"), "a. Prime", "b. Start", "Sizes"),
        *([["Size", "Flow", ""], ["S", "4", "5"], ["L", "9", "10"]], ("code", "if (a < 5%) { b")),
    ]
    links = [link.url for block in document.blocks() for link in block.links]
    assert links == ["https://example.org/a_b%20c", "https://example.org/x"]
    assert [note.code for note in document.notes] == ["embedded_objects"]


DOCUSAURUS = r"""---
title: Setup
---
import Tabs from '@theme/Tabs';
import {
  A,
} from "./a";

export const meta = {
  a: 1,
};

# Setup {#setup}

{/* hidden */}

:::tip[Be quick]
Keep the **key** safe. <Badge text="New" /> Use `<Tabs>` and <kbd>Ctrl</kbd>.
:::

<Tabs groupId="os" values={[{label: 'a > b'}]}>
  <TabItem value="mac" label="macOS">
    Run **brew**.

    ```js
    import a from 'a';
    <App />
    ```
  </TabItem>
</Tabs>

<div style={{color: 'red'}}>Red words</div>

import duties are high.
"""


def test_mdx_gives_its_prose_and_none_of_its_program():
    assert read("a.mdx", DOCUSAURUS) == [
        *("title: Setup", (1, "Setup"), "Be quick", "Keep the key safe. New Use <Tabs> and Ctrl.", "macOS"),
        *("Run brew.", ("code", "import a from 'a';\n<App />"), "Red words", "import duties are high."),
    ]


MKDOCS = r"""!!! Do not touch

??? note

    Folded **words**.

=== "Linux"

    Use [apt](https://example.org).

    ```sh
    apt install a
    ```

::: warning Careful
Hot.
:::
"""


def test_the_text_in_boxes_and_tabs_is_markdown():
    assert read("a.md", MKDOCS) == [
        *("!!! Do not touch", "Note", "Folded words.", "Linux", "Use apt.", ("code", "apt install a")),
        *("Careful", "Hot."),
    ]


def test_xhtml_may_close_any_tag_at_once():
    assert read("a.xhtml", "<html><title/><textarea/><p><![CDATA[a < b]]> &amp; c</p></html>") == ["a < b & c"]


def test_a_notebook_gives_its_text_its_code_and_its_outputs():
    frame = "<table><tr><th>month<th>units<tr><td>June<td>90</table>"
    outputs = [
        {"text": ["10%\r100%\n", "done\n"]},
        {"data": {"text/plain": ["June 90"], "text/html": [frame]}},
        {"data": {"text/plain": ["<Figure size 640x480 with 1 Axes>"]}},
        {"ename": "KeyError", "evalue": "'x'", "traceback": ["frames"]},
    ]
    cells = [{"cell_type": "markdown", "source": ["# Forecast\n", "Peak in **June**"]}]
    cells += [{"cell_type": "code", "source": "df.head()", "outputs": outputs}]
    assert read("a.ipynb", json.dumps({"cells": cells})) == [
        *((1, "Forecast"), "Peak in June", ("code", "df.head()"), ("code", "100%\ndone")),
        *([["month", "units"], ["June", "90"]], ("code", "KeyError: 'x'")),
    ]


@pytest.mark.parametrize("name", ["a.ipynb", "a.ics", "a.vtt", "a.srt", "a.xml", "a.jsonl", "a.mbox"])
def test_another_kind_of_file_is_corrupt(name):
    with pytest.raises(IngestError) as refusal:
        read(name, "Only some words.")
    assert refusal.value.code == "corrupt"


@pytest.mark.parametrize(
    ("source", "blocks"),
    [
        (r"\newcommand{\rate}[2]{#1 per #2}Pay \rate{5}{day}.", ["Pay 5 per day."]),
        (r"\begin{block}{Note}Ask.\begin{itemize}\item<2-> Wait\end{itemize}\end{block}", ["Note", "Ask.", "- Wait"]),
        (r"It lost \SI{3.5}{\kilo\pascal} at \qty{2}{m/s}.", ["It lost 3.5 kilopascal at 2 m/s."]),
        (
            r"\begin{enumerate}\def\labelenumi{\alph{enumi}.}\item Drain \item Fill\end{enumerate}",
            ["a. Drain", "b. Fill"],
        ),
        (
            r"\begin{tabular}{ll}Site & Run\\ \multirow{2}{*}{North} & A\\ & B\\ & C\end{tabular}",
            [[["Site", "Run"], ["North", "A"], ["North", "B"], ["", "C"]]],
        ),
    ],
)
def test_latex_expands_macros_and_keeps_units_letters_and_merged_cells(source, blocks):
    assert read("a.tex", source) == blocks


def test_latex_macros_that_double_their_argument_stay_short():
    [text] = read("a.tex", r"\newcommand{\twice}[1]{#1#1}" + r"\twice{" * 30 + "ab" + "}" * 30)
    assert text.startswith("abab")
    assert len(text) < 40_000


def test_mdx_keeps_the_name_of_a_parameter():
    assert read("a.mdx", '<ParamField query="limit">\n  Rows per page.\n</ParamField>') == ["limit", "Rows per page."]
