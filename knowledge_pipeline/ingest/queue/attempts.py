"""Claims a document's task, runs its stages, and records how the attempt ended."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from knowledge_pipeline import retries
from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.queue.carry import carry_to_next_index
from knowledge_pipeline.ingest.queue.runs import Attempt, Run
from knowledge_pipeline.ingest.stages.stage import Stage
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.gaps import failure_remedy
from knowledge_pipeline.ingest.versions.staleness import changed_inputs_of
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.tasks import OvertakenError, Report, Task, TaskKind

BUSY_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reported:
    stage: str
    report: Report


@dataclass(frozen=True, slots=True)
class Failed:
    """A stage failed. `is_final` is False if the document will get another attempt."""

    stage: str
    fault: Fault
    is_final: bool
    remedy: str = ""

    @property
    def explanation(self) -> str:
        return ". ".join(filter(None, [self.fault.message, self.remedy]))


Outcome = Reported | Failed


def work_on(run: Run, kind: TaskKind, key: str) -> Iterator[Outcome]:
    """Run and report every selected stage of a partition, even one that needs no work. Stop at the first failure."""
    for outcome in _outcomes(run, kind, key):
        if isinstance(outcome, Failed) and outcome.is_final and kind == "text":
            if "index" in run.stages:
                carry_to_next_index(run, key)
            if not outcome.fault.retryable:
                with run.store.transaction() as db:
                    outcome = replace(outcome, remedy=failure_remedy(db, key, outcome.fault))
        yield outcome


def inapplicable_reports(store: Store, key: str) -> list[Reported]:
    """Report the visual and preview stages that do not apply to a document, since no run will come for them."""
    with store.transaction() as db:
        document = documents.by_key(db, key)
    has = {"visual": document.visual_state, "preview": document.preview_state} if document and document.is_live else {}
    return [
        Reported(each.name, _empty_report(document))
        for each in STAGES
        if each.kind != "text" and not has.get(each.kind)
    ]


def _outcomes(run: Run, kind: TaskKind, key: str) -> Iterator[Outcome]:
    while True:
        with run.store.transaction() as db:
            claimed = _claim(db, run, kind, key)
        if claimed is None:
            time.sleep(BUSY_POLL_SECONDS)
        elif isinstance(claimed, list):
            yield from claimed
            return
        else:
            with suppress(OvertakenError):  # claim the task again, in its new state
                yield from _attempt(kind, *claimed)
                return


def _claim(db: Db, run: Run, kind: TaskKind, key: str) -> tuple[Attempt, Task] | list[Outcome] | None:
    """Claim a task, and return the new attempt with the task as it was before.

    Return the outcomes instead if no work is needed, or None if another run holds the task.
    """
    selected = [stage.name for stage in STAGES.of_kind(kind) if stage.name in run.stages]
    task = tasks.lock(db, key, kind)
    document = documents.by_key(db, key)  # read after the lock, so that it is not out of date
    if document is None or not document.is_live or task is None:
        return [Reported(stage, _empty_report(document)) for stage in selected]
    if task.is_held and task.holder != run.lease_token:
        return None

    library = libraries.get(db, document.library)
    has_reports = task.state == "done" and task.reports.keys() >= set(selected)
    if has_reports and not set(run.force) & set(selected) and _is_fresh(db, run.store, kind, document, library):
        return [Reported(stage, _as_reused(task.reports[stage])) for stage in selected]
    if task.state == "failed" and task.error and run.is_retry:
        return [Failed(selected[0], task.error, is_final=True)]

    died = task.state == "processing" and task.holder != run.lease_token
    deaths = task.deaths + died if task.state in ("pending", "processing") else 0
    if deaths >= retries.ATTEMPTS:
        reason = f"{document.name} was being worked on each time that {deaths} runs died; it may need more memory"
        fault = Fault(ErrorCode.RUN_KILLED, f"{reason}. `kp retry` takes it up again")
        tasks.end(db, task, "failed", fault)
        return [Failed(selected[0], fault, is_final=True)]
    tasks.begin(db, task, run.lease_token, deaths)
    return Attempt(run, replace(task, attempt=task.attempt + 1), document, library), task


def _is_fresh(db: Db, store: Store, kind: TaskKind, document: DocumentRow, library: LibraryRow) -> bool:
    """Tell whether a finished task is up to date. Only text tasks check settings; they queue the other kinds again."""
    if kind == "text":
        return not changed_inputs_of(db, library, store.settings, document)
    return kind != "preview" or document.preview_error is None


def _attempt(kind: TaskKind, attempt: Attempt, before: Task) -> Iterator[Outcome]:
    work = Work(STAGES, attempt)
    reports: dict[str, Report] = {}
    try:
        for stage in STAGES.of_kind(kind):
            if stage.name not in attempt.run.stages:
                continue
            outcome = _run_stage(stage, work)
            if isinstance(outcome, Reported):
                reports[stage.name] = outcome.report
            yield outcome
            if isinstance(outcome, Failed):
                return
        with attempt.store.transaction() as db:
            tasks.save_reports(db, attempt.task, reports)
    finally:
        # If the run was interrupted or did not select the last stage, the task goes back to its earlier state.
        with suppress(IngestError), attempt.store.transaction() as db:
            tasks.release(db, attempt.task, "pending" if before.state == "processing" else before.state)


def _run_stage(stage: Stage, work: Work) -> Outcome:
    attempt, started = work.attempt, time.perf_counter()
    name = attempt.document.name
    try:
        with attempt.store.transaction() as db:
            attempt.advance(db, stage.name)
        output = work.output(stage.function)
    except IngestError as error:
        message = error.message if name in error.message else f"{name}: {error.message}"
        return _fail(stage, attempt, replace(error.fault, message=message))
    except Exception as error:  # noqa: BLE001 - a defect must cost one document, not its range
        # Only the frames are logged, since an exception's own text may quote the document.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s in %s of %s\n%s", type(error).__name__, stage.name, name, frames)
        reason = f"{name} met an unexpected {type(error).__name__} in {stage.name}; the run's stderr shows where"
        return _fail(stage, attempt, Fault(ErrorCode.INTERNAL, reason, retryable=True))
    seconds = round(time.perf_counter() - started, 3)
    facts = {"name": name, "document_id": attempt.document.id, **output.facts, "seconds": seconds}
    return Reported(stage.name, Report(work.data_version(stage.function), facts))


def _fail(stage: Stage, attempt: Attempt, fault: Fault) -> Failed:
    failures = attempt.task.failures + 1
    is_final = not fault.retryable or failures >= retries.ATTEMPTS
    with attempt.store.transaction() as db:
        tasks.end(db, attempt.task, "failed" if is_final else "pending", fault, 0 if is_final else failures)
    return Failed(stage.name, fault, is_final)


def _empty_report(document: DocumentRow | None) -> Report:
    if document is None or document.is_deleted:
        return Report("empty", {"empty": "the document was deleted"})
    reason = "this asset does not apply to it" if document.is_live else "a later version replaced it"
    return Report("empty", {"name": document.name, "empty": reason})


def _as_reused(report: Report) -> Report:
    facts = report.facts | {"seconds": 0.0, "fresh": True}
    if "encoded" in facts:
        facts |= {"encoded": 0, "reused": facts["encoded"] + facts["reused"]}
    return Report(report.data_version, facts)
