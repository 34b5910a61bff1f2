"""Marks quoted text in a message with `> `, and keeps a signature from becoming a heading."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.clauses import is_list_item
from knowledge_pipeline.parsing.embedded import without_headings
from knowledge_pipeline.parsing.line_breaks import SENTENCE_END, columns
from knowledge_pipeline.parsing.mail.answers import Answers
from knowledge_pipeline.parsing.text.plain import text_blocks

MARK = "> "
MAX_QUOTE_DEPTH = 4  # marks on one line
LONGEST_QUOTE = 250  # longer paragraphs are split, so that each chunk of them has a mark
HEADER_LINES = 10
SIGNATURE_COLUMNS = 60  # of a line such as a job title
PREFIX = re.compile(r"(?:> ?)*")
# A quotation is split only between sentences, so that no number is separated from its label before masking.
SENTENCE_BREAK = re.compile(r"(?<=[.!?]\s)(?=[A-Z][a-z])|(?<=[。！？；])(?!\s*$)")
# The names of headers, as Outlook and Foxmail write them in each language.
_FROM = "From|Von|De|Van|Da|Från|Fra|Od|Lähettäjä|Kimden|От|보낸 사람|发件人|寄件者|寄件人|差出人"
_DATE = (
    "Sent|Date|Gesendet|Datum|Envoyé|Enviad[oa](?: el| em)?|Fecha|Verzonden|Inviato|Data|Skickat|Sendt|Wysłano|"
    "Odesláno|Lähetetty|Gönderildi|Отправлено|보낸 날짜|(?:发送)?(?:时间|日期)|寄件日期|傳送時間|送信日時"
)
_SUBJECT = (
    "Subject|Betreff|Objet|Asunto|Assunto|Onderwerp|Oggetto|Ämne|Emne|Temat|Předmět|Aihe|Konu|Тема|제목|"
    r"主\s*题|主旨|件名"
)
_OTHERS = (
    "To|Cc|Bcc|Reply-To|Importance|An|À|Para|Aan|A|Till?|Do|Komu|Vastaanottaja|Kime|Кому|받는 사람|"
    "收件人|收件者|抄送|副本|宛先"
)
FROM, DATE, SUBJECT, HEADER = (
    re.compile(rf"(?:^|[\s*|])(?:{names})\*?\s?[:：|]")
    for names in (_FROM, _DATE, _SUBJECT, f"{_FROM}|{_DATE}|{_SUBJECT}|{_OTHERS}")
)
SEPARATOR = re.compile(
    r"(?i)-{2,}\s*(?:original(?: message| appointment)?|forwarded (?:message|by .*)|ursprüngliche nachricht|"
    r"message d'origine|(?:原始|转发的?|回复的原)邮件(?:信息)?|原始郵件)\s*-{2,}|begin forwarded message:"
)
ATTRIBUTION = re.compile(
    r"(?=.*(?:@|\d:\d\d))"
    r"(?:(?:On|At) .*wrote|Am .*schrieb.*|Le .*a écrit|El .*escribió|Op .*schreef.*|.*[写寫]道) ?[:：]"
)
SIGN_OFF = re.compile(
    r"(?i)\W*(?:(?:(?:with )?(?:best|kind|warm|many) )?(?:regards|wishes|thanks)|thank you|best|cheers|br|"
    r"(?:yours )?(?:sincerely|faithfully|truly)|(?:mit \w+|viele|beste) grü(?:ß|ss)en?|cordialement|"
    r"此致|敬礼|祝好|顺颂\w{2}|谢谢)\W*|--\s*"
)


def mark_quoted(blocks: Sequence[Block]) -> list[Block]:
    """Mark each line, and the first cell of a table."""
    return [piece for block in without_headings(blocks) for piece in _marked(block)]


def plain_blocks(text: str) -> list[Block]:
    """Read a body of plain text. Its quotations are read like other text, and then marked again."""
    blocks: list[Block] = []
    lines = ((PREFIX.match(line), line) for line in text.replace("\r\n", "\n").split("\n"))
    parted = ((mark[0].count(">"), line[mark.end() :]) for mark, line in lines if mark)
    for depth, run in groupby(parted, lambda line: line[0]):
        own = list(text_blocks("\n".join(line for _, line in run)))
        for _ in range(min(depth, MAX_QUOTE_DEPTH)):
            own = mark_quoted(own)
        blocks += own
    return blocks


def with_history_quoted(blocks: Sequence[Block], answers: Answers) -> list[Block]:
    """Mark all that follows the headers of an earlier message, since Outlook and Foxmail do not mark quotations."""
    lines = [(at, line) for at, block in enumerate(blocks) for line in block.content.split("\n")]
    texts = [line for _, line in lines]
    start = next((at for at in range(len(texts)) if _begins_history(texts[at : at + HEADER_LINES])), None)
    if start is None:
        return list(blocks)
    end = next((at for at in range(start + 1, len(texts)) if not _is_header(texts[at])), len(texts))
    head, last = lines[start][0], lines[end - 1][0]
    own, rest = [*blocks[:head], *without_headings(blocks[head : last + 1])], list(blocks[last + 1 :])
    if own[-1].kind is BlockKind.PARAGRAPH and (below := [line for at, line in lines[end:] if at == last]):
        own[-1] = replace(own[-1], text="\n".join(own[-1].text.split("\n")[: -len(below)]))
        rest.insert(0, replace(own[-1], text="\n".join(below)))
    # Only the latest quoted message can hold the sender's answers. Those in older ones are history.
    older = next((at for at in range(end, len(texts)) if _begins_history(texts[at : at + HEADER_LINES])), None)
    cut = len(rest) - (0 if older is None else len(blocks) - lines[older][0])
    parted = answers.apart(rest[:cut], introduction=" ".join(texts[:start]))
    answered = [each for block, is_answer in parted for each in ([block] if is_answer else mark_quoted([block]))]
    return own + answered + mark_quoted(rest[cut:])


def without_signature_headings(blocks: Sequence[Block], sender: str, by_boldness: bool) -> list[Block]:
    """Turn headings into text after the sign-off or the sender's name, and bold lines that no prose follows."""
    name, settled, is_signed = set(re.findall(r"\w+", sender.partition("<")[0].casefold())), [], False
    for at, (block, following) in enumerate(zip(blocks, [*blocks[1:], None], strict=False)):
        line = block.text.partition("\n")[0]
        words = set(re.findall(r"\w+", re.split("[|/(（]", line.casefold())[0]))
        is_name = bool(words) and (words <= name or (len(name) > 1 and name < words and len(words) <= len(name) + 2))
        is_signed |= at > 0 and (is_name or bool(SIGN_OFF.fullmatch(line)))
        is_label = by_boldness and not (following and (following.table or _is_prose(following.text)))
        settled += without_headings([block]) if block.level and (is_signed or is_label) else [block]
    return settled


