import pytest

from knowledge_pipeline.api import changes
from knowledge_pipeline.api.libraries import library_info, set_library
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.evaluation.comparison import compare
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline.rollout.alarms import post_alarms
from knowledge_pipeline.rollout.legs import compare_legs, describe_falls
from knowledge_pipeline.rollout.watch import watch
from knowledge_pipeline_tests.defs.test_failures import hook  # noqa: F401
from knowledge_pipeline_tests.installation import put, rows, with_settings
from knowledge_pipeline_tests.rollout.handbook import QUESTIONS, keep, refresh, sentence, text

pytestmark = pytest.mark.slow


def state(store):
    info = library_info(store, "default")
    return info.last_change, info.index_model, [alarm.kind for alarm in changes.alarms(store, "default")]


@pytest.mark.parametrize(
    ("lost", "won", "count", "verdict"),
    [
        *[
            (lost, won, count, "too close to call")
            for lost, won, count in ((1, 0, 1), (3, 0, 3), (12, 6, 100), (0, 0, 9))
        ],
        *[(4, 0, 4, "worse"), (6, 0, 100, "worse"), (1, 12, 100, "better")],
    ],
)
def test_a_verdict_needs_more_than_chance(lost, won, count, verdict):
    before = {n: float(n < lost) for n in range(count)}
    found = compare(before, {n: float(lost <= n < lost + won) for n in range(count + 5)})
    assert (found.verdict, found.questions, len(found.lost), len(found.gained)) == (verdict, count, lost, won)


def test_probes_hold_noise_and_the_old_index_takes_uploads_until_it_is_accepted(store, handbook, noisy):
    handbook.configure(embedding_profile=noisy.profile(model="noise"))
    refresh(store)
    handbook.configure(purpose="lore")
    put(store, {"tank.md": text("tank", 1)})
    assert state(store) == ("held", "bag-of-words", ["change"])
    assert handbook.search(sentence("tank", 1), mode="dense")[0].document_name == "tank.md"
    assert changes.accept(store, "default")
    assert state(store) == ("accepted", "noise", [])


def test_a_rollback_to_settings_that_were_held_does_not_slip_past_the_gate(store, handbook, noisy):
    for change in ({"embedding_profile": noisy.profile(model="noise")}, {"chunk_size": 400}):
        handbook.configure(**change)
        refresh(store)
    for expected in (("held", "bag-of-words", ["change"]), ("live", "bag-of-words", [])):
        changes.roll_back(store, "default")
        refresh(store)
        assert state(store) == expected
    assert len(rows(store, "SELECT FROM kp.generations")) == 1


def test_a_wrong_query_prompt_is_held_and_a_harmless_one_applies_at_once(store, handbook, embedding_server):
    def prompt_in_use():
        handbook.search("tides", mode="dense")
        return embedding_server.texts[-1].removesuffix("tides")

    keep(store, QUESTIONS)
    handbook.configure(embedding_profile=embedding_server.profile(query_prompt="query: "))
    assert (state(store)[0], prompt_in_use()) == ("live", "query: ")
    wrong = embedding_server.profile(query_prompt="the is checked " * 50 + text("pump") * 3)
    assert "is held" in set_library(store, "default", {"embedding_profile": wrong.model_dump()})[1][0]
    assert (state(store)[0], prompt_in_use()) == ("held", "query: ")


def test_a_strategy_that_scores_worse_is_live_and_raises_the_alarm(store, handbook):
    keep(store, [each | {"answer": f"{each['query'].split()[0]} .* slow"} for each in QUESTIONS])
    handbook.configure(chunk_strategy="fixed", chunk_size=30, chunk_overlap=0)
    refresh(store)
    assert state(store) == ("worse", "bag-of-words", ["change"])
    assert "questions/hybrid fell from 1.000 to 0.000" in changes.alarms(store, "default")[0].message


def test_a_tiny_library_is_not_held_and_a_move_from_a_dead_model_goes_live(
    store, quick_library, embedding_server, noisy
):
    put(store, {f"{n}.md": sentence("pump", n) for n in range(3)})
    quick_library.configure(embedding_profile=noisy.profile(model="noise"))
    refresh(store)
    assert state(store) == ("live", "noise", [])
    noisy.status = 401
    quick_library.configure(embedding_profile=embedding_server.profile())
    refresh(store)
    assert state(store) == ("live", "bag-of-words", [])


def test_noise_is_held_though_the_old_model_is_down_and_was_never_scored(store, handbook, embedding_server, noisy):
    embedding_server.status, profile = 401, noisy.profile(model="noise")
    assert (
        changes.plan(store, "default", {"embedding_profile": profile.model_dump()}, is_scored=True).passes_gate is False
    )
    handbook.configure(embedding_profile=profile)
    refresh(store)
    assert state(store) == ("held", "bag-of-words", ["change"])
    assert "the search by words stands in" in changes.alarms(store, "default")[0].message
    assert build_report(store, "default").model == "bag-of-words"

    noisy.rewrite, noisy.dimensions = lambda vectors: vectors, 512
    handbook.configure(embedding_profile=noisy.profile(model="sound"))
    refresh(store)
    assert state(store) == ("live", "sound", [])


@pytest.mark.parametrize(
    ("differs", "questions", "is_held"),
    [("prompt", 0, True), ("prompt", 5, True), ("prompt", 40, False), ("model", 0, False), ("chunks", 0, False)],
)
def test_a_small_fall_on_probes_holds_a_prompt_that_no_questions_vouch_for(differs, questions, is_held):
    before = {"probes/dense": dict.fromkeys(range(32), 1.0), "questions/dense": dict.fromkeys(range(questions), 1.0)}
    after = before | {"probes/dense": {n: 0.5 if n < 12 else 1.0 for n in range(32)}}
    assert bool(describe_falls(compare_legs(before, after), differs)) is is_held


def test_a_model_that_cannot_be_scored_waits(store, handbook, embedding_server):
    embedding_server.refuses = lambda request: request["input"][0].startswith("q: ")
    handbook.configure(embedding_profile=embedding_server.profile(model="next", query_prompt="q: "))
    refresh(store)
    assert state(store) == ("pending", "bag-of-words", ["change"])
    embedding_server.refuses = lambda request: False
    put(store, {"tank.md": text("tank", 1)})
    assert state(store) == ("live", "next", [])


def test_a_rollback_keeps_masking_and_gc_frees_its_caches_after_thirty_days(store, handbook):
    handbook.configure(chunk_size=200)
    refresh(store)
    assert collect_garbage(store).vectors == 0
    rows(store, "UPDATE kp.changes SET ended_at = ended_at - interval '31 days' RETURNING id")
    assert collect_garbage(store).vectors == 16
    handbook.configure(pii_mask=True, chunk_size=300)
    changes.roll_back(store, "default")
    settings = library_info(store, "default").settings
    assert (settings.pii_mask, settings.chunk_size) == (True, 200)
    set_library(store, "new", {"chunk_size": 300})
    with pytest.raises(UsageError, match="no change to roll back"):
        changes.roll_back(store, "new")


def test_a_notice_waits_for_its_receiver(handbook, embedding_server, hook, monkeypatch):  # noqa: F811
    store, embedding_server.status, hook.statuses = with_settings(monkeypatch), 401, [503]
    assert list(watch(store, "default")) == ["probes/sparse"]
    assert post_alarms(store) is None
    rows(store, "UPDATE kp.alarms SET tell_at = now() RETURNING kind")
    assert [post_alarms(store) for _ in range(2)] == ["Told the webhook of the alarm in default.", None]
    assert ["could not be scored" in notice["text"] for notice in hook.notices] == [True, True]
