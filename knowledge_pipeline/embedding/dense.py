"""Provides one dense encoder for each profile, and the keys under which its vectors are cached."""

import hashlib
import json
import threading
from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.embedding.local import LocalEncoder
from knowledge_pipeline.embedding.models import Revisions, pinned
from knowledge_pipeline.embedding.remote import RemoteEncoder, Traffic
from knowledge_pipeline.embedding.vectors import Vectors
from knowledge_pipeline.settings import EmbeddingProfile, Settings

KEY_BYTES = 16


class DenseEncoder(Hashable, Protocol):
    """Gives float32 rows of unit length, in the order asked. Safe to share between threads."""

    tokens_encoded: int
    batch_size: int  # the passages that are worth giving it at once

    @property
    def max_tokens(self) -> int:
        """Room for a passage's text, after special tokens and the prompt."""

    @property
    def supports_late(self) -> bool:
        """Whether a passage may have a window."""

    def warm_up(self, late: bool = False) -> None:
        """Start loading the model. Load errors are ignored here; `encode` raises them."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]: ...

    def encode(self, passages: Sequence[Passage]) -> Vectors:
        """A passage with a window is pooled by span, with one forward pass for each distinct window."""

    def encode_queries(self, texts: Sequence[str], late: bool = False) -> Vectors:
        """`late` makes vectors to compare with passages that had a window."""


_encoders: dict[tuple[EmbeddingProfile, Hardware | Traffic], DenseEncoder] = {}
_profiles: dict[DenseEncoder, set[str]] = {}  # the keys of the profiles that each has served
_encoders_lock = threading.Lock()


def dense_encoder(profile: EmbeddingProfile, settings: Settings, revisions: Revisions | None = None) -> DenseEncoder:
    """Return this process's encoder for a profile. Its model loads when something is first encoded."""
    named = profile_key(profile)
    if not profile.base_url:
        profile = profile.model_copy(update={"model": pinned(profile.model, revisions)})
    traffic, hardware = Traffic.of(settings), Hardware.of(settings)
    key = (profile, traffic if profile.base_url else hardware)
    with _encoders_lock:
        if key not in _encoders:
            _encoders[key] = RemoteEncoder(profile, traffic) if profile.base_url else LocalEncoder(profile, hardware)
        _profiles.setdefault(_encoders[key], set()).add(named)
        return _encoders[key]


def keep_encoders(profiles: Iterable[EmbeddingProfile]) -> None:
    """Let go of all other encoders. One that is in use is freed when that use ends."""
    kept = set(map(profile_key, profiles))
    with _encoders_lock:
        for key, encoder in list(_encoders.items()):
            if kept.isdisjoint(_profiles[encoder]):
                del _encoders[key], _profiles[encoder]


def profile_key(profile: EmbeddingProfile) -> str:
    """Hash the settings that decide a passage's vector. The query prompt and the key's variable do not."""
    deciding = profile.model_dump(exclude={"query_prompt", "api_key_env"}, exclude_none=True)
    if profile.base_url:
        deciding["base_url"] = profile.base_url.rstrip("/")
    return _digest(deciding).hex()


def passage_key(passage: Passage) -> bytes:
    window = passage.window
    return _digest([passage.text, window.text, window.start, window.end] if window else [passage.text])


def _digest(value: object) -> bytes:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=KEY_BYTES).digest()
