"""What all parsers need to know of Chinese and Japanese writing, and how two spellings of a text are compared."""

import re
import unicodedata

# Scripts that put no space between words, with their punctuation.
UNSPACED = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff"
IS_UNSPACED = re.compile(f"[{UNSPACED}]")
HAN_NUMBER = "[〇零一二三四五六七八九十百千两]+"
NUMBER = rf"(?:{HAN_NUMBER}|\d+)"  # of a chapter, as in 第一百零一章 or 第101章


def letters_of(text: str) -> str:
    """Text without what laying it out may change: spaces, hyphens, bullets, ligatures, widths and capitals."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
