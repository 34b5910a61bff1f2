"""Removes the parts of a query that only frame its question, since their words would match passages by chance."""

import re

from knowledge_pipeline.analysis.phrases import QUOTED
from knowledge_pipeline.analysis.stop_words import ENGLISH, REQUEST_WORDS, STOP_WORDS

PLAIN_WORDS = STOP_WORDS - {"it", "us", "who"}  # in capitals, those are names
FEWEST_PLAIN_WORDS = 2  # tell a sentence typed in capitals from a row of abbreviations
FORMS = """
    format formatted form response reply return output represent express round rounded directly just only briefly
    short sentence sentences word words yes int integer float string number numbers decimal decimals place places
    one two three percent percentage json example like alphabetical ascending descending order yyyy mm dd
    down shall must all date page pages true false use using keep under most plain markdown bullet points concise
    concisely brief say unknown know answerable english chinese french german spanish japanese korean
"""
FORM_WORDS = frozenset(FORMS.split()) | REQUEST_WORDS | STOP_WORDS

_EXAMPLE = re.compile(r"(?:\b(?:like|such as|for example|e\.g\.)|例如)[,:：]? ?\[[^][]{1,200}]", re.IGNORECASE)
# `in the manual` stays, since it may choose among files. So do `in the report template` and `deadline of the report`.
_SOURCE = re.compile(
    rf"""
    \b(?i:in|based\ on|according\ to|(?:of|from)(?=\ this))
    \ (?:
        (?:the|the\ given|the\ provided|this)\ (?:document|report|paper|article)
        | this\ (?:book|guide|manual|presentation|slides|deck)
    )
    (?:,|(?=[.?]|$|\ (?:{"|".join(ENGLISH.split())})\b))
    | 根据(?:这份|这篇|本|该)?(?:文档|文件|报告|文章)[，,] | 在?(?:这份|这篇)(?:文档|文件|报告|文章)[中里][，,]?
    """,
    re.VERBOSE,
)
_SHORT_FORM = re.compile(
    r"""
    ^(?:answer\ )?(?:yes\ or\ no|true\ or\ false)[:,]
    | (?:,\ |\(|(?<=\?)\ )(?:answer\ )?(?:yes\ or\ no|yes/no|true\ or\ false)\)?(?=[.?]?$)[.?]?
    | (?<=[？?。])请?(?:
        (?:用[^，。？]{1,6}|直接|简要)(?:回答|作答) | 回答是或否 | (?:答案|回答)?(?:不超过\w{1,4}字|保留\w位小数)
    )(?:[，。]|$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LENGTH = re.compile(r"\d+(?= (?:words|sentences))")
_LATER_SENTENCE = re.compile(r"(?:(?<=\?)|(?<=\w\w\.)\s)(?:[^.?]|\.(?!\s))++\.?(?!\?)")
_INSTRUCTION = re.compile(r"(?i)\b(?:answer|format|list|round|reply|respon[ds]|markdown|words)")


def without_framing(query: str) -> str:
    """Drop `according to this report`, `Answer in 50 words` and `like ["Page 2"]`, and capitals on every word."""
    if query.isupper() and len(PLAIN_WORDS.intersection(query.lower().split())) >= FEWEST_PLAIN_WORDS:
        query = query.lower()
    bare = _LATER_SENTENCE.sub(_unless_on_form, _EXAMPLE.sub("", query))
    bare = _SHORT_FORM.sub("", bare)
    bare = bare if QUOTED.search(bare) else _SOURCE.sub("", bare)
    return (bare if _words(bare) - STOP_WORDS else query).strip()


def _unless_on_form(sentence: re.Match[str]) -> str:
    """Keep a sentence if any word of it could be a subject, as in `Answer from the balance sheet`."""
    is_on_form = _INSTRUCTION.search(sentence[0]) and _words(_LENGTH.sub("", sentence[0])) <= FORM_WORDS
    return "" if is_on_form else sentence[0]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w\w+", text.lower()))
