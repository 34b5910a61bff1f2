import ast

import pytest

from knowledge_pipeline import IngestError, parse, plugins
from knowledge_pipeline.chunking import ChunkTools, chunk_document
from knowledge_pipeline.document import Block, BlockKind, Box, Page, ParsedDocument
from knowledge_pipeline.ingest.versions.staleness import outdated, request_refresh
from knowledge_pipeline.settings import ChunkSettings, load_settings
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline_tests.installation import kp_here, prose, put, work_off, write
from knowledge_pipeline_tests.plugin_packages import EXAMPLE, SUBTITLES, plugin_package

PARSER = "run = lambda request: ParsedDocument((Page(1, (Block(BlockKind.PARAGRAPH, {!r}),)),))"
CHUNKER = "run = lambda parsed, settings, tools: [Chunk({!r}, 1, 1)]"


def states(library):
    """Return each document's status, its error's code, and whether it is stale."""
    stale = {each.document.name for each in outdated(open_store(load_settings()), "default")}
    return {
        each.name: (each.status, each.error and each.error.code, each.name in stale) for each in library.documents()
    }


def backfill(store):
    request_refresh(store, "default")
    work_off(store)


def test_the_example_package_adds_a_format_and_a_strategy(store, quick_library, subtitles_plugin, use_plugins):
    use_plugins(subtitles_plugin)
    quick_library.configure(chunk_strategy="per_block")
    put(store, {"harbour.SRT": SUBTITLES.replace("\n", "\r\n").encode("utf-16"), "empty.srt": "no cues"})
    [hit] = quick_library.search("breakwater", mode="sparse")
    assert (hit.content, hit.section_title) == ("Tugs wait inside the breakwater.", "At 00:01:00")
    assert states(quick_library) == {"empty.srt": ("failed", "corrupt", False), "harbour.SRT": ("ready", None, False)}


def test_the_example_imports_only_public_names():
    nodes = (node for file in EXAMPLE.glob("kp_subtitles/*.py") for node in ast.walk(ast.parse(file.read_text())))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "knowledge_pipeline" in node.module]
    assert {node.module for node in imports} == {"knowledge_pipeline.plugins"}
    assert {alias.name for node in imports for alias in node.names} <= set(plugins.__all__)


def test_a_new_version_of_a_parser_makes_only_its_documents_stale(store, quick_library, use_plugins, tmp_path):
    use_plugins(plugin_package(tmp_path / "1", "logs", PARSER.format("First reading"), parser="trc"))
    put(store, {"a.trc": "x", "b.md": prose("pump")})
    use_plugins(plugin_package(tmp_path / "2", "logs", PARSER.format("Better reading"), "1.1", parser="trc"))
    assert states(quick_library) == {"a.trc": ("ready", None, True), "b.md": ("ready", None, False)}
    backfill(store)
    assert [hit.content for hit in quick_library.search("better", mode="sparse")] == ["Better reading"]

    use_plugins()
    backfill(store)
    assert [hit.content for hit in quick_library.search("better", mode="sparse")] == ["Better reading"]
    assert states(quick_library)["b.md"] == ("ready", None, False)


def test_a_new_version_of_a_strategy_cuts_again_and_a_removed_one_falls_back(
    store, quick_library, use_plugins, tmp_path
):
    use_plugins(plugin_package(tmp_path / "1", "cuts", CHUNKER.format("First cut"), chunker="mine"))
    quick_library.configure(chunk_strategy="mine")
    put(store, {"a.md": prose("pump", 1)})
    use_plugins(plugin_package(tmp_path / "2", "cuts", CHUNKER.format("Better cut"), "1.1", chunker="mine"))
    assert states(quick_library) == {"a.md": ("ready", None, True)}
    backfill(store)
    assert [hit.content for hit in quick_library.search("cut", mode="sparse")] == ["Better cut"]

    use_plugins()
    quick_library.configure(chunk_size=400)
    backfill(store)
    [document] = quick_library.documents()
    assert (document.chunk_strategy, "no installed plug-in" in document.notes[0]) == ("recursive", True)
    with pytest.raises(IngestError, match="there is no strategy 'mine'"):
        quick_library.configure(chunk_strategy="mine")


