"""The search command."""

import textwrap
from typing import Annotated, Any, Literal, Unpack, get_args, get_origin

import typer

from knowledge_pipeline.api.citations import citation
from knowledge_pipeline.api.passages import tags_text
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
from knowledge_pipeline.cli.output import emit, print_stderr, say
from knowledge_pipeline.search_options import OPTIONS, SearchOptions, with_parameters

app = typer.Typer()


def _option(name: str) -> object:
    """Make an option's flag. The API checks its value, so a wrong one gets the same message everywhere."""
    hint, about = OPTIONS[name]
    kind = get_args(hint)[0]
    choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else None
    is_list = not choices and kind not in (bool, int, float)
    option = typer.Option(
        *about.flags, metavar=about.metavar or choices, help=f"{about.help}.{' May repeat.' * is_list}"
    )
    return Annotated[(str if choices else list[str] if is_list else kind) | None, option]


@app.command(epilog="Example: kp search 'How many days of leave?' -l handbook --where team=hr")
@with_parameters({name: _option(name) for name in OPTIONS})
def search(
    query: str,
    library: ScopeLibrary = None,
    workspace: ScopeWorkspace = None,
    *,
    groups: AsGroups = None,
    fields: Annotated[str, typer.Option(metavar="KEY,KEY…", help="Print JSON with only these keys.")] = "",
    as_json: Json = False,
    **options: Unpack[SearchOptions],
) -> None:
    """Search a library or a workspace, and cite each hit."""
    from knowledge_pipeline.server.search_client import served_search
    from knowledge_pipeline.settings import load_settings

    check_scope(library, workspace)
    question = {"query": query, **options, "fields": fields.replace(",", " ").split()}
    asked = (library or DEFAULT_LIBRARY, workspace, question, end_user(groups))
    hits, note = served_search(load_settings(), *asked) or _search_in_process(*asked)
    if note:
        print_stderr(f"{'Note' if hits else 'No hits'}: {note}.")
    for rank, hit in enumerate(hits, 1):
        if as_json or fields:
            emit(hit)
        else:
            _show(rank, hit)


def _show(rank: int, hit: dict[str, Any]) -> None:
    say(f"{rank}. {citation(hit)}  [{hit['relevance']:.2f}]")
    if hit["newer_version"]:
        say(f"   A newer version exists: v{hit['newer_version']} is {hit['newer_status']}.")
    elif hit["newer_status"]:
        say("   A newer file was refused; see `kp documents`.")
    if hit["missing"]:
        say(f"   Not in this document: {', '.join(hit['missing'])}.")
    if parts := hit.get("explanation"):
        largest = sorted(parts, key=lambda name: -abs(parts[name]))
        say(f"   Score {hit['score']:.3g}: " + ", ".join(f"{name} {parts[name]:+.3g}" for name in largest))
    if hit["copies"]:
        say("   Also in: " + ", ".join(f"{copy['library']}/{copy['document_name']}" for copy in hit["copies"]))
    if hit["metadata"]:
        say(f"   Tags: {tags_text(hit['metadata'])}")
    if hit["url"]:
        say(f"   At: {hit['url']}")
    if (part := hit["table_part"]) and part["row_to"] - part["row_from"] + 1 < part["rows"]:
        say("   Part of table {table}: rows {row_from}-{row_to} of {rows}. `kp table` queries all.".format(**part))
    for link in hit["links"]:
        say(f"   Link: {link['text']} <{link['url']}>")
    own: dict[str, Any] = {"offset": 0, "content": hit["content"] or "(a scanned page)"}
    for chunk in sorted([own, *hit.get("neighbours", ())], key=lambda chunk: chunk["offset"]):
        say(textwrap.indent(chunk["content"], "   > " if chunk["offset"] else "   ") + "\n")


def _search_in_process(
    library: str, workspace: str | None, asked: dict[str, Any], groups: list[str] | None
) -> tuple[list[dict[str, Any]], str | None]:
    from knowledge_pipeline.api.search import Question, hits_as_json, search_scope
    from knowledge_pipeline.api.tokens import OPERATOR

    question = Question(**{key: value for key, value in asked.items() if key != "fields"})
    name = library if workspace is None else workspace
    answer = search_scope(store(), name, workspace is not None, question, OPERATOR.acting_for(groups))
    return hits_as_json(answer.hits, asked["fields"]), answer.note
