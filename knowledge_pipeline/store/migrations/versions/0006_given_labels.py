"""Labels by who gave them, and archives as folders: the SQL files in the folder `0006`, and one step in Python."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from alembic import op
from pathspec import GitIgnoreSpec
from psycopg import Connection
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

revision = "0006"
down_revision = "0005"

Rule = Callable[[str], tuple[list[str] | None, dict[str, str]]]  # a path's readers and tags


def upgrade() -> None:
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
    db = op.get_bind().connection.driver_connection
    assert db, "the migration has a connection"
    for source in db.cursor(row_factory=dict_row).execute("SELECT * FROM kp.sources ORDER BY length(url)").fetchall():
        _find_rules_labels(db, source)


def _find_rules_labels(db: Connection[Any], source: Mapping[str, Any]) -> None:
    """Count a label as a rule's if it is just what the rule gave. Any other stays a person's, which no rule opens."""
    root, rule = source["url"].rstrip("/") + "/", _rule_of(source["options"])
    query = """
        SELECT id, source, readers, metadata, own_labels AS own, retired_at IS NULL AS is_live, EXISTS (
            SELECT FROM kp.seen_files f
            WHERE (f.library_id, f.name, f.sha) = (d.library_id, d.name, d.blob_sha) AND origin = 'source:' || %s
        ) AS was_swept
        FROM kp.documents d WHERE library_id = %s AND source ^@ %s
    """
    with db.cursor("versions", row_factory=dict_row) as versions:
        for version in versions.execute(query, [source["id"], source["library_id"], root]):
            path = version["source"].removeprefix(root)
            readers, tags = rule(unquote(path, errors="replace") if root.startswith("file://") else path)
            own_tags = {key: value for key, value in version["own"].get("tags", {}).items() if tags.get(key) != value}
            removed = {key: None for key in tags if key not in version["metadata"] and version["is_live"]}
            own = version["own"] | {"tags": own_tags | removed}
            if readers == version["readers"]:
                own |= {"readers": None, "readers_by": None}
            elif version["readers"] is None and version["was_swept"]:  # the rule closed it, so a person opened it
                own |= {"readers_by": "person"}
            elif version["readers"] is None:  # it came another way, and the next sweep closes it
                readers = None
            if readers is not None or tags:
                ruled = {"tags": tags, "readers": readers, "readers_by": readers and "rule"}
                query = "UPDATE kp.documents SET own_labels = %s, rule_labels = %s WHERE id = %s"
                db.execute(query, [Jsonb(own), Jsonb(ruled), version["id"]])


def _rule_of(options: Mapping[str, Any]) -> Rule:
    """Return a source's rules as format 0005 applied them."""
    named: dict[str, set[str]] = {}
    for each in options.get("readers", ()):
        pattern, _, groups = each.rpartition("=")
        named.setdefault(pattern.strip(), set()).update(_normal(group.strip()) for group in groups.split(","))
    others = sorted(named.pop("", ())) or None
    specs = [
        (GitIgnoreSpec.from_lines([re.sub(r"^\./", "/", _normal(pattern).lower())]), sorted(groups))
        for pattern, groups in reversed(named.items())
    ]

    def rule(path: str) -> tuple[list[str] | None, dict[str, str]]:
        folders = zip(options.get("folder_tags", ()), _normal(path).split("/")[:-1], strict=False)
        readers = next((groups for spec, groups in specs if spec.match_file(_normal(path).lower())), others)
        return readers, options.get("metadata", {}) | {key: folder for key, folder in folders if key}

    return rule


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)
