"""Reads which thread a message belongs to, and whether it adds anything to that thread."""

import re
from collections.abc import Iterator
from itertools import islice

from knowledge_pipeline.document import ParsedDocument

BRIEF_WORDS = 8  # enough for a greeting, thanks and a name

WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+")
REPLY = re.compile(r"(?i)^(?:\s*(?:re|aw|sv|回复|答复|回覆)\s*[:：])+")
QUOTED = re.compile(r"(?ms)^(?:> )*(?:On [^\n]*wrote:|在[^\n]*写道|-+ ?(?:Original|原始)|From:|发件人).*|^>.*?$")
SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\d))+[.!?。！？]?")
# Courtesies do not change what was said before.
IDLE = re.compile(r"(?i)^\W*(?:many )?thank|\b(?:looking forward|sounds (?:good|great))\b|^\W*(?:谢谢|收到|好的|辛苦)")
SAYS_SOMETHING = re.compile(
    r"(?i)\d|\b(?:no|not|cancell?ed|postponed|instead|moved|approved|rejected)\b|不|改|取消|推迟|同意"
)


def thread_of(message: ParsedDocument) -> Iterator[str]:
    """Yield the keys of a message's thread. Outlook files may lack references, so subject and address serve too."""
    yield from message.thread
    headers = message.metadata
    subject = REPLY.sub("", headers.get("subject", "")).strip().lower()
    if subject and len(message.thread) < 2:
        is_reply = bool(REPLY.match(headers["subject"]))
        people = re.findall(r"[\w.+-]+@[\w.-]+", headers.get("to", "") if is_reply else headers["from"])
        yield from (f"{subject} {address.lower()}" for address in people if is_reply or not message.thread)


def is_brief(message: ParsedDocument) -> bool:
    """Tell whether a message states next to nothing, apart from what it quotes and from its signature."""
    body = "\n".join(block.content for block in islice(message.blocks(), 2, None))  # after the subject and the headers
    own, sender = QUOTED.sub("", body), message.metadata["from"].partition("<")[0].strip(' "')
    own = re.split(rf"(?m)^(?:-- ?$|{re.escape(sender or '--')}(?:$|\s*[,|+\d]))", own)[0]
    sentences = [each for each in SENTENCE.findall(own) if each[-1] not in "?？"]
    words = sum(len(WORD.findall(each)) for each in sentences if not IDLE.search(each) or "but" in each.split())
    return words <= BRIEF_WORDS and not any(map(SAYS_SOMETHING.search, sentences))
