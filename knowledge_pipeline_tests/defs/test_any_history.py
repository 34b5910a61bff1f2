"""After any history of changes, cancelled runs and outages, Dagster shows what `kp documents` does."""

import random

import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.ingest.versions.staleness import outdated, request_refresh
from knowledge_pipeline_tests.defs.ui import check_results, partition_statuses, run_requested, tick
from knowledge_pipeline_tests.installation import offer, work_off

NAMES = ["a.json", "b.json", "c.json", "d.json"]


class History:
    def __init__(self, store, library, embedding_server, instance, dice, defs):
        self.store, self.library, self.embedding_server = store, library, embedding_server
        self.instance, self.dice, self.defs = instance, dice, defs

    def upload(self):
        sound = f'{{"note": "Reading {self.dice.random()} was taken at the pump."}}'
        offer(self.store, {self.dice.choice(NAMES): self.dice.choice([sound, sound, f"{{broken {self.dice.random()}"])})

    def delete(self):
        for document in self.dice.sample(self.library.documents(), 1) if self.library.documents() else ():
            self.library.delete(document.name, purge=self.dice.random() < 0.5)

    def change_settings(self):
        self.library.configure(chunk_size=self.dice.randrange(200, 900))

    def refresh(self):
        request_refresh(self.store, "default")

    def run(self):
        run_requested(
            self.instance, self.dice.choice(["documents_sensor", "documents_sensor", "settings_sensor"]), self.defs
        )

    def run_in_an_outage(self):
        self.embedding_server.status = 503
        run_requested(self.instance, defs=self.defs)
        self.embedding_server.status = 200

    def end_a_run_early(self):
        """It is cancelled or dies, perhaps after the work was done but not reported."""
        tick(self.instance, "documents_sensor", self.defs)
        if keys := self.instance.get_dynamic_partitions("documents"):
            ended = self.instance.create_run_for_job(
                self.defs.resolve_job_def("index_documents"), tags=range_tags(keys[self.dice.randrange(len(keys)) :])
            )
            if self.dice.random() < 0.5:
                work_off(self.store)
            self.dice.choice([self.instance.report_run_canceled, self.instance.report_run_failed])(ended)


@pytest.mark.parametrize("seed", range(2))
def test_every_partition_comes_to_agree_with_the_store(store, quick_library, embedding_server, instance, seed):
    dice, defs = random.Random(seed), build_defs()
    history = History(store, quick_library, embedding_server, instance, dice, defs)
    steps = (
        ["upload"] * 4 + ["run", "end_a_run_early"] * 2 + ["delete", "change_settings", "refresh", "run_in_an_outage"]
    )
    for step in ["upload", "upload", "run", *dice.sample(steps, len(steps)), *dice.sample(steps, len(steps) // 2)]:
        getattr(history, step)()
    for _ in range(6):
        if not run_requested(instance, defs=defs) + run_requested(instance, "settings_sensor", defs):
            break
    else:
        pytest.fail("the sensors did not come to rest")

    live = quick_library.documents() + [each for each in quick_library.documents(all_versions=True) if each.is_current]
    live = {f"default/{each.name}@v{each.version}": each for each in live}
    failed = {key for key, each in live.items() if each.error}
    green, red = partition_statuses(instance, "index")
    assert live
    assert (green & live.keys(), red) == (live.keys() - failed, failed)
    stale = {each.document.partition_key for each in outdated(store, "default") if each.document.is_current}
    checked = check_results(instance, "chunks", "settings_current")
    assert {key: checked[key] for key in live} == {key: key not in stale for key in live}
