"""Builds the errors that all parsers share, and checks their limits."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import MB, Limits

MAX_NAMED = 10


def check_limit(limits: Limits, setting: str, amount: float, unit: str) -> None:
    """Refuse an `amount` over the named field of `Limits`. Call it before the work that it would cost."""
    allowed = getattr(limits, setting)
    if amount > allowed:
        code = ErrorCode.TOO_MANY_PAGES if setting in ("max_pages", "max_topics") else ErrorCode.LIMIT_EXCEEDED
        raise IngestError(code, f"has more than {allowed:,} {unit}; split it, or raise KP_{setting.upper()}")


def check_unpacked(limits: Limits, size: int) -> None:
    check_limit(limits, "max_unpacked_mb", size / MB, "MB once unpacked")


@dataclass(slots=True)
class CellCount:
    """Counts a document's table cells, empty ones included. Add a table's cells before building it."""

    limits: Limits
    total: int = 0

    def add(self, cells: int) -> None:
        self.total += cells
        check_limit(self.limits, "max_cells", self.total, "table cells")


def check_page(page: int, pages: int) -> None:
    if not 1 <= page <= pages:
        raise IngestError(ErrorCode.PAGE_OUT_OF_RANGE, f"has no page {page}; its pages are 1 to {pages}")


def locked() -> IngestError:
    return IngestError(ErrorCode.PASSWORD, "needs a password; save an unlocked copy and ingest that")


def corrupt(cause: str) -> IngestError:
    return IngestError(ErrorCode.CORRUPT, f"{cause}; save or download it again")


def wrong_suffix(actual: str) -> IngestError:
    return IngestError(ErrorCode.TYPE_MISMATCH, f"is really a {actual} file; rename it to end in {actual}")


def some_of(numbers: Collection[int]) -> str:
    """List the first few of the pages or topics that a note is about."""
    named = ", ".join(map(str, islice(numbers, MAX_NAMED)))
    return f"{named} and {len(numbers) - MAX_NAMED} more" if len(numbers) > MAX_NAMED else named
