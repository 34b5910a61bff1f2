"""Whatever is done to a library, no group reads a text that nobody gave it, and a result tells each change."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field, replace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from knowledge_pipeline.api.ingest import ingest, offers_of, restore_version, upload
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import change_source, sync_sources
from knowledge_pipeline.api.types import Upload
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline_tests.installation import rows, work_off, write
from knowledge_pipeline_tests.parsing.office.files import zipped

NUMBERS = itertools.count()
EVERYONE = frozenset({"hr", "legal", "staff", "outsider"})
UNSET = object()
READERS = st.sampled_from([["hr"], ["legal"], ["staff"], ["hr", "legal"], []])
RULES = st.sampled_from([(), ("hr/=hr",), ("hr/=hr", "staff"), ("hr/=legal", "open/=staff,hr")])
FOLDERS = st.sampled_from(["", "hr/", "open/", "pack.zip/", "pack.zip/hr/"])
UPLOADS = st.sampled_from(["up/a.txt", "up/b.txt"])


@dataclass
class Document:
    """What the model knows of a document. Each of `states` is (text, a person's readers, tags); the last is the newest.

    A text of None is a version that fails.
    """

    states: list = field(default_factory=list)
    ruled: frozenset = EVERYONE
    is_deleted: bool = False
    answers: bool = False

    def readers(self, state=-1):
        by_hand = self.states[state][1]
        return self.ruled if by_hand is UNSET else by_hand

    def add(self, text, readers=None, tags=None):
        _, by_hand, kept = self.states[-1] if self.states else (None, UNSET, {})
        self.states.append((text, by_hand if readers is None else groups(readers), kept | (tags or {})))
        self.is_deleted, self.answers = False, self.answers or text is not None


def groups(readers):
    """Those whom a request names. An empty list opens a document."""
    return frozenset(readers or EVERYONE)


def stored(readers):
    return EVERYONE if readers is None else frozenset(readers)


class Labels(RuleBasedStateMachine):
    """Each step on the followed folder ends with a sync. Every text is written once, so it can be traced."""

    def __init__(self, store, embedding_server, folder):
        super().__init__()
        self.store, self.name = store, f"library{next(NUMBERS)}"
        self.folder, self.library = write(folder / self.name, {"keep.txt": "Kept."}), Library(store, self.name)
        self.library.configure(visual=False, embedding_profile=embedding_server.profile())
        self.files, self.documents, self.rules = {}, defaultdict(Document), ()
        self.given = defaultdict(set, {"Kept.": set(EVERYONE)})  # all groups that each text was ever given to
        self.told, self.shown = set(), {}
        change_source(store, self.name, str(self.folder), {})

    def ruled(self, path):
        for pattern, _, names in (each.rpartition("=") for each in self.rules):
            if not pattern or pattern in path:
                return frozenset(names.split(","))
        return None

    def tell(self, *results):
        self.told |= {each.name for each in results if any(note.startswith("readers_") for note in each.notes)}

    def sync(self):
        members = {path[9:]: text for path, text in self.files.items() if path.startswith("pack.zip/")}
        for path in self.folder.rglob("*.txt"):
            if str(path.relative_to(self.folder)) not in (*self.files, "keep.txt"):
                path.unlink()
        write(self.folder, {path: text for path, text in self.files.items() if not path.startswith("pack.zip/")})
        write(self.folder, {"pack.zip": zipped({"keep.txt": "Kept."} | members)})
        for _ in range(2):
            self.tell(*sync_sources(self.store, self.name))
            work_off(self.store)

    def enter_file(self, path, fails):
        self.files[path] = " " * (next(NUMBERS) + 1) if fails else f"Text {next(NUMBERS)}."
        document = self.documents[path]
        document.add(None if fails else self.files[path])
        document.ruled = self.ruled(path) or document.ruled
        self.sync()

    def names(self, keep=lambda name, document: True):
        return sorted(name for name, document in self.documents.items() if document.states and keep(name, document))

    def live(self):
        return self.names(lambda name, document: not document.is_deleted)

    def good_files(self):
        return [name for name in self.live() if self.documents[name].states[-1][0] == self.files.get(name, "")]

    @rule(folder=FOLDERS)
    def add_file(self, folder):
        self.enter_file(f"{folder}{next(NUMBERS)}.txt", fails=False)

    @precondition(lambda self: self.files)
    @rule(data=st.data(), fails=st.booleans())
    def edit_file(self, data, fails):
        self.enter_file(data.draw(st.sampled_from(sorted(self.files))), fails)

    @precondition(lambda self: self.good_files())
    @rule(data=st.data(), folder=FOLDERS)
    def rename_or_archive(self, data, folder):
        old, new = data.draw(st.sampled_from(self.good_files())), f"{folder}{next(NUMBERS)}.txt"
        self.files[new], document = self.files.pop(old), self.documents.pop(old)
        text, by_hand, tags = document.states[-1]
        if by_hand == EVERYONE and self.ruled(new) not in (None, document.ruled):
            document.states[-1] = (text, UNSET, tags)
        self.documents[new], document.ruled = document, self.ruled(new) or document.ruled
        self.shown[new] = self.shown.pop(old)
        self.sync()

    @rule(rules=RULES)
    def change_rules(self, rules):
        self.rules = rules
        notes = change_source(self.store, self.name, str(self.folder), {"readers": rules}).notes
        for name in self.files:
            self.documents[name].ruled = self.ruled(name) or self.documents[name].ruled
        self.told |= set(self.files) if any(note.startswith("readers_changed") for note in notes) else set()

    @rule(
        name=UPLOADS, readers=st.none() | READERS, tag=st.sampled_from("xy"), fails=st.booleans(), by_name=st.booleans()
    )
    def upload_or_ingest(self, name, readers, tag, fails, by_name):
        text, tags = " " * (next(NUMBERS) + 1) if fails else f"Text {next(NUMBERS)}.", {tag: str(next(NUMBERS))}
        if by_name:
            file = write(self.folder.with_suffix(".in"), {name: text}) / name
            self.tell(*ingest(self.store, self.name, offers_of(self.store, [file], "up", tags, readers=readers)))
        else:
            offered = replace(Upload.of_bytes(name, text.encode()), metadata=tags, readers=readers)
            self.tell(*upload(self.store, self.name, [offered]))
        self.documents[name].add(None if fails else text, readers, tags)
        work_off(self.store)

    @precondition(lambda self: self.live())
    @rule(data=st.data(), readers=READERS, tag=st.sampled_from("yz"))
    def update(self, data, readers, tag):
        name = data.draw(st.sampled_from(self.live()))
        self.tell(self.library.update(name, readers=readers, metadata={tag: "set"}))
        document = self.documents[name]
        document.states = [(text, groups(readers), tags | {tag: "set"}) for text, _, tags in document.states]

    @precondition(lambda self: set(self.live()) & set(self.files))
    @rule(data=st.data())
    def hand_back(self, data):
        name = data.draw(st.sampled_from(sorted(set(self.live()) & set(self.files))))
        self.tell(self.library.update(name, readers_from_source=True))
        document = self.documents[name]
        document.states = [(text, UNSET, tags) for text, _, tags in document.states]
        document.ruled = self.ruled(name) or EVERYONE

    def discardable(self):
        return self.names(lambda name, document: document.answers and document.states[-1][0] is None)

    @precondition(lambda self: self.discardable())
    @rule(data=st.data())
    def discard(self, data):
        name = data.draw(st.sampled_from(self.discardable()))
        self.tell(self.library.discard(name))
        while self.documents[name].states[-1][0] is None:
            self.documents[name].states.pop()
        self.told.add(name)  # the listing goes back to a version whose readers it did not show

    @precondition(lambda self: self.live())
    @rule(data=st.data())
    def delete(self, data):
        name = data.draw(st.sampled_from(self.live()))
        self.library.delete(name)
        self.documents[name].is_deleted, self.documents[name].answers = True, False

    def restorable(self):
        return self.names(lambda name, each: each.is_deleted and any(text for text, _, _ in each.states))

    @precondition(lambda self: self.restorable())
    @rule(data=st.data())
    def restore(self, data):
        name = data.draw(st.sampled_from(self.restorable()))
        self.tell(*restore_version(self.store, self.name, name))
        work_off(self.store)
        document = self.documents[name]
        good = max(at for at, (text, _, _) in enumerate(document.states) if text)
        readers = document.readers(good) & document.readers() or document.readers(good)
        document.add(document.states[good][0], None if readers == document.readers() else readers)

    @invariant()
    def the_rule_holds(self):
        listed = {each.name: each for each in self.library.documents() if not each.name.endswith("keep.txt")}
        assert sorted(listed) == self.live()
        for name, document in self.documents.items():
            for at, (text, _, _) in enumerate(document.states):
                self.given[text] |= document.readers(at)
            if name in listed:
                readers = stored(listed[name].readers)
                assert (name, readers, listed[name].metadata) == (name, document.readers(), document.states[-1][2])
                assert self.shown.setdefault(name, readers) == readers or name in self.told
                self.shown[name] = readers
            elif name in self.told:
                self.shown.pop(name, None)
        self.told.clear()
        query = "SELECT content, readers FROM current_chunks WHERE library = %s"
        for row in rows(self.store, query, self.name):
            assert stored(row["readers"]) <= self.given[row["content"]]

    def teardown(self):
        for group in EVERYONE:
            for hit in self.library.search("text", mode="sparse", top_k=100, groups=[group]):
                assert group in self.given[hit.content]
        assert find_flaws(self.store) == []
        delete_library(self.store, self.name)


def test_no_group_reads_a_text_that_nobody_gave_it(store, embedding_server, tmp_path, pytestconfig):
    quick = settings(
        max_examples=pytestconfig.getoption("histories"),
        stateful_step_count=25,
        derandomize=True,
        phases=[Phase.generate],  # shrinking against a real database takes many minutes
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Labels(store, embedding_server, tmp_path), settings=quick)
