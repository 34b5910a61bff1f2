"""Checks texts against the encoder's token limit, with as little tokenizing as possible."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.chunking.tools import Encoder

HEADING_SHARE = 1 / 4  # headings and captions may take at most this share of the limit
SHRINK = 0.9  # tokens are spread unevenly, so a second try aims a little under the limit


@dataclass(frozen=True, slots=True)
class TokenLimit:
    encoder: Encoder | None = None
    tokens: int = 0

    @classmethod
    def of(cls, encoder: Encoder | None) -> "TokenLimit":
        return cls(encoder, encoder.max_tokens if encoder else 0)

    def fitting(self, texts: Sequence[str], share: float = 1) -> list[float]:
        """Return 1 for each text that fits in `share` of the limit, and else the fraction of its length to try next."""
        fractions = [1.0] * len(texts)
        room = self.tokens * share
        if self.encoder and (doubtful := [n for n, text in enumerate(texts) if _token_upper_bound(text) > room]):
            for n, count in zip(doubtful, self.encoder.count_tokens([texts[n] for n in doubtful]), strict=True):
                if count > room:
                    fractions[n] = SHRINK * room / count
        return fractions

    def fits(self, text: str, share: float = 1) -> bool:
        return self.fitting([text], share) == [1]

    def clipped(self, text: str, rest: str = "") -> str:
        """Return as much of the start of `text` as fits in front of `rest`."""
        while text and (fraction := self.fitting([text + rest])[0]) < 1:
            text = text[: int(len(text) * fraction)].rstrip()
        return text


def _token_upper_bound(text: str) -> int:
    """Bound the token count by the bytes, allowing for a space that a tokenizer adds and for NFKC's expansions."""
    return 1 + max(len(form.encode(errors="replace")) for form in (text, unicodedata.normalize("NFKC", text)))
