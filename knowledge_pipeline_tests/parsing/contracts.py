"""Makes up a contract from a seed, and saves it in each format as its author would."""

import html
import random
import subprocess
import textwrap
from typing import NamedTuple

import docx
from docx.shared import Pt

from knowledge_pipeline.parsing.numerals import numeral
from knowledge_pipeline.parsing.office.libreoffice import libreoffice

TITLES = {
    "en": "Definitions,Services,Fees,Late Payment,Term and Renewal,Confidentiality,Liability,Notices,Governing Law",
    "zh": "定义,服务内容,费用,逾期付款,合同期限,保密义务,违约责任,通知,争议解决",
}
PHRASES = {
    "en": (
        "The Supplier shall,The Client may,Each party must,Neither party shall,The Auditor will",
        "pay the fee of EUR 4200,keep full records,give written notice,return all samples,insure the goods in transit",
        "within 30 days of the invoice,before the first delivery,as set out in Section 4,at its own cost,on request",
    ),
    "zh": (
        "甲方应当,乙方可以,双方均须,任何一方不得,监理单位应",
        "在收到发票后三十日内,于首次交货之前,按照本合同第四条的约定,自行承担费用并,经对方书面要求",
        "支付全部服务费,保存完整的记录,发出书面通知,退还所有样品,为运输中的货物投保",
    ),
}
NUMBERINGS = {"en": ("{}.", "{}", "Article {}", "ARTICLE {} -", "Section {}."), "zh": ("第{}条", "{}、", "第{}章")}
LOOKS = ("styled", "bold", "plain")


class Line(NamedTuple):
    """`level` is 1 for the title, 2 for a section's, and 0 for text."""

    text: str
    level: int = 0


class Contract(NamedTuple):
    lines: list[Line]
    look: str
    space_after: int
    width: int


def contract(seed):
    pick = random.Random(seed)
    language, look = ("en", "zh")[seed % 2], LOOKS[seed // 2 % 3]
    is_english, numbering = language == "en", pick.choice(NUMBERINGS[language])
    gap, stop = (" ", ".") if is_english else ("", "。")

    def phrase(parts=slice(None)):
        return gap.join(pick.choice(words.split(",")) for words in PHRASES[language][parts])

    def sentences():
        return gap.join(phrase() + stop for _ in range(pick.choice((1, 2, 3, 5, 9) if is_english else (1, 3, 8, 25))))

    lines = [Line("Master Services Agreement" if is_english else "技术服务合同", 1), Line(sentences())]
    for n, title in enumerate(TITLES[language].split(","), 1):
        lines.append(Line(f"{numbering.format(n if is_english else numeral(n, 'chineseCounting'))} {title}", 2))
        clauses = pick.randint(1, 4)
        for k in range(1, clauses + 1):
            label = f"{n}.{k} " if clauses > 1 else ""
            if pick.random() < 0.7:
                lines.append(Line(label + sentences()))
                continue
            lines.append(Line(label + phrase(slice(1)) + (":" if is_english else "：")))
            marks = [f"({letter}) " for letter in "abcdefg"] if is_english else [f"（{c}）" for c in "一二三四五六七"]
            items = [mark + phrase(slice(1, None)) for mark in marks[: pick.randint(2, 7)]]
            lines += [Line(item + (stop if item is items[-1] else ";" if is_english else "；")) for item in items]
    return Contract(lines, look, pick.choice((0, 6, 10)), pick.choice((72, 80, 100)) if is_english else 38)


def save_docx(made, path):
    document = docx.Document()
    document.styles["Normal"].paragraph_format.space_after = Pt(made.space_after)
    for text, level in made.lines:
        if level and made.look == "styled":
            document.add_heading(text, level - 1)
        else:
            document.add_paragraph().add_run(text).bold = bool(level) and made.look == "bold"
    document.save(path)


def as_html(made):
    def element(text, level):
        if level and made.look != "plain":
            return f"<h{level}>{text}</h{level}>" if made.look == "styled" else f"<p><b>{text}</b></p>"
        return f"<p>{text}</p>"

    return "<meta charset=utf-8>" + "\n".join(element(html.escape(text), level) for text, level in made.lines)


def as_markdown(made):
    forms = {"styled": "{} {}", "bold": "**{1}**", "plain": "{1}"}
    return "\n\n".join(forms[made.look].format("#" * level, text) if level else text for text, level in made.lines)


def texts(made):
    """The contract as plain text: a line for each paragraph, with tabs after the numbers, and wrapped."""
    lines = [line.text for line in made.lines]
    tabbed = [line.replace(" ", "\t", 1) if line[0] in "(123456789" else line for line in lines]
    wrapped = [textwrap.fill(line, made.width, subsequent_indent=" " * 4 * ("\t" in line)) for line in tabbed]
    return {"lines": "\n".join(lines), "tabbed": "\r\n\r\n".join(tabbed), "wrapped": "\n\n".join(wrapped)}


def save_all(seeds, folder):
    """Save each contract as `SEED.docx` and so on. LibreOffice prints the PDFs."""
    for seed in seeds:
        made = contract(seed)
        save_docx(made, folder / f"{seed}.docx")
        others = {f"{kind}.txt": text for kind, text in texts(made).items()}
        for suffix, text in {"html": as_html(made), "md": as_markdown(made), **others}.items():
            (folder / f"{seed}.{suffix}").write_bytes(text.encode())
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [libreoffice(), profile, "--headless", "--convert-to", "pdf", "--outdir", folder, *folder.glob("*.docx")]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
