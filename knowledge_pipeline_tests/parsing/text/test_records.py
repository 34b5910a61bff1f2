"""Data files, transcripts and calendars."""

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.text_files import parsed, read, shown

ROTA = r"""# Rota for the yard
defaults: &d
  zip: 01234   # keep the zero
  # on Sundays
  open: no
site:
  <<: *d
  open: yes
  url: "http://a/#b"
  ref: !Ref Bucket
  note: |
    Line one # not a comment
    Line two
staff:
  - {name: Ann, hours: 1.50}
  - {name: Bo, hours: 12:30}
---
second: doc
# the end
"""


def test_yaml_keeps_its_values_as_written_and_its_comments_beside_them():
    assert read("a.yaml", ROTA) == [
        "Rota for the yard\nthe end",
        "defaults.zip: 01234  # keep the zero\ndefaults.open: no  # on Sundays\nsite.open: yes\n"
        "site.url: http://a/#b\nsite.ref: !Ref Bucket\nsite.note: Line one # not a comment\nLine two\nsite.zip: 01234\n"
        "staff[1].name: Ann\nstaff[1].hours: 1.50\nstaff[2].name: Bo\nstaff[2].hours: 12:30",
        "second: doc",
    ]


LAUGHS = "a0: &a0 [x, x]\n" + "\n".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40))


@pytest.mark.parametrize("text", ["a: 1\n{{- if .Values.x }}\nb: 2", LAUGHS], ids=["template", "aliases"])
def test_yaml_whose_values_cannot_be_listed_is_read_as_text(text):
    document = parsed("a.yml", text)
    assert (shown(document.blocks()), document.notes[0].code) == ([("code", text)], "read_as_text")


def test_records_in_xml_are_a_table():
    lines = (
        '<o:line sku="A1"><name>Nuts&nbsp;M8</name></o:line><o:line sku="B2"><name><![CDATA[<&nbsp;>]]></name></o:line>'
    )
    assert read("a.xml", f'<o:order xmlns:o="urn:o" id="7">{lines * 40}</o:order>') == [
        *("id: 7", (1, "line"), [["sku", "name"], *[["A1", "Nuts M8"], ["B2", "<&nbsp;>"]] * 40]),
    ]


DOCBOOK = r"""<?xml version="1.0"?><!DOCTYPE book SYSTEM "docbookx.dtd" [<!ENTITY p "Acme">]>
<book><title>Pumps</title>
<chapter><title>Start</title>
<para>Open the <emphasis>&p;</emphasis> valve, see <ulink url="https://example.org/a">this</ulink>.</para>
<orderedlist><listitem><para>Prime it.</para></listitem></orderedlist>
<table><title>Sizes</title>
<tgroup><thead><row><entry>Size</entry><entry>Flow</entry></row></thead>
<tbody><row><entry>S</entry><entry>4</entry></row></tbody></tgroup></table></chapter></book>
"""


def test_prose_in_xml_has_its_titles_lists_and_tables():
    assert read("a.xml", DOCBOOK) == [
        *((1, "Pumps"), (2, "Start"), "Open the Acme valve, see this.", "1. Prime it.", "Sizes"),
        [["Size", "Flow"], ["S", "4"]],
    ]


def test_xml_loads_no_other_file(tmp_path):
    (other := tmp_path / "other.txt").write_text("elsewhere")
    with pytest.raises(IngestError, match="not valid XML at line 1"):
        read("a.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{other.as_uri()}">]><a>own &e;</a>')


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xml", "<a>" * 201 + "</a>" * 201), ("a.yaml", "[" * 201 + "]" * 201)],
    ids=str.split("xml yaml"),
)
def test_nesting_past_the_limit_is_refused(name, text):
    with pytest.raises(IngestError, match="KP_MAX_DEPTH"):
        read(name, text)


def test_a_log_keeps_its_entries_apart():
    assert read("a.log", "01:14 ERROR Tape is full\n\tat a.B\nRetry\n=====") == [
        *("01:14 ERROR Tape is full\n\tat a.B", "Retry", "====="),
    ]


