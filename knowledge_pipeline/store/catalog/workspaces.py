"""Stores workspaces. A workspace is a set of libraries, each with a priority, and the settings to search them by."""

from dataclasses import dataclass

from knowledge_pipeline.errors import NotFoundError, near_name
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column, first_of, jsonb


@dataclass(frozen=True, slots=True)
class Binding:
    library: str
    priority: int = 0


@dataclass(frozen=True, slots=True)
class Workspace:
    """A workspace. Its `bindings` are sorted with the highest priority first."""

    name: str
    settings: SearchSettings
    bindings: tuple[Binding, ...]


def find(db: Db, name: str) -> Workspace | None:
    query = """
        SELECT w.name, w.settings, array(
            SELECT jsonb_build_object('library', l.name, 'priority', b.priority)
            FROM kp.bindings b JOIN kp.libraries l ON l.id = b.library_id
            WHERE b.workspace_id = w.id ORDER BY b.priority DESC, l.name
        ) AS bindings
        FROM kp.workspaces w WHERE w.name = %s
    """
    return None if "\x00" in name else first_of(Workspace, db.execute(query, [name]))


def get(db: Db, name: str) -> Workspace:
    workspace = find(db, name)
    if workspace is None:
        near = near_name(name, names(db))
        hint = f"did you mean {near}?" if near else "`kp workspace list` lists the workspaces"
        raise NotFoundError(f"there is no workspace {name!r}; {hint}")
    return workspace


def names(db: Db) -> list[str]:
    return column(db.execute("SELECT name FROM kp.workspaces ORDER BY name"))


def save(db: Db, name: str, settings: SearchSettings) -> None:
    query = """
        INSERT INTO kp.workspaces (name, settings) VALUES (%s, %s)
        ON CONFLICT (name) DO UPDATE SET settings = excluded.settings
    """
    db.execute(query, [name, jsonb(settings)])


def delete(db: Db, name: str) -> None:
    db.execute("DELETE FROM kp.workspaces WHERE name = %s", [name])


def bind(db: Db, name: str, library_id: int, priority: int) -> None:
    query = """
        INSERT INTO kp.bindings SELECT id, %s, %s FROM kp.workspaces WHERE name = %s
        ON CONFLICT (workspace_id, library_id) DO UPDATE SET priority = excluded.priority
    """
    db.execute(query, [library_id, priority, name])


def unbind(db: Db, name: str, library_id: int) -> bool:
    query = (
        "DELETE FROM kp.bindings b USING kp.workspaces w WHERE w.id = workspace_id AND name = %s AND library_id = %s"
    )
    return bool(db.execute(query, [name, library_id]).rowcount)
