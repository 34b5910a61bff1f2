"""The options of a search. Python, the command line, HTTP, MCP and the retrievers all take theirs from here.

It imports only the standard library, so that `kp --help` stays quick.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict, TypeVar, get_args

Mode = Literal["hybrid", "dense", "sparse", "visual"]
Fusion = Literal["weighted", "rrf"]
# `{"team": ["hr", "legal"], "year": {">=": 2023}}`, or `["team in hr,legal", "year>=2023"]`
Where = Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class About:
    """What an option does. `flags` are its names on the command line, where they differ from its own."""

    help: str
    flags: tuple[str, ...] = ()
    metavar: str | None = None


class SearchOptions(TypedDict, total=False):
    """An option that is left out, or None, is the workspace's or else the default."""

    mode: Annotated[Mode | None, About("`sparse` for exact words, `dense` for meaning; `hybrid` by default")]
    top_k: Annotated[int | None, About("How many hits; 10 by default", ("--top-k", "-k"))]
    chunk_types: Annotated[Sequence[str] | None, About("Only chunks of these types or kinds", ("--type",), "TYPE")]
    documents: Annotated[Sequence[str] | None, About("Only documents of these names", ("--document",), "NAME")]
    folders: Annotated[Sequence[str] | None, About("Only documents below these folders", ("--folder",), "PREFIX")]
    where: Annotated[
        Where | None,
        About("Conditions on tags that must all hold: team=hr, 'team in hr,legal', 'year>=2023'", (), "CONDITION"),
    ]
    min_priority: Annotated[int | None, About("Only libraries bound at this priority or higher")]
    min_relevance: Annotated[float | None, About("Only hits of this `relevance` or higher, from 0 to 1; try 0.5")]
    fusion: Annotated[Fusion | None, About("`rrf` orders by reciprocal rank fusion, and not by the ranking model")]
    rerank: Annotated[bool | None, About("Let a cross-encoder rescore the best 30 candidates")]
    rewrite: Annotated[bool | None, About("Let the LLM split the query into up to three short ones")]
    context: Annotated[int | None, About("How many `neighbours` to add on each side of a hit", (), "N")]
    per_document: Annotated[
        int | None, About("Each document's best N passages, to reach every document; `top_k` is then 50", (), "N")
    ]
    max_characters: Annotated[int | None, About("Only as many hits as fit in so many characters", (), "N")]
    explain: Annotated[bool | None, About("Add what each feature gave to a hit's score")]


# Each option's type and description, by its name.
OPTIONS: dict[str, tuple[Any, About]] = {name: get_args(hint) for name, hint in SearchOptions.__annotations__.items()}


def with_parameters(hints: Mapping[str, object]) -> Callable[[Function], Function]:
    """Show a function's `**options` as these parameters, for a framework that reads its signature."""

    def decorate(function: Function) -> Function:
        signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [inspect.Parameter(name, kind, default=None, annotation=hint) for name, hint in hints.items()]
        parameters = sorted([*added, *own], key=lambda each: each.kind)
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__annotations__ = {**function.__annotations__, **hints}
        return function

    return decorate
