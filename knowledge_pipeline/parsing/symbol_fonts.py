"""Maps the text of symbol fonts such as Wingdings to Unicode, so that 5 µm does not read as 5 mm."""

SYMBOL = {
    **dict(zip(range(0x41, 0x5B), "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", strict=True)),
    **dict(zip(range(0x61, 0x7B), "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True)),
    **{code: chr(code) for code in b" !#%&()*+,./0123456789:;<=>?[]_{|}"},
    **dict(zip(b"\"$'-@\\^~", "∀∃∋−≅∴⊥∼", strict=True)),
    **dict(zip(range(0xA0, 0xBD), "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", strict=True)),
    **dict(zip(range(0xC4, 0xE1), "⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊", strict=True)),
    **dict(zip(b"\xe2\xe3\xe4\xe5\xf2", "®©™∑∫", strict=True)),
}
FONTS = {
    "symbol": SYMBOL,
    "wingdings": dict(
        zip(b" (*JKLlnoq\xa7\xa8\xd8\xfb\xfc\xfd\xfe\xdf\xe0\xe1\xe2\xe8", " ☎✉☺😐☹●■☐☐▪☐➢✗✓☒☑←→↑↓→", strict=True)
    ),
    "wingdings 2": dict(zip(b" \xa3OPQRST", " ☐✗✓☒☑☒☒", strict=True)),
    "webdings": dict(zip(b" acr", " ✓☐✗", strict=True)),
    "marlett": dict(zip(b" abr", " ✓✓✗", strict=True)),
    "zapfdingbats": dict(zip(b" 345678lno", " ✓✔✕✖✗✘●■☐", strict=True)),
}
PRIVATE_PAGE = range(0xF020, 0xF100)  # Windows gives any symbol font these private code points
_WITHOUT_PRIVATE = dict.fromkeys(PRIVATE_PAGE)


def symbol_text(font: str | None, text: str) -> str:
    """Return text as `font` shows it. A decoration with no equivalent in Unicode is dropped."""
    signs = FONTS.get((font or "").strip("'\" ").lower())
    if signs is None:
        return text if text.isascii() else text.translate(_WITHOUT_PRIVATE)
    return "".join(
        signs.get(ord(sign) & 0xFF, "") if 0x20 <= ord(sign) <= 0xFF or ord(sign) in PRIVATE_PAGE else sign
        for sign in text.replace("\xa0", " ")
    )
