"""Commands that manage the HTTP API's bearer tokens."""

from typing import Annotated

import typer

from knowledge_pipeline.api.json_form import as_json as record_json
from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    Json,
    LibraryName,
    empty_without_store,
    group,
    store,
    typed_groups,
)
from knowledge_pipeline.cli.output import emit, print_stderr, say, show, show_one

app = group("token", "Create, list and revoke the API's tokens.", "kp token list")


@app.command("create", epilog="Example: kp token create -l handbook --write --label intranet")
def create_token(
    library: LibraryName = DEFAULT_LIBRARY,
    write: Annotated[bool, typer.Option("--write", help="It may also upload, delete and change settings.")] = False,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="GROUP", callback=typed_groups, help="A group that it reads as. May repeat."),
    ] = None,
    application: Annotated[
        bool, typer.Option("--application", help="It may pass its end user's groups with each request.")
    ] = False,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="A label that says what it is for.")] = None,
    as_json: Json = False,
) -> None:
    """Create a token for one library. It is shown only once."""
    from knowledge_pipeline.api import tokens

    secret, token = tokens.create_token(store(), library, write, label, groups or (), application)
    if as_json:
        emit({"token": secret, **record_json(token)})
    else:
        say(secret)
        print_stderr(
            f"Token {token.id} may {'read and write' if write else 'read'} {library}. It cannot be shown again."
        )


@app.command("list", epilog="Example: kp token list -l handbook")
def list_tokens(
    library: Annotated[str | None, typer.Option("--library", "-l", metavar="NAME", help="Only its tokens.")] = None,
    as_json: Json = False,
) -> None:
    """List the tokens, without their secrets."""
    from knowledge_pipeline.api import tokens

    columns = ("id", "library", "can_write", "groups", "is_application", "label", "created_at")
    with empty_without_store():
        show(tokens.list_tokens(store(), library), columns, as_json, "There is no token.")


@app.command("revoke", epilog="Example: kp token revoke 3")
def revoke_token(
    token: Annotated[str, typer.Argument(help="Its id in `kp token list`, or the token itself.")],
    as_json: Json = False,
) -> None:
    """Revoke a token immediately."""
    from knowledge_pipeline.api import tokens

    show_one({**record_json(tokens.revoke_token(store(), token)), "status": "revoked"}, as_json)
