"""Finds the label of a number, since the same digits may be a phone number or an order number."""

import re
import unicodedata
from enum import Enum, auto


class Label(Enum):
    PHONE = auto()
    CARD = auto()
    OTHER = auto()  # an order number, an amount or the like


REACH = 64  # a number's label is looked for in this many characters before it
_NUMBER = r"[\s._-]{0,2}(?:no|num|n°|nr|number|nummer|numero|id|code|ref)(?![a-z])"
# Which of someone's phones is meant, as in "Tel. privat".
_WHICH = (
    r"\.?[ _-](?:home|work|office|direct|daytime|evening|main|line|fixe|bureau|domicile|perso|pro|privat|buro|"
    "dienstlich|fijo|casa|oficina|trabajo|ufficio|de contacto|раб|дом)"
)
# For each label: its words in scripts with no spaces, and its other words, which are written here without accents.
_WORDS = {
    Label.PHONE: (
        "电话|電話|手机|手機|座机|固话|传真|傳真|热线|熱線|致电|拨打|联系方式|聯絡方式|(?:联系|聯絡|联络)(?=[号號])|携帯|連絡先|전화|휴대폰|핸드폰|연락처|[☎☏✆📞📱]",
        "tel|tele(?:ph|f)o{1,2}n[eoi]?|(?:cell)?phone|mobile?|mobiel|mobil(?:telefon|funk)|mob|(?:tele)?fax|hot ?line|"
        "help ?line|land ?line|whats ?app|(?:call|contact|text|ring|reach(?:ed)?|phone) (?:[a-z]{2,12} )?(?:at|on)|"
        "dial|contact(?![ ._-]{0,2}(?:id|code|ref))|emergency(?=[ ._-]n[ou])|"
        "portable|telecopie(?:ur)?|(?:appele[rz]|composez)(?:[ -][a-z]{2,5}){1,2}|joi(?:gnable|ndre) au|"
        "handy|festnetz|rufnummer|durchwahl|fon|tele?f|tl?fno|tlf|tfn|movil|telemovel|cel(?:l?ular(?:e)?)?|gsm|"
        "тел|телефон|моб|мобильныи|факс|τηλ|τηλεφωνο|هاتف|טלפון|[dđ]ien thoai|s?đt|ph(?=[.:#])|"
        "my (?:cell|number)|"
        "(?:home|work|office|business|personal|private)[ _-](?:cell|ph)|"
        "^cell(?! [a-z])|cell(?=\\.? ?[:#]| n)",  # elsewhere "cell" has other meanings
    ),
    Label.CARD: (
        "卡号|卡號|[行用记蓄资]卡|[账帐][号户]|カード|카드",
        "card|visa|mastercard|amex|union ?pay|account|acct|carte(?: bancaire| de credit)?|(?:kredit)?karten?|"
        "tarjeta(?: de credito)?|cartao|carta(?: di credito)?|карт[аы]",
    ),
    Label.OTHER: (
        "[订訂运運][单單]|[单單编編票批货]号|[單編]號|流水号?|序列号|交易号|合同号|条形?码|发票(?:代码)?|时间戳|"
        "金额|[总单售]价|余额|合计|收入|人民币|[¥$€£]",
        rf"(?<!to )order|invoice|tracking|serial|(?:transaction|ticket|part|batch|reference){_NUMBER}|"
        "isbn|issn|imei|ean|sku|po|sn|timestamp|version|build|amount|total|price|balance|rmb|cny|usd|eur",
    ),
}
_LABEL = re.compile(
    "(?:"
    + "|".join(f"(?P<{label.name}>{zh}|(?<![a-zа-яα-ω])(?:{en}))" for label, (zh, en) in _WORDS.items())
    + rf")(?:{_WHICH})?(?:[号號][码碼]?|番号|번호|{_NUMBER}s?|s|\d(?=:))?\.?(?: ?\([^()]{{1,10}}\))?"
    rf"(?:[为是]| is| are| est| ist| es)?[\s:#=*\"'“”‘’«»_|>\[-]{{0,12}}\Z",
    re.IGNORECASE,
)
# The name of a field, such as a column or a key, may have a label's word anywhere: `Phone 2 (work)`, `phone.home`.
_IN_FIELD = {
    label: re.compile(rf"{zh}|(?<![a-zа-яα-ω])(?:{en})(?:{_NUMBER})?s?(?![a-zа-яα-ω])", re.IGNORECASE)
    for label, (zh, en) in _WORDS.items()
    if label is not Label.OTHER
}
# A name may stand between a key and its number: `Emergency contact: Jo Smith, 6234 5678`.
_FIELD_BEFORE = re.compile(
    r"(?:\A|[\n{|。,?&]|\d\s)([^\n{|。,?&]{1,60}?)[\"']? ?"
    r"(?:[:=>][\s\"'*\[]{0,8}|: ?[^\W\d]{1,12}(?: [^\W\d]{1,12})?[ ,(]{0,2})\Z"
)
# These words, or a plural, show that a field counts or identifies things: `Mobile users`, `手机销量`.
_ABOUT_THINGS = re.compile(
    r"[量数數费費率额額价價]|型号|用户|用戶|收入|时[长间]|日期|"
    r"\b(?:id|code|count|total|amount|price|cost|fee|bill|revenue|traffic|usage|data|model|per|date|time|duration|"
    r"imei|serial|version|(?!(?:tele|cell)?phones|mobiles|numbers|nos|hours|details|contacts|parents|others|values)"
    r"[a-z]{2,20}[a-rtv-z]s(?= *(?:$|\()))\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?:(?<=\w{4})\.|[;!]) ")  # a shorter word may be an abbreviation
