"""Masks the personal data in a document's name, and keeps different names different."""

import hmac
import re

from knowledge_pipeline.quality.pii import mask_name

TAG_LETTERS = "bcdfghjklmnpqrstvwxz"  # no digits, which could be read as a number, and no vowels to spell a word
TAG_LENGTH = 8  # among 10,000 names that differ only in a masked value, the chance of a collision is 1 in 500
TAGGED = re.compile(rf"~[{TAG_LETTERS}]{{{TAG_LENGTH}}}(?![a-z])")
_SUFFIX = re.compile(r"(?:\.[A-Za-z][A-Za-z0-9]{0,7})?\Z")


def mask_path(path: str, key: bytes | None = None) -> str:
    """Mask each folder and the file's name separately, so that a folder has the same masked name in every path.

    With a key, each part that changes gets a keyed hash as a tag: `张三_[PHONE]~kqzmbtwd.pdf`.
    """
    return "/".join(_masked_part(part, key) for part in path.split("/"))


def _masked_part(part: str, key: bytes | None) -> str:
    masked, before = part, None
    while masked != before:  # so that masking a masked name changes nothing
        stem, suffix = _split(before := masked)
        masked = mask_name(mask_name(stem) + suffix)  # the suffix may be the end of an address
    if masked == part or key is None:
        return masked
    stem, suffix = _split(masked)
    digest = hmac.digest(key, part.encode(errors="replace"), "sha256")[:TAG_LENGTH]
    return f"{stem}~{''.join(TAG_LETTERS[byte % len(TAG_LETTERS)] for byte in digest)}{suffix}"


def _split(part: str) -> tuple[str, str]:
    stem = _SUFFIX.sub("", part, count=1)
    return stem, part[len(stem) :]
