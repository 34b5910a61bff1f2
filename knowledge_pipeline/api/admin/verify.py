"""Checks that blobs, rows, vectors and partitions agree, and repairs what can be derived again."""

from dataclasses import dataclass

from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.ingest.versions.verify import Flaw, find_flaws
from knowledge_pipeline.store.database import Store

REPAIR_ROUNDS = 3  # a repair of rows makes the statistics wrong, and the next round repairs those


@dataclass(frozen=True, slots=True)
class Verdict:
    fault: str
    library: str | None
    name: str | None
    message: str
    repairable: bool
    repaired: bool


def verify(waiter: Waiter, repair: bool = False) -> list[Verdict]:
    """Return a verdict for each fault. It counts as repaired only if a later check no longer finds it."""
    from knowledge_pipeline.hosting.commands import find_dagster_flaws
    from knowledge_pipeline.hosting.instance import open_instance

    with open_instance(waiter.store.settings) as instance:

        def check(store: Store) -> dict[tuple[str, str, int | None], Flaw]:
            flaws = [*find_flaws(store), *find_dagster_flaws(instance, store)]
            return {(flaw.fault, flaw.message, flaw.document.id if flaw.document else None): flaw for flaw in flaws}

        found = left = check(waiter.store)
        for _ in range(REPAIR_ROUNDS if repair else 0):
            if not _mend(waiter, list(left.values())):
                break
            left = check(waiter.store)
    return [_verdict(flaw, repaired=identity not in left) for identity, flaw in (found | left).items()]


def _mend(waiter: Waiter, flaws: list[Flaw]) -> bool:
    for flaw in flaws:
        if flaw.mend:
            with waiter.store.transaction() as db:
                flaw.mend(db)
    waiter.run([flaw.document.id for flaw in flaws if flaw.mend and flaw.document])
    return any(flaw.mend for flaw in flaws)


def _verdict(flaw: Flaw, repaired: bool) -> Verdict:
    library, name = (flaw.document.library, flaw.document.name) if flaw.document else (None, None)
    return Verdict(flaw.fault, library, name, flaw.message, repairable=flaw.mend is not None, repaired=repaired)
