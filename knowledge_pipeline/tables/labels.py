"""Lists the words that label a row or a column. Most of them are only a reason to check the row's figures."""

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
_GROUP = r"\W*(?:.{1,40} |[一-鿿]{1,8}?)?"  # as in `North Average`
_WHOLE = r"all(?: \w+)?|overall|world|national|全[国省市县区校院年部体球]|全公司|全集团"
_RESULT = r"(?:net|gross|operating) (?:profit|loss|income|result)|profit|surplus|毛利|(?:营业|净|毛)?利润|结余"
_RESULT += r"|(?:amount|balance) (?:due|payable)|[应实]付金额"
_GROUPING = r"revenues?|turnover|(?:net )?sales|income|costs|expenses|expenditure|net|(?:营业|总)?(?:收入|支出|成本)"

ONLY_TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL}){_END}")
_WITH_TOTAL = re.compile(rf"(?i)^\W*(?:{_TOTAL})(?![a-z])|(?<![a-z])(?:{_TOTAL}){_END}$")
CARRIED = re.compile(rf"(?i)\W*(?:{_CARRIED}){_END}")
HAN_TOTAL = re.compile(rf"[合小总總累][计計]{_END}$")  # no ordinary name ends like this
STATISTIC = re.compile(
    rf"(?i){_GROUP}(?:{'|'.join(f'(?P<{key}>{words})' for key, words in _STATISTICS.items())}){_END}"
)
WHOLE = re.compile(rf"(?i)\W*(?:{_WHOLE}){_END}")
RESULT = re.compile(rf"(?i)\W*(?:{_RESULT}){_END}")
SUMMARY = re.compile(
    rf"(?i)\W*(?:{_CARRIED}|{_WHOLE}|{_RESULT}|{_GROUPING}|{_GROUP}(?:{'|'.join(_STATISTICS.values())})){_END}"
)
_HINT_OF_TOTAL = re.compile("(?i)total|sum|gesamt|[计計总總]")  # quicker than _WITH_TOTAL
PART = re.compile(r"(?i)\W*(?:其中|[#＃] ?[一-鿿]|(?:of which|thereof|davon|darunter)\b)")
ORDINAL = re.compile(r"[(（]?(?:[一二三四五六七八九十]{1,3}|[IVX]{1,4})[)）、.]?")
CURRENCY_COLUMN = re.compile(r"(?i)currency(?: code)?|curr?\.?|ccy|währung|devise|币[种别]|货币")
QUANTITY_COLUMN = re.compile(r"(?i)\b(?:qty|quantity|units|count|stock|hours|days|menge|weight)\b|[数重]量|件数")
SCALE = re.compile(r"(?i)\b(?:thousand|million|billion|mio|mrd|tsd)s?\b|['’$€£]000\b|[千万萬亿億]\w?[元吨人户股]")
REMARK = re.compile(r"\s*(?:[^\W\d][^:：]{0,20}[:：]|\*)")


def names_total(label: str) -> bool:
    """Say whether a label begins or ends with a word for a sum."""
    return bool(_HINT_OF_TOTAL.search(label) and _WITH_TOTAL.search(label))
