"""Tells whether two documents are one document at different times, from a small fingerprint of each.

Editions have the same title, the same subject and much the same text. Contracts from one template have much the same
text too, but each names a party that the other lacks.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice, takewhile
from pathlib import PurePosixPath

import numpy as np

from knowledge_pipeline.analysis.dates import MONTH_NAME, periods_in, without_dates
from knowledge_pipeline.analysis.spelling import fold
from knowledge_pipeline.analysis.stop_words import STOP_WORDS
from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.document import Block, BlockKind, ParsedDocument
from knowledge_pipeline.editions.threads import is_brief, thread_of
from knowledge_pipeline.editions.titles import plain_title

LEAST_SHARED_TEXT = 0.35  # a share of the shorter text's word triples; annual reports six years apart share nearly half
LEAST_JACCARD = 0.12  # below this, the sketches of a short and a long text give too rough an estimate
SKETCH_SIZE = 128  # this many hashes estimate the share to within about 0.05
KEY_HASHES = 8  # a document is looked up by this many hashes of its sketch
OPENING_CHARACTERS = 3_000  # a document names its subject and parties within this length
CLOSING_CHARACTERS = 1_000  # a contract's signatures are within this length of its end
TITLE_BLOCKS = 12
LONGEST_LINE = 120  # the most characters in a title or in a line on a cover

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+")
PAIR_OR_WORD = re.compile(rf"(?=([{HAN}]{{2}}|\b[^\W\d_{HAN}]+))")
WORD = re.compile(r"[A-Za-z][A-Za-z\d]*(?:-\d+)?")
SENTENCE_END = re.compile(r"[.。!！?？;；]\s*$")
NAMES_A_PARTY = re.compile(
    r"(?i)\b(?:agreement|contract|lease|licen[cs]e|deed|made|entered into)\b.{0,80}\bbetween\b"
    r"|^\W*(?:between|dear)\b|\bhereinafter\b|\bon behalf of\b|\(\W*the \W*(?-i:[A-Z][a-z]+)\W*\)"
    r"|^\W*(?:client|customer|supplier|vendor|contractor|employee|tenant|landlord|licensee|buyer|seller|patient|name"
    r"|company|project|site|product|model|position|role|job title|to|bill to|premises|property|country|branch)"
    r"\b[\w ]{0,12}[:|]|^\W*the (?:premises|property) (?:is|are|means)\b|坐落"
    r"|[甲乙丙买卖供需]方\W{0,2}\w{0,6}\W?[:为]|以下简称\W?[甲乙丙]方|尊敬的"
    r"|(?:客户|供应商|姓名|承租|出租|项目|型号|单位|[岗职]位)\w{0,3}\s*[:|]"
)
# Who wrote or approved a document, and its status, change from edition to edition.
ABOUT_THE_EDITION = re.compile(
    r"(?i)\b(?:(?:approved|prepared|reviewed|written|issued|signed|updated) by|author|owner|approver|contact)\b|"
    r"^\W*(?:status|version|revision|date|effective|supersedes|replaces)\b|"
    r"编制|审核|批准|签发|起草|联系人|状态|版本|日期"
)
SERIAL_NUMBER = re.compile(
    r"(?i)(?:\b(?:invoice|order|contract|agreement|case|ticket|receipt|quote|serial)\s*(?:no\b\.?|number|id\b|#)|"
    r"(?:发票|合同|订单|协议|工单)(?:编号|号码?))[\s:：|]*([\w/-]*\d[\w/-]*)"
)
FIELD_VALUE = re.compile(r"^\W*[^:|]{1,24}[:|]\s*([^\d:|,.;。]{2,40})(?:$|[|(])")  # as in `Position: night porter`
CHINESE_PARTY = re.compile(rf"方\W?:\s*([{HAN}]{{2,20}})|([{HAN}]{{2,12}})(?:有限|股份|分公司|集团|先生|女士)")
SUPERSEDES = re.compile(
    r"(?i)\b(?:this|these|it)\b[^.]{0,60}\b(?:replaces?|supersedes?)\b|(?:replaces|supersedes): *(?!n/?a\b|none\b)\w|"
    r"(?:同时|即行|予以)废止|本\w{1,4}[取替]代"
)
MONTH_OR_YEAR = re.compile(rf"(?i)(?<![a-z])(?:{MONTH_NAME})(?![a-z])|(?<!\d)(?:19|20)\d\d(?!\d)")
REGIONS = "uk|us|usa|eu|uae|emea|apac|latam|england|scotland|wales"


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """What is compared to find editions. Each set holds hashes.

    `title` has the title's terms, `stem` those of the file's name, and `cover` those of the opening's headings and
    short lines. `opening` has every term near the start. `names` say what the document is about, and `parties` who
    agreed to it. `places` are the countries and cities in its folders' names. `sketch` is a sample of its `size` word
    triples.

    `periodical` is the hash of the folder and name of a file that is named for a month or a quarter. `supersedes` is
    set if the text says that it replaces another. For a mail, `thread` has its id and the ids that it refers to, and
    `is_brief` is set if it says almost nothing of its own.
    """

    title: frozenset[int] = frozenset()
    cover: frozenset[int] = frozenset()
    names: frozenset[int] = frozenset()
    parties: frozenset[int] = frozenset()
    opening: frozenset[int] = frozenset()
    stem: frozenset[int] = frozenset()
    places: frozenset[int] = frozenset()
    periodical: int = 0
    supersedes: bool = False
    sketch: tuple[int, ...] = ()
    size: int = 0
    thread: frozenset[int] = frozenset()
    is_brief: bool = False

    @property
    def keys(self) -> set[int]:
        """The hashes that an edition is likely to share. They are indexed, so that no lookup compares all pairs."""
        wholes = (self.title, self.title | self.names, self.title | self.parties, self.stem)
        return {sum(terms) % 2**31 for terms in wholes if terms} | {*self.sketch[:KEY_HASHES], *self.thread}


def hashed(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def fingerprint_of(name: str, parsed: ParsedDocument) -> Fingerprint:
    if "from" in parsed.metadata:  # messages belong together by their thread, whatever their text
        return Fingerprint(thread=frozenset(map(hashed, thread_of(parsed))), is_brief=is_brief(parsed))
    blocks = [block for block in parsed.blocks() if block.has_text]
    text = "\n".join(block.content for block in blocks)
    start, end = fold(text[:OPENING_CHARACTERS]), fold(text[OPENING_CHARACTERS:][-CLOSING_CHARACTERS:])
    lines = [line for line in start.splitlines() if line.strip()]
    party_lines = [line for line in (*lines, *filter(_is_short, end.splitlines())) if NAMES_A_PARTY.search(line)]
    title, preamble = _title_and_preamble(blocks[:TITLE_BLOCKS])
    spellings = Counter(WORD.findall(text[: 20 * OPENING_CHARACTERS]))
    path = PurePosixPath(name)
    plain_stem = MONTH_OR_YEAR.sub(" ", plain_title(path.stem))
    opening, stem = _terms([start, *party_lines]), _terms([plain_stem])
    is_periodical = any(period.months in (1, 3, 6) for period in periods_in(path.stem))
    parties = _terms([*_names(party_lines, spellings), *SERIAL_NUMBER.findall(start)])
    sketch, size = _sketch(text)
    return Fingerprint(
        title=_terms(map(plain_title, title)),
        cover=_terms(filter(_is_short, lines)),
        names=(_terms(_names(preamble, spellings)) | stem) & opening,
        parties=parties & opening,
        opening=opening,
        stem=stem,
        places=frozenset(hashed(fold(folder).lower()) for folder in path.parent.parts if _is_place(folder)),
        periodical=hashed(f"{path.parent}/{plain_stem.strip()}") if is_periodical else 0,
        supersedes=not parties and any(map(SUPERSEDES.search, (start, end))),  # nearly every contract says so
        sketch=sketch,
        size=size,
    )


def differ_in_subject(first: Fingerprint, second: Fingerprint) -> bool:
    """Say whether two documents have different parties or places, or each has a name that the other lacks.

    An edition may add a name or drop one. But a variant, such as `leave - contractors`, is another subject: its file's
    name adds a word that only its text has.
    """
    if not (first.parties <= second.opening and second.parties <= first.opening):
        return True
    if first.places and second.places and not (first.places <= second.places or second.places <= first.places):
        return True
    if first.periodical and first.periodical == second.periodical:  # each issue has news of other people and places
        return False
    pairs = ((first, second), (second, first))
    is_variant = any(
        other.stem and other.stem < one.stem and one.stem & one.names - other.opening - other.stem
        for one, other in pairs
    )
    return is_variant or all(one.names - other.opening for one, other in pairs)


def shared_text(first: Fingerprint, second: Fingerprint) -> float:
    """Return the share of the shorter text that the other has, if the two are editions, and otherwise 0."""
    if first.title and second.title:
        has_title = first.title <= second.cover and second.title <= first.cover
    else:
        has_title = first.stem == second.stem
    if not (has_title and first.sketch and second.sketch) or differ_in_subject(first, second):
        return 0.0
    both, sample = set(first.sketch) & set(second.sketch), sorted({*first.sketch, *second.sketch})[:SKETCH_SIZE]
    jaccard = len(both.intersection(sample)) / len(sample)
    share = jaccard / (1 + jaccard) * (first.size + second.size) / min(first.size, second.size)
    if first.title and first.title == second.title and (first.supersedes or second.supersedes):  # it may be rewritten
        return min(max(share, 0.01), 1.0)
    return min(share, 1.0) if share >= LEAST_SHARED_TEXT and jaccard >= LEAST_JACCARD else 0.0


def overlap(first: str, second: str) -> float:
    """Return the share of the shorter passage's words that the other has, whatever their figures."""
    one, other = _words(first), _words(second)
    return len(one & other) / max(min(len(one), len(other)), 1)