def test_broken_plugins_are_named_by_doctor_and_cost_only_their_documents(store, quick_library, use_plugins, tmp_path):
    plugin_package(tmp_path, "lacking", "import absent_module", parser="aaa", chunker="lacking")
    plugin_package(tmp_path, "crashing", "import os; os.abort()", parser="bbb")
    plugin_package(tmp_path, "greedy", PARSER.format("Taken over"), parser="md")
    plugin_package(tmp_path, "rival_one", PARSER.format("One"), parser="ccc")
    plugin_package(tmp_path, "rival_two", PARSER.format("Two"), parser=".CCC")
    use_plugins(plugin_package(tmp_path, "sound", PARSER.format("Sound"), parser="ddd"))
    put(store, {"a.aaa": "x", "b.bbb": "x", "c.ccc": "x", "d.ddd": "x", "e.md": prose("pump")})
    assert [state[:2] for state in states(quick_library).values()] == [
        ("failed", "plugin_failed"),
        ("failed", "parser_crashed"),
        ("failed", "plugin_failed"),
        ("ready", None),
        ("ready", None),
    ]
    assert quick_library.search("pump", mode="sparse")

    parts = {line["name"]: line for line in kp_here("doctor", "--json").lines if "plug-in" in line["name"]}
    assert {name: part["remedy"] for name, part in parts.items()} == {
        "parser plug-in .aaa": "repair or uninstall lacking 1.0",
        "parser plug-in .bbb": "repair or uninstall crashing 1.0",
        "parser plug-in .ccc": "repair or uninstall rival_one 1.0 and rival_two 1.0",
        "parser plug-in .ddd": None,
        "parser plug-in .md": "repair or uninstall greedy 1.0",
        "chunker plug-in lacking": "repair or uninstall lacking 1.0",
    }
    assert "absent_module" in parts["parser plug-in .aaa"]["detail"]


def test_a_parser_that_fails_or_returns_nonsense_is_named_without_the_documents_text(use_plugins, tmp_path):
    faults = {
        "raises": ("int(request.path.read_text())", "failed with ValueError"),
        "text": ("request.path.read_text()", "other than a ParsedDocument"),
        "pages": ("ParsedDocument((Page(0),))", "not numbered"),
        "ragged": ("ParsedDocument([Page(1, [Block('table', table=Table(['a'], [['b', 'c']]))])])", "do not match"),
    }
    for name, (result, _) in faults.items():
        use_plugins(plugin_package(tmp_path, f"{name}_plugin", f"run = lambda request: {result}", parser=name))
    for name, (_, cause) in faults.items():
        error = parse(write(tmp_path, {f"a.{name}": "confidential"}) / f"a.{name}").error
        assert (error.code, f"{name}_plugin 1.0" in error.message, cause in error.message) == (
            "plugin_failed",
            True,
            True,
        )
        assert "confidential" not in error.message


class WordEncoder:
    max_tokens = 5

    def count_tokens(self, texts):
        return [len(text.split()) for text in texts]


BOX = Box(1, (0, 0, 1, 1))
NOTICE = ParsedDocument((Page(1, (Block(BlockKind.PARAGRAPH, "Pilots board at noon.", boxes=(BOX,)),)),))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("__import__('sys').exit(3)", "failed with SystemExit"),
        ("['Pilots']", "other than a list of Chunk"),
        ("[]", "no chunks"),
        ("[Chunk('Pilots\\0', 1, 1)]", "control characters"),
        ("[Chunk('Pilots', 1, 2)]", "pages that the document lacks"),
        ("[Chunk('Pilots ' * 6, 1, 1)]", "longer than the embedding model can read"),
    ],
)
def test_a_strategy_that_fails_or_returns_nonsense_falls_back_with_a_note(use_plugins, tmp_path, result, cause):
    use_plugins(plugin_package(tmp_path, "cuts", f"run = lambda parsed, settings, tools: {result}", chunker="mine"))
    chunking = chunk_document(NOTICE, ChunkSettings(chunk_strategy="mine"), ChunkTools(WordEncoder()))
    assert (chunking.strategy, chunking.chunks[0].content) == ("recursive", "Pilots board at noon.")
    assert "cuts 1.0" in chunking.notes[0].message
    assert cause in chunking.notes[0].message


def test_a_chunk_gets_the_boxes_of_the_blocks_that_it_names(use_plugins, subtitles_plugin):
    use_plugins(subtitles_plugin)
    [chunk] = chunk_document(NOTICE, ChunkSettings(chunk_strategy="per_block")).chunks
    assert chunk.boxes == (BOX,)
