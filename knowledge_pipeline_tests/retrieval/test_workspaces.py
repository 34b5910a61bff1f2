import numpy as np
import pytest

from knowledge_pipeline.api.search import Question, search_workspace
from knowledge_pipeline.api.workspaces import configure_workspace
from knowledge_pipeline.document import Chunk
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline_tests.embedding_servers import EmbeddingServer
from knowledge_pipeline_tests.llm_servers import serving
from knowledge_pipeline_tests.retrieval.commands import lines, run
from knowledge_pipeline_tests.retrieval.libraries import shelve, unit

RULE = "Shields block arrows."


def ask(store, query, **question):
    return search_workspace(store, "game", Question(query=query, **question))


@pytest.mark.parametrize("way", [{"mode": "dense"}, {"mode": "sparse"}, {"fusion": "weighted"}, {"fusion": "rrf"}])
def test_priority_orders_equal_scores_and_min_priority_narrows_the_scope(store, embedding_server, way):
    for name in ("a", "b", "c"):
        shelve(store, name, embedding_server.profile(), [RULE, f"Only {name} has dragons{name}."])
    for priorities, order in (({"a": 1, "b": 5, "c": 3}, "bca"), ({"a": 9, "b": -1}, "acb")):
        configure_workspace(store, "game", {}, priorities)
        (hit,) = ask(store, "shields", top_k=1, **way).hits
        assert "".join(each.library for each in (hit, *hit.copies)) == order
    assert ask(store, "dragonsb", **way).hits[0].library == "b"
    hits = ask(store, "shields", min_priority=3, **way).hits
    assert {each.library for hit in hits for each in (hit, *hit.copies)} == {"a", "c"}
    assert "lower min_priority" in ask(store, "shields", min_priority=10, **way).note


def test_a_library_with_another_model_wins_only_when_it_has_the_better_answer(store, embedding_server):
    """One model gives all texts a cosine over 0.8, as E5 does. One library is large and one is tiny."""
    embedding_server.dimensions = 512
    with serving(EmbeddingServer()) as narrow:
        narrow.dimensions = 300
        narrow.rewrite = lambda vectors: [[*vector.tolist(), 2.0] for vector in unit(np.array(vectors))]
        chatter = [f"remark{n} on weather{n}" for n in range(60)]
        shelve(store, "lore", narrow.profile(), [*chatter, "Elves sing ballads.", "Arrows were found in old tombs."])
        shelve(store, "rules", embedding_server.profile(), [RULE])
        configure_workspace(store, "game", {}, {"lore": 0, "rules": 0})
        for mode in ("dense", "hybrid"):
            hits = ask(store, "what can block arrows", mode=mode).hits
            assert [hit.library for hit in hits[:2]] == ["rules", "lore"]
            assert hits[0].vector_score < hits[1].vector_score
            assert ask(store, "who can sing ballads", mode=mode).hits[0].content == "Elves sing ballads."


def test_parents_spread_over_small_libraries_still_fill_top_k(store, embedding_server):
    for name in "abcd":
        children = [Chunk(f"{'axe ' * 3}n{n}", 1, 1, parent_text=f"first of {name}") for n in range(4)]
        last = Chunk("an axe among many other things", 1, 1, parent_text=f"second of {name}")
        shelve(store, name, embedding_server.profile(), [*children, last])
    configure_workspace(store, "game", {}, dict.fromkeys("abcd", 0))
    assert len({(hit.library, hit.parent_text) for hit in ask(store, "axe", top_k=8).hits}) == 8


def test_commands_bind_libraries_and_keep_a_workspaces_settings(store, embedding_server):
    for name in ("rules", "lore", "notes"):
        shelve(store, name, embedding_server.profile(), [f"{RULE} So say the {name}."])
    assert lines("ruleset", "set", "七版", "rules", "lore") == [{"name": "七版", "libraries": ["lore", "rules"]}]
    run("workspace", "bind", "game", "--rule-set", "七版", "--priority", 2)
    run("workspace", "bind", "game", "rules", "--priority", 7)
    [shown] = lines("workspace", "set", "game", "top_k=1", "mode=sparse")
    assert shown["bindings"] == [{"library": "rules", "priority": 7}, {"library": "lore", "priority": 2}]
    assert lines("workspace", "show", "game") == lines("workspace", "list") == [shown]
    assert "rules" in run("workspace", "list").stdout

    assert [(hit["library"], hit["vector_score"]) for hit in lines("search", "shields", "-w", "game")] == [
        ("rules", None)
    ]
    assert len(lines("search", "shields", "-w", "game", "--top-k", 5)) == 2
    run("workspace", "unbind", "game", "rules")
    assert [hit["library"] for hit in lines("search", "shields", "-w", "game")] == ["lore"]
    delete_library(store, "lore")
    assert "no library is in scope" in run("search", "shields", "-w", "game").stderr

    assert (
        lines("ruleset", "set", "七版", "notes")
        == lines("ruleset", "list")
        == [{"name": "七版", "libraries": ["notes"]}]
    )
    run("ruleset", "delete", "七版")
    run("workspace", "delete", "game")
    assert lines("ruleset", "list") == lines("workspace", "list") == []
    assert lines("search", "shields", "-l", "notes")


def test_a_mistake_in_a_command_is_named_and_changes_nothing(store, embedding_server):
    shelve(store, "rules", embedding_server.profile(), [RULE])
    for command, error, message in (
        ("workspace set game topk=3", UsageError, "did you mean top_k"),
        ("workspace set game top_k=99999", UsageError, "KP_MAX_TOP_K"),
        ("workspace set game mode=all", UsageError, "hybrid"),
        ("workspace bind game rules ruels", NotFoundError, "no library 'ruels'"),
        ("workspace bind game", UsageError, "name a library"),
        ("workspace bind game --rule-set none", NotFoundError, "no rule set"),
        ("workspace unbind game rules", NotFoundError, "no workspace"),
        ("workspace delete game", NotFoundError, "no workspace"),
        ("ruleset set core rules ruels", NotFoundError, "no library 'ruels'"),
        ("ruleset delete core", NotFoundError, "no rule set"),
        ("search shields -w game", NotFoundError, "no workspace"),
        ("search shields -w game -l rules", UsageError, "not both"),
    ):
        with pytest.raises(error, match=message):
            run(*command.split())
    assert lines("workspace", "list") == lines("ruleset", "list") == []