def _is_prose(text: str) -> bool:
    line = text.partition("\n")[0]
    return bool(SENTENCE_END.search(line) or is_list_item(line) or columns(line) > SIGNATURE_COLUMNS)


def _begins_history(lines: Sequence[str]) -> bool:
    line = lines[0].strip()
    if any(each.removeprefix("| ").startswith(MARK) for each in lines[:2]):
        return False
    if SEPARATOR.fullmatch(line) or (len(line) < LONGEST_QUOTE and ATTRIBUTION.fullmatch(line)):
        return True
    return bool(FROM.match(line.lstrip("|")) and any(map(DATE.search, lines)) and any(map(SUBJECT.search, lines)))


def _is_header(line: str) -> bool:
    return bool(HEADER.match(line.strip(" |"))) or not line.strip(" |-")


def _marked(block: Block) -> Iterator[Block]:
    if block.table:
        first, *others = block.table.header
        yield replace(block, table=replace(block.table, header=(MARK + first.removeprefix(MARK), *others)))
    elif block.kind is BlockKind.CODE or block.text.startswith(MARK):
        yield replace(block, text=_with_marks(block.text))
    else:
        pieces = [""]
        for sentence in SENTENCE_BREAK.split(block.text):
            if pieces[-1] and len(pieces[-1]) + len(sentence) > LONGEST_QUOTE:
                pieces.append("")
            pieces[-1] += sentence
        yield from (replace(block, text=_with_marks(piece.strip())) for piece in pieces)


def _with_marks(text: str) -> str:
    return "\n".join(line if line.startswith(MARK * MAX_QUOTE_DEPTH) else MARK + line for line in text.split("\n"))
