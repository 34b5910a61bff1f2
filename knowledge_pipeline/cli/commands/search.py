"""The search command."""

import textwrap
from typing import Annotated, Any

import typer

from knowledge_pipeline.api.citations import place
from knowledge_pipeline.api.json_form import as_json as record_json
from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    Json,
    ScopeLibrary,
    ScopeWorkspace,
    check_scope,
    store,
)
from knowledge_pipeline.cli.output import emit, remark, say

app = typer.Typer()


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
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only documents with this tag. May repeat.")
    ] = None,
    min_priority: Annotated[int | None, typer.Option(help="Only libraries bound at this priority or higher.")] = None,
    min_relevance: Annotated[
        float | None, typer.Option(help="Only hits of this relevance or higher, from 0 to 1; try 0.5.")
    ] = None,
    fusion: Annotated[
        str | None, typer.Option(metavar="weighted|rrf", help="How dense and BM25 scores are combined.")
    ] = None,
    rerank: Annotated[bool | None, typer.Option(help="Let a cross-encoder rescore the best candidates.")] = None,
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
    }
    asked = (library or DEFAULT_LIBRARY, workspace, question)
    hits, note = served_search(load_settings(), *asked) or _own_search(*asked)
    if note:
        remark(f"{'Note' if hits else 'No hits'}: {note}.")
    for rank, hit in enumerate(hits, 1):
        if as_json:
            emit(hit)
        else:
            _show(rank, hit)


def _show(rank: int, hit: dict[str, Any]) -> None:
    cited = place(hit["page_kind"], hit["page_from"], hit["page_to"], hit["section_title"], hit["page_label"])
    say(f"{rank}. {hit['library']}/{hit['document_name']} (v{hit['version']}), {cited}  [{hit['relevance']:.2f}]")
    if hit["newer_version"]:
        say(f"   A newer version exists: v{hit['newer_version']} is {hit['newer_status']}.")
    if hit["copies"]:
        say("   Also in: " + ", ".join(f"{copy['library']}/{copy['document_name']}" for copy in hit["copies"]))
    say(textwrap.indent(hit["content"] or "(a scanned page)", "   ") + "\n")


def _own_search(
    library: str, workspace: str | None, question: dict[str, Any]
) -> tuple[list[dict[str, Any]], str | None]:
    from knowledge_pipeline.api.search import Question, search_library, search_workspace

    if workspace is not None:
        answer = search_workspace(store(), workspace, Question(**question))
    else:
        answer = search_library(store(), library, Question(**question))
    return list(map(record_json, answer.hits)), answer.note