TRANSCRIPTS = {
    "teams.vtt": (
        "WEBVTT\n\nNOTE a\n\n7a/12-0\n00:00:03.120 --> 00:00:06.000\n<v Reed, Ann>We move,\nif R&amp;D agrees.</v>\n\n"
        "7a/13-0\n00:00:06.000 --> 00:00:08.000\n<v 王五>好的</v>",
        ["[00:00:03] Reed, Ann: We move, if R&D agrees.", "[00:00:06] 王五: 好的"],
    ),
    "zoom.vtt": (
        "WEBVTT\n\n1\n00:01.000 --> 00:02.000\nAnn: We move.\n\n2\n00:02.500 --> 00:04.000\nAnn: In April.\n\n"
        "3\n00:05.000 --> 00:06.000\nBo: Fine.",
        ["[00:00:01] Ann: We move. In April.", "[00:00:05] Bo: Fine."],
    ),
    "rolling.vtt": (
        "WEBVTT\n\n00:00.000 --> 00:02.000\n \nwe<00:00:00.500><c> move</c>\n\n00:02.000 --> 00:02.010\nwe move\n \n\n"
        "00:02.010 --> 00:04.000\nwe move\nin<00:00:03.000><c> April</c>",
        ["[00:00:00] we move in April"],
    ),
    "film.srt": (
        "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>四月搬家</i>\n\n2\n00:00:02,000 --> 00:00:03,000\n我来订车\n\n"
        "3\n00:01:02,000 --> 00:01:03,000\n2026",
        ["[00:00:01] 四月搬家 我来订车", "[00:01:02] 2026"],
    ),
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_speakers_turn_is_a_paragraph(name):
    document = parsed(name, TRANSCRIPTS[name][0])
    assert (shown(document.blocks()), document.notes) == (TRANSCRIPTS[name][1], ())


def test_a_cue_that_is_lost_leaves_a_note():
    document = parsed("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nOne\n\n2\n00:00:03 --> later\nTwo")
    assert [note.code for note in document.notes] == ["partial"]


CALENDAR = r"""BEGIN:VCALENDAR
BEGIN:VEVENT
SUMMARY;LANGUAGE=zh-CN:周会
DTSTART;TZID=Europe/Berlin:20260317T110000
DTEND;TZID=Europe/Berlin:20260317T120000
RRULE:FREQ=MONTHLY;INTERVAL=2;BYDAY=3TU;UNTIL=20261231T000000Z
EXDATE;TZID=Europe/Berlin:20260519T110000
ORGANIZER;CN="Reed, Ann":mailto:ann@example.org
ATTENDEE;PARTSTAT=DECLINED;CN=Bo:mailto:bo@example.org
LOCATION:Room 1\, floor
  2
DESCRIPTION:See <a href="https://example.org/a">agenda</a><br>Bye
BEGIN:VALARM
DESCRIPTION:REMINDER
END:VALARM
END:VEVENT
BEGIN:VEVENT
SUMMARY:Holiday
DTSTART;VALUE=DATE:20261001
DTEND;VALUE=DATE:20261008
END:VEVENT
BEGIN:VEVENT
SUMMARY:Bad
DTSTART:2026x
END:VEVENT
END:VCALENDAR
"""


def test_each_event_is_a_section_with_its_time_and_place():
    document = parsed("a.ics", CALENDAR)
    assert shown(document.blocks()) == [
        (1, "周会"),
        "When: 2026-03-17 11:00 to 12:00 UTC+01:00\n"
        "Repeats: every 2 months on the third Tuesday until 2026-12-31 00:00 UTC\nNot on: 2026-05-19 11:00 UTC+02:00\n"
        "Where: Room 1, floor 2\nOrganizer: Reed, Ann <ann@example.org>\nAttendees: Bo <bo@example.org> (declined)",
        *("See agenda\nBye", (1, "Holiday"), "When: 2026-10-01 to 2026-10-07", (1, "Bad")),
    ]
    assert [note.code for note in document.notes] == ["partial"]


def test_spaces_at_the_ends_of_a_calendars_lines_change_nothing():
    assert read("a.ics", CALENDAR.replace("\n", "  \n").replace("floor  ", "floor")) == read("a.ics", CALENDAR)


def test_a_zone_of_the_same_name_is_each_files_own():
    for offset in ("08", "03"):
        zone = (
            f"BEGIN:STANDARD\nDTSTART:16010101T000000\nTZOFFSETFROM:+{offset}00\nTZOFFSETTO:+{offset}00\nEND:STANDARD"
        )
        event = "BEGIN:VEVENT\nDTSTART;TZID=Custom:20260317T110000\nEND:VEVENT"
        text = f"BEGIN:VCALENDAR\nBEGIN:VTIMEZONE\nTZID:Custom\n{zone}\nEND:VTIMEZONE\n{event}\nEND:VCALENDAR"
        assert read("a.ics", text)[1] == f"When: 2026-03-17 11:00 UTC+{offset}:00"


def test_even_two_records_in_xml_are_a_table():
    text = "<data><row><town>Ely</town><staff>7</staff></row><row><town>Rye</town><staff>9</staff></row></data>"
    assert read("a.xml", text) == [[["town", "staff"], ["Ely", "7"], ["Rye", "9"]]]


def test_prose_in_xml_keeps_the_letters_of_lists_and_the_marks_of_footnotes():
    text = '<list list-type="alpha-lower"><list-item><p>Pay 40<xref ref-type="fn">1</xref> now</p></list-item></list>'
    assert read("a.xml", text) == ["a. Pay 40^1 now"]
