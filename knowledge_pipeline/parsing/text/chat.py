"""Converts a chat log in JSON, JSON Lines or CSV to Markdown documents of 50 messages.

A document depends only on its own messages and their position, so appended messages change only the last one.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import storable
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.text.delimited import read_records
from knowledge_pipeline.parsing.text.json_values import JsonObject, Value, children, read_json, scalar_text
from knowledge_pipeline.settings import MB, Limits

MESSAGES_PER_DOCUMENT = 50
MAX_TITLE_ROWS = 50
MAX_WRAPPERS = 6  # objects and lists around the list of messages

# These are the names that each field may have, best first, in lower case and without spaces or signs.
TEXT = str.split(
    "text content messagetext messagecontent message body msg strcontent "
    "消息内容 聊天内容 内容 正文 文本 消息 发言 內容 訊息"
)
SENDER = str.split(
    "sendername displayname nickname realname authorname fromname sender from author speaker username user name who "
    "fromuser sentby talker role senderid userid "
    "发送人 发送者 发言人 发言者 发信人 发件人 说话人 昵称 姓名 用户名 用户 作者 發送者"
)
TIME = str.split(
    "datetime time timestamp sentat senttime sendtime createdat createtime created ts timestampms strtime sent "
    "发送时间 消息时间 日期时间 时间 时间戳 時間"
)
DATE = ("date", "day", "sentdate", "日期", "发送日期")
REPLIES = re.compile("^(reply|replies|thread|threadreplies|threadmessages|comments|children|responses|回复|回復|评论)$")
WRAPPERS = ("items", "data", "value", "messages", "list", "nodes")
# Fields that hold the message's own parts, or copies of other messages.
NOT_REPLIES = frozenset(
    (*TEXT, *SENDER, *str.split("attachments blocks embeds files mentions reactions replyto quote quoted root parent"))
)
NOT_NAME = re.compile(r"[(（].*|[\W_]")  # also a unit, as in `Time (UTC)`
TIME_WORD = re.compile("time|date|时间|日期")
NAMES_HINT = "name its columns or keys time, sender and text (or 时间, 发送人 and 内容)"

EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?")  # seconds, milliseconds, microseconds or nanoseconds
YEAR_FIRST = re.compile(r"(\d{4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,2})(?!\d)日?")
BARE_HOUR = re.compile(r"(?<![\d:])(\d:\d\d)")
MARKUP = re.compile(r"[\\`*_\[\]<&#|~$]|^[-+=>:]")
NUMBERED = re.compile(r"^(\d+)(?=[.)])")


class Message(NamedTuple):
    time: str
    sender: str
    text: str


def chat_documents(name: str, data: bytes, limits: Limits | None = None) -> list[tuple[str, bytes]]:
    """Return the name and the bytes of each document: `team.csv` gives `team/0001.md` and so on."""
    path = PurePosixPath(name)
    try:
        messages = _messages(path.suffix.lower(), data, limits or Limits())
    except IngestError as error:
        raise error.about(name) from error
    documents = []
    for number, start in enumerate(range(0, len(messages), MESSAGES_PER_DOCUMENT), 1):
        parts = [f"# {_escaped(path.stem)}", *map(_markdown, messages[start : start + MESSAGES_PER_DOCUMENT])]
        documents.append((f"{path.with_suffix('')}/{number:04}.md", storable("\n\n".join(parts) + "\n").encode()))
    return documents


def _messages(suffix: str, data: bytes, limits: Limits) -> list[Message]:
    if len(data) > limits.max_file_mb * MB:
        reason = f"is larger than {limits.max_file_mb} MB; export a shorter period, or raise KP_MAX_FILE_MB"
        raise IngestError(ErrorCode.TOO_LARGE, reason)
    text = decode(data).strip(" \n")
    if not text:
        raise IngestError(ErrorCode.EMPTY, "is empty")
    is_json = suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and text[0] in "[{")
    records = _json_records(read_json(text, limits)[0]) if is_json else _rows(read_records(text, limits))
    messages = [message for record in records for message in _thread(record) if any(message)]
    if not any(message.text for message in messages):
        raise IngestError(ErrorCode.PARSED_EMPTY, "holds no message with text")
    return messages


def _key(name: str) -> str:
    return NOT_NAME.sub("", name).lower()


def _is_message(keys: Iterable[str]) -> bool:
    named = set(keys)
    return not named.isdisjoint(SENDER) and not named.isdisjoint(TEXT)


def _rows(records: Iterator[list[str]]) -> Iterator[Mapping[str, Value]]:
    header = next((row for row in islice(records, MAX_TITLE_ROWS) if _is_message(map(_key, row))), None)
    if header is None:
        raise IngestError(ErrorCode.INVALID, f"has no header row with a sender and a text; {NAMES_HINT}")
    keys = [_key(name) for name in header]
    width = max(position for position, key in enumerate(keys, 1) if key)
    for row in records:
        if row != header:  # concatenated exports repeat the header
            # A separator that was typed in the last field without quotes is part of it.
            cells = [*row[: width - 1], ", ".join(filter(None, row[width - 1 :]))]
            yield dict(zip(keys, cells, strict=False))


def _json_records(value: Value) -> Iterator[Mapping[str, Value]]:
    """Return the objects of the outermost lists that hold messages, as in `{"channel": ..., "messages": [...]}`."""
    if _is_message(root := _fields(value)) and any(map(REPLIES.search, root)):  # one thread
        return iter([root])
    parts = [value]
    for _ in range(MAX_WRAPPERS):
        chats = [part for part in parts if isinstance(part, list) and any(_is_message(_fields(item)) for item in part)]
        if chats:
            return (
                _fields(item) if isinstance(item, JsonObject) else {"text": item} for each in chats for item in each
            )
        parts = [child for part in parts for child in children(part)]
    if _is_message(root):  # JSON Lines of one line
        return iter([root])
    raise IngestError(ErrorCode.INVALID, f"has no list of messages with a sender and a text; {NAMES_HINT}")


def _fields(value: Value) -> dict[str, Value]:
    return {_key(key): field for key, field in value.pairs} if isinstance(value, JsonObject) else {}


def _thread(record: Mapping[str, Value]) -> Iterator[Message]:
    """Yield a message, then the replies nested in it at any depth, whatever their list is called."""
    waiting = [record]
    while waiting:
        record = waiting.pop()
        yield _message(record)
        replies = [reply for key, value in record.items() if key not in NOT_REPLIES for reply in _replies(key, value)]
        waiting += reversed(replies)


def _replies(key: str, value: Value) -> Iterator[Mapping[str, Value]]:
    """Yield the messages in one field. Their list may stand in a wrapper, as in `{"count": 2, "items": [...]}`."""
    is_named = bool(REPLIES.search(key))
    if isinstance(value, list):
        for item in value:
            fields = _fields(item)
            if _is_message(fields) or (is_named and not fields.keys().isdisjoint(TEXT)):
                yield fields
            elif fields:
                yield from _replies(key, item)
            elif is_named and isinstance(item, str):
                yield {"text": item}
    elif is_named and _is_message(fields := _fields(value)):
        yield fields
    else:
        for name, field in _fields(value).items():
            yield from _replies(key if name in WRAPPERS else name, field)


def _message(record: Mapping[str, Value]) -> Message:
    date, time, sender, text = (_first(record, names) for names in (DATE, TIME, SENDER, TEXT))
    if not date and not time:
        time = _first(record, [key for key in record if TIME_WORD.search(key)])
    date, time = _normalize_time(date), _normalize_time(time)
    when = time if date in time or YEAR_FIRST.match(time) else f"{date} {time}".strip()
    return Message(when, " ".join(sender.split()), text)


def _first(record: Mapping[str, Value], names: Sequence[str]) -> str:
    return next((text for name in names if name in record and (text := _text(record[name], names).strip())), "")


def _text(value: Value, names: Sequence[str]) -> str:
    """Return a field's text. A sender may be an object with a name, and a message a list of styled parts."""
    if isinstance(value, JsonObject):
        fields = _fields(value)
        named = next((fields[name] for name in names if fields.get(name)), None)
        return _text(named, names) if named else " ".join(_text(child, names) for child in children(value))
    if isinstance(value, list):
        return "".join(_text(part, names) for part in value)
    return "" if value is None else scalar_text(value)


def _normalize_time(time: str) -> str:
    """Normalize a time that is unambiguous. `01/02/2024` stays as it is written."""
    if epoch := EPOCH.fullmatch(time):
        return f"{datetime.fromtimestamp(int(epoch[1]), UTC):%Y-%m-%d %H:%M:%S} UTC"
    time = YEAR_FIRST.sub(lambda date: f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{' ' * date[0].endswith('日')}", time)
    return BARE_HOUR.sub(r"0\1", " ".join(time.split()))


def _markdown(message: Message) -> str:
    said = f"{message.time} {message.sender}".strip()
    lines = (line.strip() for line in (f"{said}: {message.text}" if said else message.text).splitlines())
    return "\\\n".join(map(_escaped, filter(None, lines)))


def _escaped(line: str) -> str:
    """Escape a line, so that Markdown reads it as plain text."""
    return NUMBERED.sub(r"\1\\", MARKUP.sub(r"\\\g<0>", line))