_INNER_CAPITAL = re.compile("(?<=[a-z]{2})(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f\ufe0f]")
# Letters that touch a number make it a code, unless they are one of these words.
_CONTACT = "t[eé]l|telefon|tlf|phone|mobile|mob|cell|fax|e-?mail|wechat|wx|vx|qq|id|card|no|ext"
_CODE_BEFORE = re.compile(r"(?:(?P<word>[A-Za-zé]{1,12}|[A-Z]{2,12}[-_])|\d[-_]|(?<![\d.])0\.|\d{3}\.|\d\.\d{1,2}\.)\Z")
_CODE_AFTER = re.compile(
    rf"(?!{_CONTACT}|x ?\d)[a-z]|[-_]\d|\.(?!0\b)\d{{1,6}}(?!\d)|\s?(?:[万亿]?元|%|[股台部个户](?![一-鿿]))",
    re.IGNORECASE,
)
_CONTACT_WORD = re.compile(rf"(?:{_CONTACT})[-_]?", re.IGNORECASE)


def label_before(text: str, start: int) -> Label | None:
    """Return the label of a number in running text: the word before it, or else the key of its `key: value`."""
    before = _plain(text[max(start - REACH, 0) : start])
    field = _FIELD_BEFORE.search(before)
    return _last_word(before) or (_any_word(_SENTENCE_END.split(field[1])[-1]) if field else None)


def label_of_field(name: str) -> Label | None:
    """Return the label that a column's name, or a cell, gives to the numbers that it heads."""
    plain = _plain(name[-REACH:])
    return _last_word(plain) or (_any_word(plain) if len(name) <= REACH else None)


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _INNER_CAPITAL.sub(" ", text)


def _last_word(text: str) -> Label | None:
    found = _LABEL.search(text)
    return next(label for label in Label if found[label.name]) if found else None


def _any_word(field: str) -> Label | None:
    for label, word in _IN_FIELD.items():
        if (found := word.search(field)) and not _ABOUT_THINGS.search(field[found.end() :].replace("_", " ")):
            return label
    return None


def continues_code(text: str, start: int) -> bool:
    """Say whether digits at `start` are the rest of something else: `SO1381…`, `2024-1381…`, `0.1381…`."""
    found = _CODE_BEFORE.search(text, max(start - 13, 0), start)
    return bool(found and not _CONTACT_WORD.fullmatch(found["word"] or ""))


def begins_code(text: str, end: int) -> bool:
    """Say whether digits up to `end` go on as a code or an amount: `…5678AB`, `…5678.50`, `…5678元`."""
    return bool(_CODE_AFTER.match(text, end))
