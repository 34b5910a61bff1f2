"""Names and checks the files that a client sends, and says what it may send."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.chunking.strategies import strategy_names
from knowledge_pipeline.ingest.intake.names import normal_name
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import validate
from knowledge_pipeline.parsing import archives
from knowledge_pipeline.parsing.formats import all_suffixes
from knowledge_pipeline.settings import Limits, Settings


@dataclass(frozen=True, slots=True)
class Session:
    is_owner: bool
    suffixes: list[str]
    max_file_mb: int
    llm_model: str | None
    strategies: list[str]
    keep_deleted_days: float
    groups: dict[str, tuple[str, ...] | None]  # the caller's groups, by library


def session_of(grant: Grant, settings: Settings) -> Session:
    return Session(
        grant.is_owner,
        sorted([*all_suffixes(), archives.SUFFIX]),
        settings.max_file_mb,
        settings.llm_model,
        strategy_names(),
        settings.keep_deleted_days,
        {token.library: grant.groups_in(token.library) for token in grant.tokens},
    )


def upload_name(prefix: str, filename: str) -> str:
    """Return the document's name. It may have folders, as in `kp ingest`, but none that lead out of the library."""
    parts = re.split(r"[/\\]", f"{prefix}/{filename}")
    return normal_name("/".join(part for part in parts if part not in ("", ".", "..")))


def check_uploads(uploads: Iterable[Upload], limits: Limits) -> None:
    """Raise the first fault for which admission would refuse one of these files."""
    for upload in uploads:
        if not archives.is_archive(upload.name):
            validate(upload, limits)