@lru_cache(maxsize=1_024)
def _words(passage: str) -> frozenset[str]:
    """Return a passage's words. Chinese is taken in pairs of characters, since single ones are too common."""
    return frozenset(PAIR_OR_WORD.findall(passage.lower())) - STOP_WORDS


def _is_place(folder: str) -> bool:
    if folder.isascii():
        return folder.lower() in _places()
    import rjieba

    return rjieba.tag(folder)[0][1] == "ns"


@cache
def _places() -> frozenset[str]:
    """Countries, and the cities that time zones are named for."""
    import pytz

    countries = (re.sub(r" \(.*", "", name) for name in pytz.country_names.values())
    cities = (zone.rpartition("/")[2].replace("_", " ") for zones in pytz.country_timezones.values() for zone in zones)
    return frozenset(name.lower() for name in (*countries, *cities, *REGIONS.split("|"), "United Kingdom")) - {
        "center",
        "christmas",
        "easter",
        "wake",
    }


def _title_and_preamble(blocks: Sequence[Block]) -> tuple[list[str], list[str]]:
    """Return the highest headings before the first prose, or else the first line; and all lines up to that prose."""

    def is_on_cover(block: Block) -> bool:
        undated = without_dates(block.text)
        return _is_short(block.text) or (undated != block.text and len(undated) <= LONGEST_LINE / 2)

    texts = [block for block in blocks if not block.table]
    cover = list(takewhile(is_on_cover, texts))
    headings = [block for block in cover if block.kind is BlockKind.HEADING]
    title = [block for block in headings if block.level == min(each.level for each in headings)] or cover[:1]
    is_sheet = bool(blocks) and any(block.table for block in blocks[:2]) and len(texts) < 2
    lines = (line for block in islice(texts, len(cover) + 1) for line in block.text[:OPENING_CHARACTERS].splitlines())
    return [] if is_sheet else [block.text for block in title], [fold(line) for line in lines]


