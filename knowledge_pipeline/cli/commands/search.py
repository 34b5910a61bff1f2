"""The search command."""

import textwrap
from typing import Annotated, Any

import typer

from knowledge_pipeline.api.citations import citation
from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    AsGroups,
    Json,
    ScopeLibrary,
    ScopeWorkspace,
    check_scope,
    end_user,
    store,
)
from knowledge_pipeline.cli.output import emit, remark, say

app = typer.Typer()
WHERE = "On tags: team=hr, team!=hr, 'team in hr,legal', 'year>=2023', 'updated_at>=2026-01-01'. May repeat."


@app.command(epilog="Example: kp search 'How many days of leave?' -l handbook --where team=hr")
def search(
    query: str,
    library: ScopeLibrary = None,
    workspace: ScopeWorkspace = None,
    mode: Annotated[str | None, typer.Option(metavar="hybrid|dense|sparse|visual", help="Hybrid by default.")] = None,
    top_k: Annotated[int | None, typer.Option("--top-k", "-k", help="How many hits; 10 by default.")] = None,
    chunk_types: Annotated[
        list[str] | None, typer.Option("--type", help="Only chunks of this type or kind. May repeat.")
    ] = None,
    documents: Annotated[list[str] | None, typer.Option("--document", help="Only this document. May repeat.")] = None,
    folders: Annotated[
        list[str] | None, typer.Option("--folder", metavar="PREFIX", help="Only documents below it. May repeat.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="CONDITION", help=WHERE)] = None,
    groups: AsGroups = None,
    min_priority: Annotated[int | None, typer.Option(help="Only libraries bound at this priority or higher.")] = None,
    min_relevance: Annotated[
        float | None, typer.Option(help="Only hits of this relevance or higher, from 0 to 1; try 0.5.")
    ] = None,
    fusion: Annotated[
        str | None, typer.Option(metavar="weighted|rrf", help="How dense and BM25 scores are combined.")
    ] = None,
    rerank: Annotated[bool | None, typer.Option(help="Let a cross-encoder rescore the best candidates.")] = None,
    rewrite: Annotated[bool | None, typer.Option(help="Also search for the LLM's short forms of the query.")] = None,
    context: Annotated[int | None, typer.Option(metavar="N", help="Add N chunks on each side of a hit.")] = None,
    fields: Annotated[str, typer.Option(metavar="KEY,KEY…", help="Print JSON with only these keys.")] = "",
    as_json: Json = False,
) -> None:
    """Search a library or a workspace, and cite each hit."""
    from knowledge_pipeline.server.search_client import served_search
    from knowledge_pipeline.settings import load_settings

    check_scope(library, workspace)
    question = {
        "query": query,
        "mode": mode,
        "top_k": top_k,
        "fusion": fusion,
        "rerank": rerank,
        "min_priority": min_priority,
        "min_relevance": min_relevance,
        "chunk_types": chunk_types or (),
        "documents": documents or (),
        "where": where or (),
        "folders": folders or (),
        "rewrite": rewrite,
        "context": context,
        "fields": fields.replace(",", " ").split(),
    }
    asked = (library or DEFAULT_LIBRARY, workspace, question, end_user(groups))
    hits, note = served_search(load_settings(), *asked) or _own_search(*asked)
    if note:
        remark(f"{'Note' if hits else 'No hits'}: {note}.")
    for rank, hit in enumerate(hits, 1):
        if as_json or fields:
            emit(hit)
        else:
            _show(rank, hit)


def _show(rank: int, hit: dict[str, Any]) -> None:
    say(f"{rank}. {citation(hit)}  [{hit['relevance']:.2f}]")
    if hit["newer_version"]:
        say(f"   A newer version exists: v{hit['newer_version']} is {hit['newer_status']}.")
    if hit["copies"]:
        say("   Also in: " + ", ".join(f"{copy['library']}/{copy['document_name']}" for copy in hit["copies"]))
    own: dict[str, Any] = {"offset": 0, "content": hit["content"] or "(a scanned page)"}
    for chunk in sorted([own, *hit.get("neighbours", ())], key=lambda chunk: chunk["offset"]):
        say(textwrap.indent(chunk["content"], "   > " if chunk["offset"] else "   ") + "\n")


def _own_search(
    library: str, workspace: str | None, asked: dict[str, Any], groups: list[str] | None
) -> tuple[list[dict[str, Any]], str | None]:
    from knowledge_pipeline.api.search import Question, hits_as_json, search_scope
    from knowledge_pipeline.api.tokens import OPERATOR

    question = Question(**{key: value for key, value in asked.items() if key != "fields"})
    name = library if workspace is None else workspace
    answer = search_scope(store(), name, workspace is not None, question, OPERATOR.acting_for(groups))
    return hits_as_json(answer.hits, asked["fields"]), answer.note
