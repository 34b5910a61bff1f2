"""Lists and reads the messages of an mbox file, each as an `.eml` file."""

import base64
import hashlib
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime
from functools import partial
from typing import IO

from knowledge_pipeline.parsing.errors import check_limit, check_unpacked, corrupt
from knowledge_pipeline.parsing.mime import as_sent
from knowledge_pipeline.settings import Limits

# A line of prose may begin with `From` too, so a separator must have a time or be Thunderbird's `From - `.
SEPARATOR = re.compile(rb"From (?:- ?\r?$|\r?$|.*\b[A-Z][a-z]{2},? [A-Za-z\d ]{5,12} \d?\d:\d\d)")
HEADER = re.compile(rb"[!-9;-~]+:")
ESCAPED = re.compile(rb"(?m)^>(>*From )")
END_OF_HEADERS = re.compile(rb"(?<=\n)(?=\r?\n)")
# These change when a message is read or filed. That must not make a new version, or bring a purged message back.
FLAGS = re.compile(
    rb"(?im)^(?:(?:x-)?status|x-(?:mozilla-\w+|keywords|uid|gmail-labels)|content-length):.*\n(?:[ \t].*\n)*"
)
FIRST_LINES_BYTES = 1_000
NAMING_HEADERS = ("message-id", "date", "from", "subject")
EXPUNGED = 0x8  # Thunderbird keeps a deleted message until the folder is compacted


def messages_of(file: IO[bytes], limits: Limits) -> Iterator[tuple[str, int, int, "partial[bytes]"]]:
    """Yield each message's name, size and checksum, and a function that reads it.

    A name is the date and a hash of the headers. It does not change as other messages come and go, and it reveals no
    text, since Dagster's log shows names.
    """
    head = file.read(FIRST_LINES_BYTES)
    file.seek(0)
    if as_sent(head) != head:  # an ordinary mailbox is streamed
        file = io.BytesIO(as_sent(file.read()))
    uses = Counter[str]()
    for start, end in list(_spans(file, limits)):
        file.seek(start)
        headers = BytesHeaderParser().parsebytes(END_OF_HEADERS.split(file.read(end - start), maxsplit=1)[0])
        status = str(headers.get("x-mozilla-status", "")).strip()
        if not (re.fullmatch("[0-9a-fA-F]{4}", status) and int(status, 16) & EXPUNGED):
            data = _read(file, start, end)
            uses[stem := _stem(headers)] += 1
            name = f"{stem}-{uses[stem]}.eml" if uses[stem] > 1 else f"{stem}.eml"
            yield name, len(data), zlib.crc32(data), partial(_read, file, start, end)


def _spans(file: IO[bytes], limits: Limits) -> Iterator[tuple[int, int]]:
    """Yield where each message starts and ends. A separator counts only if a header follows it."""
    start, at, count, separator = None, file.tell(), 0, 0
    for line in file:
        if separator and HEADER.match(line):
            if start is not None:
                yield start, at - separator
            start, count = at, count + 1
            check_limit(limits, "max_topics", count, "messages")
            check_unpacked(limits, at)
        separator = len(line) if SEPARATOR.match(line) else 0
        if start is None and not separator and line.strip():
            raise corrupt("is corrupt, or not a mailbox: it does not begin with a `From` line")
        at += len(line)
    if start is not None:
        yield start, at


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    """Return a message without its flags or trailing empty lines, which change when another message is appended."""
    file.seek(start)
    head, *body = END_OF_HEADERS.split(file.read(end - start), maxsplit=1)
    return FLAGS.sub(b"", head) + ESCAPED.sub(rb"\1", b"".join(body)).rstrip(b"\r\n") + b"\n"


def _stem(headers: Message) -> str:
    raw = {name.lower(): value for name, value in headers.raw_items()}
    identity = "\n".join(" ".join(raw.get(name, "").split()) for name in NAMING_HEADERS)
    digest = base64.b32encode(hashlib.sha256(identity.encode(errors="surrogateescape")).digest()[:5]).decode().lower()
    with suppress(ValueError, OverflowError):
        return f"{parsedate_to_datetime(raw.get('date', '')).date()}_{digest}"
    return digest
