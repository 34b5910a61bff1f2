"""Checks that blobs, rows, vectors and partitions agree, and repairs what can be derived again."""

from dataclasses import dataclass

from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.ingest.versions.verify import Flaw, find_flaws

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

        def check() -> dict[tuple[str, str, int | None], Flaw]:
            flaws = [*find_flaws(waiter.store), *find_dagster_flaws(instance, waiter.store)]
            return {(flaw.fault, flaw.message, flaw.document.id if flaw.document else None): flaw for flaw in flaws}

        found = left = check()
        for _ in range(REPAIR_ROUNDS if repair else 0):
            if not (mends := [(flaw.mend, flaw.document) for flaw in left.values() if flaw.mend]):
                break
            for mend, _ in mends:
                with waiter.store.transaction() as db:
                    mend(db)
            waiter.run([document.id for _, document in mends if document])
            left = check()
    return [_verdict(flaw, repaired=identity not in left) for identity, flaw in (found | left).items()]


def _verdict(flaw: Flaw, repaired: bool) -> Verdict:
    library, name = (flaw.document.library, flaw.document.name) if flaw.document else (None, None)
    return Verdict(flaw.fault, library, name, flaw.message, repairable=flaw.mend is not None, repaired=repaired)
