"""The words that mark a row as something other than data. Most are only a reason to check the row's figures."""

import re

_TOTAL = r"(?:(?:grand|sub|overall)[ -]?)?totals?|sum|(?:zwischen|gesamt)?summe|(?:ins)?gesamt"
_TOTAL += r"|[合小总總共累]\s*[计計]|[总總][额額和]|汇总"
_END = r"\s*(?:[(（][^()]*[)）])?\W*"
_CARRIED = (
    r"(?:balance )?(?:(?:carried|brought) (?:forward|over|down)|[bc]/f(?:wd)?)|übertrag|[承接]上?前?页|[过转][次下]页"
)
_STATISTICS = {
    "mean": r"average|avg|mean|durchschnitt|mittelwert|平\s*均.?|均值",
    "median": r"median|中位数",
    "max": r"max(?:imum)?|highest|最[大高].?",
    "min": r"min(?:imum)?|lowest|最[小低].?",
    "count": r"count|计数",
}
_GROUP = r"\W*(?:.{1,40} |总)?"  # as in `North Average`
_WHOLE = r"all(?: \w+)?|overall|world|national|全[国省市县区校院年部体球]|全公司|全集团"
_RESULT = r"(?:net|gross|operating) (?:profit|loss|income|result)|profit|surplus|毛利|(?:营业|净|毛)?利润|结余"
_RESULT += r"|(?:amount|balance) (?:due|payable)|[应实]付金额"

ONLY_TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL}){_END}")
WITH_TOTAL = re.compile(rf"(?i)^\W*(?:{_TOTAL})(?![a-z])|(?<![a-z])(?:{_TOTAL}){_END}$")
CARRIED = re.compile(rf"(?i)\W*(?:{_CARRIED}){_END}")
HAN_TOTAL = re.compile(rf"[合小总總累][计計]{_END}$")  # no name of a thing ends so
STATISTIC = re.compile(
    rf"(?i){_GROUP}(?:{'|'.join(f'(?P<{key}>{words})' for key, words in _STATISTICS.items())}){_END}"
)
WHOLE = re.compile(rf"(?i)\W*(?:{_WHOLE}){_END}")
SUMMARY = re.compile(rf"(?i)\W*(?:{_CARRIED}|{_WHOLE}|{_RESULT}|{_GROUP}(?:{'|'.join(_STATISTICS.values())})){_END}")
HINT_OF_TOTAL = re.compile("(?i)total|sum|gesamt|[计計总總]")  # quicker than WITH_TOTAL
PART = re.compile(r"(?i)\W*(?:其中|(?:of which|thereof|davon|darunter)\b)")
REMARK = re.compile(r"\s*(?:[^\W\d][^:：]{0,20}[:：]|\*)")
