"""The encoder's token limit, checked with as little counting as possible."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.chunking.tools import Encoder

HEADING_SHARE = 1 / 4  # of the limit, at most, for words that only introduce a chunk
SHRINK = 0.9  # tokens are spread unevenly, so a second try aims a little under the limit


@dataclass(frozen=True, slots=True)
class TokenLimit:
    encoder: Encoder | None = None
    tokens: int = 0

    @classmethod
    def of(cls, encoder: Encoder | None) -> "TokenLimit":
        return cls(encoder, encoder.max_tokens if encoder else 0)

    def fitting(self, texts: Sequence[str], share: float = 1) -> list[float]:
        """For each text, 1 if it fits in that share of the limit, else the fraction of its length worth trying."""
        fractions = [1.0] * len(texts)
        room = self.tokens * share
        if self.encoder and (doubtful := [n for n, text in enumerate(texts) if _most_tokens(text) > room]):
            for n, count in zip(doubtful, self.encoder.count_tokens([texts[n] for n in doubtful]), strict=True):
                if count > room:
                    fractions[n] = SHRINK * room / count
        return fractions

    def fits(self, text: str, share: float = 1) -> bool:
        return self.fitting([text], share) == [1]

    def clipped(self, text: str, rest: str = "") -> str:
        """As much of the start of `text` as fits in front of `rest`."""
        while text and (fraction := self.fitting([text + rest])[0]) < 1:
            text = text[: int(len(text) * fraction)].rstrip()
        return text


def _most_tokens(text: str) -> int:
    """A token is at least a byte. A tokenizer may put a space in front, and NFKC spells some characters out."""
    return 1 + max(len(form.encode(errors="replace")) for form in (text, unicodedata.normalize("NFKC", text)))
