"""Parses WebVTT and SubRip, with webvtt-py. A speaker's turn is a paragraph, which begins with its time."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from knowledge_pipeline.document import PARTIAL, Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.line_breaks import SENTENCE_END, UNSPACED_BREAK
from knowledge_pipeline.parsing.request import ParseRequest

TURN_LENGTHS = (250, 400)  # past the first length a turn ends with its sentence; past the second, at once
PAUSE_SECONDS = 10
VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s+([^<>]+)>")
NAMED = re.compile(r"([^\s\d:：，。,.!?][^:：，。,!?]{0,39})(?:: |：)")  # as Zoom writes the speaker
MARKUP = re.compile(r"(?i)<rt>[^<]*|</?(?:[cibuv]|font|lang|ruby|rt|span)(?:[.\s][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}")
CUE_WITH_TEXT = re.compile(r"(?m)^[\d:.,\s]{4,20}-->.*\n[ \t]*\S")


@dataclass(slots=True)
class Turn:
    start: str
    end: float
    speaker: str
    text: str


def parse_subtitles(request: ParseRequest) -> ParsedDocument:
    from webvtt import errors, srt, vtt

    text = normalize_text(request.text()).strip()
    lines = [line if line == " " else line.rstrip() for line in text.split("\n")]  # YouTube begins a cue with a space
    try:
        cues = vtt.parse(lines).captions if text.startswith("WEBVTT") else srt.parse(lines)
    except errors.MalformedFileError as error:
        raise corrupt("is corrupt, or begins with neither `WEBVTT` nor a numbered cue") from error
    lost = len(CUE_WITH_TEXT.findall(text)) - len(cues)
    blocks = (
        Block(BlockKind.PARAGRAPH, f"[{turn.start}] {turn.speaker}{': ' * bool(turn.speaker)}{_unbroken(turn.text)}")
        for turn in _turns(cues)
    )
    notes = (Note(PARTIAL, f"cues whose times are not valid were left out (cues: {lost:,})"),) * (lost > 0)
    return ParsedDocument((Page(1, tuple(blocks)),), notes=notes)


def _turns(cues: Iterable[Any]) -> list[Turn]:
    turns: list[Turn] = []
    last_line = None
    for cue in cues:
        for place, (speaker, line) in enumerate(_lines(cue.lines)):
            turn = turns[-1] if turns else None
            pause = cue.start_in_seconds - turn.end if turn and turn.speaker == speaker else PAUSE_SECONDS
            if turn and pause < PAUSE_SECONDS:
                turn.end = cue.end_in_seconds
                if not (place or pause > 0) and line == last_line:  # rolling captions show each line again
                    continue
            longest = TURN_LENGTHS[0] if turn and SENTENCE_END.search(turn.text) else TURN_LENGTHS[1]
            if turn and pause < PAUSE_SECONDS and len(turn.text) < longest:
                turn.text += f"\n{line}"
            else:
                turns.append(Turn(cue.start.partition(".")[0], cue.end_in_seconds, speaker, line))
            last_line = line
    return turns


def _lines(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    speaker = ""
    for place, line in enumerate(lines):
        first, *voiced = VOICE.split(line)
        for name, words in [(speaker, first), *zip(voiced[::2], voiced[1::2], strict=True)]:
            speaker, text = html.unescape(name).strip(), " ".join(html.unescape(MARKUP.sub("", words)).split())
            if not (place or voiced) and (named := NAMED.match(text)):
                speaker, text = named[1], text[named.end() :]
            yield from [(speaker, text)] * bool(text)


def _unbroken(text: str) -> str:
    """Join a turn's lines. Chinese subtitles have no full stops, so a space separates their cues."""
    return " ".join(UNSPACED_BREAK.sub(lambda found: " " * text[found.start() - 1].isalpha(), text).split())
