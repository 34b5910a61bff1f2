import re
from pathlib import Path

import pytest
import yaml

from knowledge_pipeline.api.admin.config import apply_config, dump_config
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline_tests.installation import fresh_store, kp_here, pdf_of, prose, put, rows

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "settings.md"
(EXAMPLE,) = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def file_of(tmp_path):
    (tmp_path / "books").mkdir()

    def write(text):
        (tmp_path / "kp.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "kp.yaml"

    return write


def row_versions(store):
    """Postgres gives a row a new `xmin` whenever it is written."""
    tables = ("libraries", "workspaces", "bindings", "sources")
    return [rows(store, f"SELECT xmin::text FROM kp.{table} ORDER BY 1") for table in tables]


def test_the_manuals_file_is_applied_once_and_its_dump_rebuilds_another_store(store, cluster, file_of, tmp_path):
    first = kp_here("config", "apply", file_of(EXAMPLE), "--json").lines
    assert [(line["action"], line["kind"]) for line in first] == [
        ("create", kind) for kind in ("library", "library", "workspace", "source")
    ]
    dumped = kp_here("config", "dump").stdout
    config = yaml.safe_load(dumped)
    assert (config["libraries"]["rules"]["chunk_size"], config["libraries"]["lore"]["chunk_size"]) == (400, 500)
    assert config["rule_sets"] == {"seventh-edition": ["lore", "rules"]}
    assert config["workspaces"]["campaign"]["bindings"] == {"rules": 10, "lore": 0}
    assert [(each["url"], each["include"], each["every"]) for each in config["sources"]] == [
        ((tmp_path / "books").as_uri(), ["*.pdf"], 10)
    ]

    written = row_versions(store)
    assert [apply_config(store, file_of(text)) for text in (EXAMPLE, dumped)] == [[], []]
    assert row_versions(store) == written
    with fresh_store(cluster, tmp_path / "other") as other:
        apply_config(other, file_of(dumped))
        assert dump_config(other) == dumped


def test_what_the_file_leaves_out_stays(store, file_of):
    apply_config(store, file_of(EXAMPLE))
    expected = yaml.safe_load(dump_config(store))
    smaller = """
        libraries: {rules: {chunk_overlap: 20}}
        rule_sets: {seventh-edition: rules}
        workspaces: {campaign: {bindings: {lore: 3}}}
        sources: [{library: rules, url: books/, every: 60}]
    """
    assert [change.changes for change in apply_config(store, file_of(smaller))] == [
        {"chunk_overlap": {"from": 50, "to": 20}},
        {"bindings.lore": {"from": 0, "to": 3}},
        {"every": {"from": 10, "to": 60}},
    ]
    expected["libraries"]["rules"]["chunk_overlap"] = 20
    expected["workspaces"]["campaign"]["bindings"]["lore"] = 3
    expected["sources"][0]["every"] = 60
    assert yaml.safe_load(dump_config(store)) == expected


@pytest.mark.parametrize(
    ("setting", "stale"),
    [("chunk_size: 300", 2), ("pdf_engine: pdfplumber", 1), ("purpose: lore", 0), ("embedding_profile: other", 2)],
)
def test_a_dry_run_writes_nothing_and_counts_the_documents_that_go_stale(store, quick_library, file_of, setting, stale):
    put(store, {"a.md": prose("pump", 1), "b.pdf": pdf_of("Tides are posted weekly.")})
    file, written = file_of(f"libraries: {{default: {{{setting}}}}}"), row_versions(store)
    said = kp_here("config", "apply", file, "--dry-run").stdout
    assert "Would change the library default" in said
    assert (f"would go stale: {stale}" in said, row_versions(store)) == (True, written)
    assert [change.stale for change in apply_config(store, file)] == [stale]
    assert library_info(store, "default").stale_strategy_docs == stale


def test_a_dry_run_or_a_dump_creates_no_store(tmp_path, monkeypatch, file_of):
    monkeypatch.setenv("KP_DATA_DIR", str(tmp_path / "data"))
    assert len(kp_here("config", "apply", file_of(EXAMPLE), "--dry-run", "--json").lines) == 4
    assert (kp_here("config", "dump").status, (tmp_path / "data").exists()) == (1, False)


def test_no_secret_is_printed_and_a_hidden_one_survives_its_dump(store, file_of):
    url = "https://ann:hunter2@models.example.org/v1?key=hunter3"
    Library(store, "a").configure(embedding_profile={"model": "m", "base_url": url})
    token, _ = create_token(store, "a", can_write=True)
    dumped = dump_config(store)
    changed = kp_here("config", "apply", file_of(dumped.replace("model: m", "model: n")))
    assert ("models.example.org" in changed.stdout, re.search(f"hunter|{token}", dumped + str(changed))) == (True, None)
    profile = library_info(store, "a").settings.embedding_profile
    assert (profile.model, profile.base_url) == ("n", url)
    with pytest.raises(UsageError, match="api_key_env"):
        apply_config(store, file_of(dumped.replace("models.example", "elsewhere.example")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_they_were_typed_however_the_file_was_saved(store, file_of, encoding):
    text = "libraries:\r\n  no: &base {purpose: 1.10, ocr: off}\r\n  010: {<<: *base, ocr: yes}\r\n  员工手册:\r\n"
    apply_config(store, file_of(text.encode(encoding)))
    found = yaml.safe_load(dump_config(store))["libraries"]
    assert {name: (each["purpose"], each["ocr"]) for name, each in found.items()} == {
        "no": ("1.10", False),
        "010": ("1.10", True),
        "员工手册": (None, True),
    }
    assert apply_config(store, file_of(dump_config(store))) == []


FAULTS = {
    "  b: {chunksize: 1}": "library b: there is no setting 'chunksize'; did you mean chunk_size?",
    "  b: {chunk_strategy: best}": "library b: ",
    '  b: {purpose: "\\0"}': "not text",
    "  b/c:": "cannot be a name",
    "  atlas:": "line 3: atlas is given twice",
    "  b:\u00a0x\n  c:": "line 3 has a no-break space",
    "\tb:": "line 3: ",
    "  b: !!python/object/apply:os.getcwd []": "line 3: could not determine a constructor",
    "workspace: {}": "did you mean workspaces?",
    "workspaces: {w: {bindings: {atlsa: 1}}}": "workspace w: the library 'atlsa' is neither",
    "workspaces: {w: {top_k: 5000}}": "KP_MAX_TOP_K",
    "rule_sets: {x: [atlas], y: [atlas]}": "can have only one",
    "sources: [{library: atlas}]": "source 1: give its `library` and its `url`",
    "sources: [{library: atlas, url: gone}]": "there is no folder",
    "sources: [{library: atlas, url: books}, {library: atlas, url: ./books}]": "source 2: atlas is given",
    "sources: [{library: atlas, url: 's3://ann:hunter2@bucket/a'}]": "no credentials",
}


def test_a_fault_anywhere_is_named_and_nothing_is_applied(store, file_of):
    empty = dump_config(store)
    for fault, words in FAULTS.items():
        with pytest.raises(UsageError, match=f"kp.yaml: .*{re.escape(words)}") as refused:
            apply_config(store, file_of(f"libraries:\n  atlas:\n{fault}\n"))
        assert ("hunter2" in refused.value.message, dump_config(store)) == (False, empty), fault
    with pytest.raises(UsageError, match="expected the sections"):
        apply_config(store, file_of(""))  # what a failed dump leaves
