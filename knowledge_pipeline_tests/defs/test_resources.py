import dagster as dg
import pytest

from knowledge_pipeline import IngestError, KnowledgeBase, build_defs
from knowledge_pipeline.api.admin.doctor import diagnose
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runs import IN_PROCESS, end_orphans
from knowledge_pipeline_tests.defs.ui import latest_checks, partition_statuses, run_job, run_requested, tick
from knowledge_pipeline_tests.installation import (
    fresh_store,
    kp,
    offer,
    prose,
    put,
    with_settings,
    work_off,
    write,
)


def test_an_asset_admits_files_and_another_searches_them(store, quick_library, tmp_path):
    folder = write(tmp_path / "in", {"a.md": prose("pump"), "empty.md": ""})

    @dg.asset
    def admitted(knowledge_base: KnowledgeBase):
        results = knowledge_base.admit("default", folder, prefix="logs", metadata={"team": "ops"})
        results.append(knowledge_base.admit_bytes("default", "b.md", prose("valve").encode()))
        return {result.name: result.status for result in results}

    @dg.asset
    def found(knowledge_base: KnowledgeBase):
        return {hit.document_name for hit in knowledge_base.search("default", "log", where={"team": "ops"})}

    def value(asset):
        return dg.materialize([asset], resources={"knowledge_base": KnowledgeBase()}).output_for_node(asset.op.name)

    assert value(admitted) == {"logs/a.md": "pending", "logs/empty.md": "rejected", "b.md": "pending"}
    work_off(store)
    assert value(found) == {"logs/a.md"}
    assert KnowledgeBase().library_of("default/b.md@v1").name == "default"


def test_no_raw_value_is_given_from_the_moment_that_a_library_masks(store, quick_library):
    put(store, {"a.md": "Write to dana@example.org about the pump and the valve."})
    knowledge_base, key = KnowledgeBase(), "default/a.md@v1"
    assert "dana@" in knowledge_base.chunks(key)[0].content

    quick_library.configure(pii_mask=True)
    assert "dana@" not in repr(knowledge_base.pages(key))
    with pytest.raises(IngestError, match="are not stored"):
        knowledge_base.chunks(key)
    quick_library.backfill()
    assert "the pump" in knowledge_base.chunks(key)[0].content
    assert "dana@" not in repr(knowledge_base.chunks(key))
    with pytest.raises(IngestError, match=r"there is no document 'a\.md'"):
        knowledge_base.chunks("a.md")


def test_two_prefixes_in_one_project_each_serve_their_own_store(
    cluster, store, quick_library, instance, embedding_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("HR_DATABASE_URL", store.settings.database_url)
    hr = KnowledgeBase(data_dir=str(store.settings.data_dir), database_url=dg.EnvVar("HR_DATABASE_URL"))
    defs = dg.Definitions.merge(build_defs("hr", resource_overrides={"knowledge_base": hr}), build_defs("legal"))
    dg.Definitions.validate_loadable(defs)
    offer(store, {"leave.md": prose("pump")})
    with fresh_store(cluster, tmp_path / "legal") as legal:
        Library(legal, "default").configure(embedding_profile=embedding_server.profile())
        offer(legal, {"contract.md": prose("valve", 2)})

        for prefix, key, count in [("hr", "default/leave.md@v1", 3), ("legal", "default/contract.md@v1", 2)]:
            run_requested(instance, f"{prefix}_documents_sensor", defs)
            assert partition_statuses(instance, f"{prefix}/index", prefix) == ({key}, set())
            assert len(defs.load_asset_value([prefix, "chunks"], partition_key=key, instance=instance)) == count

        job = defs.resolve_job_def("hr_check_settings")
        run = instance.create_run_for_job(job, tags={**job.run_tags, IN_PROCESS: "true"})
        assert end_orphans(instance, legal, Names(("legal",))) == []
        assert end_orphans(instance, store, Names(("hr",))) == [run.run_id]


def test_kp_ingest_feeds_a_prefixed_deployment_in_its_own_instance(quick_library, tmp_path):
    folder, home = write(tmp_path / "in", {"a.md": prose("pump")}), tmp_path / "home"
    home.mkdir()
    assert kp("ingest", folder, KP_KEY_PREFIX="docs/kb", KP_DAGSTER_HOME=str(home)).status == 0

    with dg.DagsterInstance.from_config(str(home)) as theirs:
        assert partition_statuses(theirs, "docs/kb/index", "docs/kb") == ({"default/a.md@v1"}, set())
        assert theirs.get_dynamic_partitions("documents") == []
        assert tick(theirs, "docs_kb_documents_sensor", build_defs(["docs", "kb"])) == []


def test_a_remedy_names_jobs_and_sensors_with_their_prefix(store, quick_library, instance, monkeypatch):
    defs = build_defs("docs/kb")
    offer(store, {"a.md": prose("pump")})
    run_requested(instance, "docs_kb_documents_sensor", defs)
    quick_library.configure(chunk_size=300)
    assert run_job(instance, "docs_kb_check_settings", defs=defs).success
    [stale] = latest_checks(instance, "docs/kb/chunks", "settings_current").values()
    assert stale.evaluation.description.endswith("or the job `docs_kb_refresh_library`")

    instance.add_dynamic_partitions("docs_kb_documents", [f"default/{number}.md@v1" for number in range(100)])
    crowded = with_settings(monkeypatch, KP_KEY_PREFIX="docs/kb", KP_MAX_PARTITIONS=100)
    room = next(part for part in diagnose(crowded) if part.name == "room for partitions")
    assert room.remedy.endswith("turn `docs_kb_partitions_sensor` on, and run `docs_kb_prune_partitions`.")


def test_no_description_names_a_job_or_a_sensor_without_its_prefix():
    repository = build_defs("kb").get_repository_def()
    defined = [*repository.get_all_jobs(), *repository.sensor_defs, *repository.schedule_defs]
    descriptions = " ".join(each.description or "" for each in defined)
    assert [each.name for each in defined if f"`{each.name.removeprefix('kb_')}`" in descriptions] == []


def test_a_dagster_home_that_is_not_there_is_refused(quick_library, tmp_path, monkeypatch):
    library = Library(with_settings(monkeypatch, KP_DAGSTER_HOME=tmp_path / "hoem"), "default")
    with pytest.raises(IngestError, match="hoem, which is not a folder"):
        library.ingest(write(tmp_path / "in", {"a.md": prose("pump")}))
