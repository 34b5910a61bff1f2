"""Whatever was done to a library, its index equals one that is built from nothing."""

import itertools

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline_tests.installation import offer, prose, put, rows, work_off

NUMBERS = itertools.count()
NAMES = st.sampled_from(["a.md", "b.md", "c.txt"])
PARAGRAPHS = st.sampled_from(
    [prose("pump", 1), prose("valve", 1), "# Tanks", "仓库每周一盘点。", "Call 13812345678 now."]
)
CHANGES = st.sampled_from(
    [
        *({"chunk_strategy": strategy} for strategy in ("recursive", "fixed", "parent_child", "semantic")),
        *({"chunk_size": size} for size in (120, 500)),
        *({"pii_mask": mask} for mask in (True, False)),
    ]
)


class History(RuleBasedStateMachine):
    def __init__(self, store, embedding_server):
        super().__init__()
        self.store, self.embedding_server = store, embedding_server
        self.library = self.new_library()
        self.texts = {}  # what each name should hold
        self.versions = {}  # what can be restored

    def new_library(self, **chosen):
        library = Library(self.store, f"library{next(NUMBERS)}")
        library.configure(**{"visual": False, "embedding_profile": self.embedding_server.profile(), **chosen})
        return library

    def index_of(self, library):
        query = """
            SELECT document_name, content, section_title, parent_text FROM current_chunks WHERE library = %s
            ORDER BY document_name, chunk_index
        """
        hits = library.search("pump valve 盘点 call", mode="sparse", top_k=100)
        # Of equal copies, the one that arrived first is shown.
        found = ((sorted([hit.document_name, *(each.document_name for each in hit.copies)]), hit.score) for hit in hits)
        return rows(self.store, query, library.name), sorted((names, round(score, 6)) for names, score in found)

    def enter(self, name, text, admission):
        self.texts[name] = text
        [document] = [each for each in self.library.documents() if each.id == admission.document_id]
        self.versions[name, document.version] = text

    @rule(name=NAMES, paragraphs=st.lists(PARAGRAPHS, min_size=1, max_size=4))
    def admit(self, name, paragraphs):
        text = "\n\n".join(paragraphs)
        self.enter(name, text, *offer(self.store, {name: text}, self.library.name))

    @precondition(lambda self: self.texts)
    @rule(data=st.data(), paragraph=PARAGRAPHS)
    def edit(self, data, paragraph):
        name = data.draw(st.sampled_from(sorted(self.texts)))
        self.admit(name, [self.texts[name], paragraph])
        work_off(self.store)

    @precondition(lambda self: self.versions)
    @rule(data=st.data())
    def restore(self, data):
        name, version = data.draw(st.sampled_from(sorted(self.versions)))
        self.enter(name, self.versions[name, version], restore(self.store, self.library.name, name, version))

    @precondition(lambda self: self.texts)
    @rule(data=st.data(), purge=st.booleans())
    def delete(self, data, purge):
        name = data.draw(st.sampled_from(sorted(self.texts)))
        self.library.delete(name, purge=purge)
        del self.texts[name]
        self.forget_the_lost()

    @rule(changes=CHANGES, model=st.sampled_from(["one", "two"]))
    def change_settings(self, changes, model):
        self.library.configure(**changes, embedding_profile=self.embedding_server.profile(model=model))

    @rule()
    def run(self):
        work_off(self.store)
        query = "SELECT DISTINCT document_name FROM current_chunks WHERE library = %s"
        assert {row["document_name"] for row in rows(self.store, query, self.library.name)} == self.texts.keys()

    @rule()
    def gc(self):
        collect_garbage(self.store)
        self.forget_the_lost()

    @rule()
    def backfill(self):
        request_refresh(self.store, self.library.name)
        work_off(self.store)
        info = library_info(self.store, self.library.name)
        from_nothing = self.new_library(**info.settings.model_dump())
        put(self.store, self.texts, from_nothing.name)
        assert (info.stale_strategy_docs, self.index_of(self.library)) == (0, self.index_of(from_nothing))
        delete_library(self.store, from_nothing.name)

    @invariant()
    def the_tables_agree(self):
        assert find_flaws(self.store) == []

    def forget_the_lost(self):
        kept = {(document.name, document.version) for document in self.library.documents(all_versions=True)}
        self.versions = {version: text for version, text in self.versions.items() if version in kept}

    def teardown(self):
        self.backfill()
        delete_library(self.store, self.library.name)


def test_the_index_always_equals_one_built_from_nothing(store, embedding_server):
    quick = settings(
        max_examples=8,
        stateful_step_count=20,
        derandomize=True,
        phases=[Phase.generate],  # shrinking against a real database takes many minutes
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(store, embedding_server), settings=quick)
