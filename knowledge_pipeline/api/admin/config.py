"""Settings as a file for git: dumps them as YAML, and applies such a file.

The whole file is checked before anything is written. Whatever it leaves out stays as it is.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from knowledge_pipeline.api import questions
from knowledge_pipeline.api.admin.config_file import Bindings, ConfigFile, SourceSettings, located, read_config
from knowledge_pipeline.api.filters import conditions_of
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.libraries import check_storable, set_library
from knowledge_pipeline.api.sources import follow
from knowledge_pipeline.api.workspaces import configure_workspace, rule_sets
from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.errors import NoStoreError, UsageError, near_name, spelling_hint
from knowledge_pipeline.evaluation.library import with_names
from knowledge_pipeline.ingest.intake.sources.source import check_options, source_url
from knowledge_pipeline.ingest.libraries import HIDDEN, check_library_name, new_library_settings, shown_settings
from knowledge_pipeline.ingest.versions.staleness import wanted_recipe
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store.catalog import documents, libraries, recipes, workspaces
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.catalog.workspaces import Workspace
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.remote import SECRET_IN_URL
from knowledge_pipeline.store.intake import sources
from knowledge_pipeline.store.intake.sources import SourceOptions

Values = dict[str, Any]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class ConfigChange:
    """What the file changes in one library, workspace or source.

    `changes` has `{"from": ..., "to": ...}` for each setting. `stale` counts the documents that the change makes stale.
    """

    kind: str
    name: str
    library: str | None = None
    action: str
    changes: dict[str, Values]
    stale: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Stored:
    """The settings in the store. Sources are keyed by library and URL."""

    libraries: dict[str, LibraryRow] = field(default_factory=dict)
    workspaces: dict[str, Workspace] = field(default_factory=dict)
    sources: dict[tuple[str, str], SourceOptions] = field(default_factory=dict)


Step = tuple[ConfigChange, Callable[[], object]]  # a change, and the call that makes it


def dump_config(store: Store) -> str:
    """Return every library, rule set, workspace, source and question as YAML. It holds no token, key or password."""
    stored = _read_store(store)
    shown = {name: shown_settings(row.settings) for name, row in stored.libraries.items()}
    for values in shown.values():
        del values["rule_set"]  # it has a section of its own
    sections: Values = {
        "libraries": shown,
        "rule_sets": rule_sets(store),
        "workspaces": {
            name: each.settings.model_dump() | {"bindings": {bound.library: bound.priority for bound in each.bindings}}
            for name, each in stored.workspaces.items()
        },
        "sources": [
            {"library": library, "url": url, **_source_settings(options).model_dump(mode="json")}
            for (library, url), options in sorted(stored.sources.items())
        ],
    }
    if asked := {name: found for name in stored.libraries if (found := _question_values(store, name))}:
        sections["questions"] = asked
    return yaml.safe_dump(sections, allow_unicode=True, sort_keys=False, width=1_000)


def apply_config(store: Store, path: Path, dry_run: bool = False) -> list[ConfigChange]:
    """Make the store agree with the file, and return what differed. With `dry_run`, write nothing."""
    with located(path):
        file = read_config(path)
    try:
        stored = _read_store(store)
    except NoStoreError:
        stored = Stored()
    known = [*stored.libraries, *file.libraries]
    with located(path):
        steps = [
            *_library_steps(store, stored, _with_rule_sets(file, known)),
            *_workspace_steps(store, stored, file, known),
            *_source_steps(store, stored, file, known, path.parent),
            *_question_steps(store, stored, file, known),
        ]
    for _, make in () if dry_run else steps:
        make()
    return [change for change, _ in steps]


def library_changes(store: Store, path: Path, only: str | None = None) -> dict[str, Values]:
    """Return the settings that a file would change in each library that it names and that exists, or in one."""
    apply_config(store, path, dry_run=True)  # checks the whole file
    file, stored = read_config(path), _read_store(store)
    if only:
        _check_known(only, list(stored.libraries))
    wanted = _with_rule_sets(file, [*stored.libraries, *file.libraries])
    chosen = [name for name in ([only] if only else wanted) if name in stored.libraries]
    return {name: _differing(stored.libraries[name].settings, wanted.get(name, {})) for name in chosen}


def _differing(old: LibrarySettings, values: Values) -> Values:
    """Return the settings that differ, after putting back the part of an endpoint's URL that the dump has hidden."""
    new = old.changed(values)
    url, stored_url = new.embedding_profile.base_url or "", old.embedding_profile.base_url or ""
    if HIDDEN in url:
        if url != SECRET_IN_URL.sub(HIDDEN, stored_url):
            reason = f"base_url has {HIDDEN} in place of a secret that this store lacks"
            raise UsageError(f"{reason}; use api_key_env instead")
        new = new.changed({"embedding_profile": new.embedding_profile.changed({"base_url": stored_url})})
    return {key: value for key, value in new.model_dump().items() if getattr(old, key) != getattr(new, key)}


