"""The refusal of input that is past a limit, worded once."""

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Limits


def check_limit(limits: Limits, setting: str, amount: float, unit: str) -> None:
    """Refuse an `amount` over the named field of `Limits`. Call it before the work that it would cost."""
    allowed = getattr(limits, setting)
    if amount > allowed:
        code = ErrorCode.TOO_MANY_PAGES if setting in ("max_pages", "max_topics") else ErrorCode.LIMIT_EXCEEDED
        raise IngestError(code, f"has more than {allowed:,} {unit}; split it, or raise KP_{setting.upper()}")