def _names(lines: Iterable[str], spellings: Counter[str]) -> Iterator[str]:
    """Yield the words that have a capital wherever they stand, the values of fields, and Chinese names."""
    for dated in (line for line in lines if not ABOUT_THE_EDITION.search(line)):
        line = without_dates(dated)
        is_sentence = line != dated or not _is_short(line)
        yield from map(plain_title, FIELD_VALUE.findall(line))
        line = MONTH_OR_YEAR.sub(" ", plain_title(line))
        for word in WORD.finditer(line):
            starts_sentence = is_sentence and re.search(r"(?:^|[.!?])\W*$", line[: word.start()][-5:])
            if not (word[0].islower() or spellings[word[0].lower()] or starts_sentence):
                yield word[0]
        if not line.isascii():
            import rjieba

            yield from (word for word, tag in rjieba.tag(line) if tag in ("nr", "ns", "nt") and len(word) > 1)
            yield from ("".join(groups) for groups in CHINESE_PARTY.findall(line))


def _is_short(line: str) -> bool:
    return len(line) <= LONGEST_LINE and not SENTENCE_END.search(line)


def _terms(texts: Iterable[str]) -> frozenset[int]:
    return frozenset(term % 2**31 for term in term_counts(" .\n".join(texts)))


def _sketch(text: str) -> tuple[tuple[int, ...], int]:
    """Return the smallest hashes of a text's word triples, and how many different ones it has. Figures do not count."""
    tokens = TOKEN.findall(text.lower())
    known = {token: hashed(token) for token in set(tokens)}
    words = np.array([known[token] for token in tokens] + [0, 0], np.uint64)
    triples = words[:-2] * np.uint64(0x9E3779B97F4A7C15) + words[1:-1] * np.uint64(0xC2B2AE3D27D4EB4F) + words[2:]
    distinct = np.unique(triples * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32))
    return tuple(distinct[:SKETCH_SIZE].tolist()), len(distinct)