def _read_store(store: Store) -> Stored:
    with store.snapshot() as db:
        rows = libraries.every(db)
        return Stored(
            {row.name: row for row in rows},
            {name: workspaces.get(db, name) for name in workspaces.names(db)},
            {(row.name, each.url): each.options for row in rows for each in sources.of_library(db, row.id)},
        )


def _with_rule_sets(file: ConfigFile, known: list[str]) -> dict[str, Values]:
    """Return each library's settings in the file. Its rule set is stored as one of them."""
    wanted = {name: dict(values) for name, values in file.libraries.items()}
    for rule_set, members in file.rule_sets.items():
        with located(f"rule set {rule_set}"):
            check_library_name(rule_set)
            for member in members:
                _check_known(member, known)
                if (other := wanted.setdefault(member, {}).setdefault("rule_set", rule_set)) != rule_set:
                    raise UsageError(f"the file also gives {member} the rule set {other}; it can have only one")
    return wanted


def _library_steps(store: Store, stored: Stored, wanted: Mapping[str, Values]) -> Iterator[Step]:
    for name, values in wanted.items():
        with located(f"library {name}"):
            check_library_name(name)
            row = stored.libraries.get(name)
            old = row.settings if row else new_library_settings(store.settings)
            changed = _differing(old, values)
            new = old.changed(changed)
            check_strategy(changed)
            check_storable(changed)
        if changed or not row:
            change = _change("library", name, stored.libraries, shown_settings(old), shown_settings(new))
            change = replace(change, stale=_newly_stale(store, row, new)) if row else change
            yield change, partial(_set_library, store, name, changed)


def _workspace_steps(store: Store, stored: Stored, file: ConfigFile, known: list[str]) -> Iterator[Step]:
    for name, entry in file.workspaces.items():
        found, values = stored.workspaces.get(name), dict(entry)
        with located(f"workspace {name}"):
            check_library_name(name)
            bind = Bindings().changed({"bindings": values.pop("bindings", None)}).bindings
            for library in bind:
                _check_known(library, known)
            old = found.settings if found else SearchSettings()
            new = old.changed(values)
            new.check_against(store.settings)
            conditions_of(new.where)
        bound = {each.library: each.priority for each in found.bindings} if found else {}
        before, after = (
            settings.model_dump() | {f"bindings.{library}": priority for library, priority in priorities.items()}
            for settings, priorities in ((old, bound), (new, bind))
        )
        change = _change("workspace", name, stored.workspaces, before, after)
        if change.changes or not found:
            yield change, partial(configure_workspace, store, name, values, bind)


