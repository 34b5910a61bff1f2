"""Prints JSON lines for programs and tables for people. Users' text never acts as markup or terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from knowledge_pipeline.api.json_form import as_json as record_json
from knowledge_pipeline.errors import IngestError

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# JSON allows these as they are, but many readers of lines break at them.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def emit(record: object) -> None:
    """Print a record as one line of JSON."""
    line = json.dumps(record_json(record), ensure_ascii=False).translate(LINE_BREAKS)
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
    sys.stdout.flush()


def say(text: str = "") -> None:
    print(without_control_codes(text), flush=True)


def print_stderr(text: str) -> None:
    """Print a message to stderr, so that it does not mix with results."""
    print(without_control_codes(text), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    """Ask on stderr. The end of the input counts as no."""
    print(without_control_codes(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        print_stderr("")
    return answer.strip().lower() in ("y", "yes")


def without_control_codes(text: str) -> str:
    return CONTROL.sub("\ufffd", text)


def show(records: Iterable[object], columns: Sequence[str], as_json: bool, if_none: str = "") -> None:
    """Print whole records as JSON, or only their `columns` as a table."""
    records = list(records)
    if not records and if_none:
        print_stderr(if_none)
    if as_json:
        for record in records:
            emit(record)
    elif records:
        _print_table(
            columns, [[_cell(values.get(column)) for column in columns] for values in map(record_json, records)]
        )


def show_one(record: object, as_json: bool) -> None:
    if as_json:
        emit(record)
    else:
        _print_table((), [[key, _cell(value)] for key, value in record_json(record).items()])


def show_notes(records: Iterable[Any], as_json: bool) -> None:
    """Print each record's notes under its name. JSON has them already."""
    for record in () if as_json else records:
        for note in record.notes:
            print_stderr(f"{record.name}: {note}")


def say_comparison(label: str, comparison: Mapping[str, Any], changed: Iterable[Mapping[str, Any]]) -> None:
    """Print a verdict with its interval, and the questions whose score changed."""
    figures = "{before:.3f} -> {after:.3f} on {questions} questions; the difference lies between {interval[0]:+.3f} and"
    say(f"\n{label}: {comparison['verdict']} ({figures.format_map(comparison)} {comparison['interval'][1]:+.3f})")
    for each in changed:
        say(f"  {each['before']:.2f} -> {each['after']:.2f}  {each['number']}. {' '.join(each['query'].split())}")


def describe_changes(changes: Mapping[str, Mapping[str, object]]) -> str:
    """Return changes of settings as `key: from -> to`."""
    values = {
        key: [json.dumps(each[end], ensure_ascii=False) for end in ("from", "to")] for key, each in changes.items()
    }
    return "; ".join(f"{key}: {' -> '.join(both)}" for key, both in values.items())


def report_error(error: IngestError, as_json: bool) -> None:
    if as_json:
        emit({"error": error.fault})
    print_stderr(f"Error: {error.message}")


def _cell(value: Any) -> str:
    if isinstance(value, Mapping):
        return value.get("message") or ", ".join(f"{key}={each}" for key, each in value.items() if each is not None)
    if isinstance(value, list):
        return "; ".join(map(_cell, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value)


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(name, overflow="fold") for name in header), box=None, pad_edge=False, show_header=bool(header)
    )
    for row in rows:
        table.add_row(*(Text(without_control_codes(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().split("\n")), end="")
