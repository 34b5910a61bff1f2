"""Refuses what a route would ignore. A misspelt or misplaced `readers` or `where` must not pass in silence."""

import json
from collections import Counter
from contextlib import suppress
from typing import get_origin

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from knowledge_pipeline.errors import UsageError, spelling_hint

SHOWN_LENGTH = 40  # an error repeats only this much of a name that the caller sent


async def refuse_unknown_parameters(request: Request) -> None:
    """Refuse a query parameter that the route lacks or that is repeated, and JSON keys if the route takes no body."""
    route: APIRoute = request.scope["route"]
    queries = [each for each in get_flat_params(route.dependant) if isinstance(each.field_info, params.Query)]
    known = [each.alias for each in queries]
    lists = [each.alias for each in queries if get_origin(each.field_info.annotation) is list]
    for name, uses in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in known:
            hint = spelling_hint(name[:SHOWN_LENGTH], known) if known else "this route takes none"
            raise UsageError(f"there is no query parameter {name[:SHOWN_LENGTH]!r} here; {hint}")
        if uses > 1 and name not in lists:
            raise UsageError(f"the query parameter {name!r} is given {uses} times; give it once")
    if not (route.body_field or "requestBody" in (route.openapi_extra or {})) and await _holds_json(request):
        hint = f"; its query parameters are {', '.join(known)}" if known else ""
        raise UsageError(f"this route takes no body{hint}")


async def _holds_json(request: Request) -> bool:
    """Many clients send `{}` with every POST, which asks for nothing."""
    with suppress(ValueError, RecursionError):
        return bool(json.loads(await request.body()))
    return False