def _source_steps(store: Store, stored: Stored, file: ConfigFile, known: list[str], folder: Path) -> Iterator[Step]:
    seen = set()
    for number, entry in enumerate(file.sources, 1):
        with located(f"source {number}"):  # not by its URL, which may hold a secret
            values = dict(entry)
            library, given = values.pop("library", None), values.pop("url", None)
            if not (isinstance(library, str) and isinstance(given, str) and given):
                raise UsageError("give its `library` and its `url`")
            _check_known(library, known)
            url = source_url(given if "://" in given else str(folder / Path(given).expanduser()))
            if (library, url) in seen:
                raise UsageError(f"{library} is given {url} twice")
            seen.add((library, url))
            found = stored.sources.get((library, url))
            old = _source_settings(found) if found else SourceSettings()
            new = old.changed(values)
            options = replace(SourceOptions(**new.model_dump()), prefix=new.prefix.strip("/"))
            if options == found:
                continue
            check_options(url, options, store.settings)
        change = _change("source", url, [url] if found else [], old.model_dump(), asdict(options))
        yield replace(change, library=library), partial(_follow, store, library, url, options)


def _question_steps(store: Store, stored: Stored, file: ConfigFile, known: list[str]) -> Iterator[Step]:
    """Skip, with a warning, a question whose documents are not searchable yet. A new store has none."""
    for name, records in file.questions.items():
        with located(f"questions of {name}"):
            _check_known(name, known)
            row = stored.libraries.get(name)
            with store.snapshot() if row else nullcontext() as db:
                names = {each.name for each in documents.current(db, row.id)} if db and row else set()
            given = list(with_names(questions.questions_in(store, records), names))
        kept = _question_values(store, name) if row else []
        new = [
            q for q in given if _compact(questions.stored_form(q, row) | {"documents": sorted(q.documents)}) not in kept
        ]
        ready = [each for each in new if each.documents.keys() <= names]
        if waiting := len(new) - len(ready):
            log.warning("%d questions of %s wait for their documents; apply the file again after those.", waiting, name)
        if ready:
            changes = {"added or replaced": {"from": 0, "to": len(ready)}}
            change = ConfigChange(kind="questions", name=name, action="change", changes=changes)
            yield change, partial(questions.add_questions, store, name, ready)


def _question_values(store: Store, library: str) -> list[Values]:
    return [_compact(as_json(each)) for each in questions.list_questions(store, library)]


def _compact(question: Values) -> Values:
    """Leave out the keys that have their default values."""
    labels = {key: question[key] for key in ("pages", "answer", "kinds") if question.get(key)}
    scope = {"scope": "document"} if question.get("scope") == "document" else {}
    return {"query": question["query"], "documents": sorted(question["documents"]), **labels, **scope}


def _change(kind: str, name: str, existing: Collection[str], old: Values, new: Values) -> ConfigChange:
    changes = {key: {"from": old.get(key), "to": value} for key, value in new.items() if old.get(key) != value}
    near = None if name in existing else near_name(name, existing)
    action, notes = "change" if name in existing else "create", (f"Did you mean {near}?",) if near else ()
    return ConfigChange(kind=kind, name=name, action=action, changes=changes, notes=notes)


def _set_library(store: Store, name: str, changes: Values) -> None:
    for note in set_library(store, name, changes)[1]:
        log.warning(note)


def _follow(store: Store, library: str, url: str, options: SourceOptions) -> None:
    for note in follow(store, library, url, options).notes:
        log.warning("%s: %s", url, note)


def _check_known(library: str, known: list[str]) -> None:
    if library not in known:
        hint = spelling_hint(library, known) if known else "add it under `libraries`"
        raise UsageError(f"the library {library!r} is neither in the store nor under `libraries`; {hint}")


def _newly_stale(store: Store, library: LibraryRow, settings: LibrarySettings) -> int:
    with store.snapshot() as db:
        before, after = (
            set(recipes.stale_ids(db, library.id, wanted_recipe(db, each, store.settings)))
            for each in (library, replace(library, settings=settings))
        )
    return len(after - before)


def _source_settings(options: SourceOptions) -> SourceSettings:
    return SourceSettings.model_construct(**asdict(options))
