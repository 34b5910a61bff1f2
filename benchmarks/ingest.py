"""`kp ingest` against LlamaIndex, as whole processes: a first ingest, no change, and two small edits.

Both have the same files, model, mean chunk length and Postgres server, and each runs at its fastest precision. The time
that LlamaIndex spends on loading and saving its docstore and cache is not counted against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlencode

from psycopg.conninfo import conninfo_to_dict

from benchmarks import samples
from benchmarks.harness import HERE, Result, Timed, environment_of, kp, scratch_store, timed
from benchmarks.peers import LLAMA_INDEX, install_llama_index, python_of
from knowledge_pipeline.embedding.models import model_folder
from knowledge_pipeline.inference import fastest_float
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.settings import EmbeddingProfile
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.rows import scalar

MIXED_GOAL, OCR_GOAL, PDF_GOAL, EDIT_GOAL = 2.2, 0.9, 2.0, 2.0  # on a processor with bfloat16 and VNNI


@dataclass(frozen=True, slots=True)
class Race:
    ours: Timed
    theirs: Timed

    @property
    def speedup(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    @property
    def tokens(self) -> tuple[int, int]:
        return self.ours.said["tokens"], self.theirs.said["tokens"]

    def __str__(self) -> str:
        ours, theirs = (f"{side.seconds:.1f} s, {side.said['tokens']:,} tokens" for side in (self.ours, self.theirs))
        return f"{self.speedup:.2f}× as fast ({ours}, against {theirs})"


class Course:
    """One folder, with a library of ours and a database of the peer's. The peer reads no pictures, so OCR is off."""

    def __init__(self, store: Store, name: str, files: list[Path], is_searched: bool = False) -> None:
        self.store, self.name, self.is_searched = store, name, is_searched
        self.folder = samples.copied(files, store.settings.data_dir / name)
        self.chunk_size = self.mean_length = 0
        configure_library(store, name, {"ocr": False})
        with store.connect() as db:
            db.execute(f"CREATE DATABASE peer_{name}")

    def race(self) -> Race:
        ours = kp(self.store, "ingest", self.folder, "-l", self.name)
        if not self.chunk_size:
            with self.store.transaction() as db:
                query = "SELECT round(avg(length(content)))::int FROM current_chunks WHERE library = %s"
                self.mean_length = scalar(db.execute(query, [self.name]))
            self.chunk_size = self.peer("fit", mean_length=self.mean_length).said["chunk_size"]
        theirs = self.peer("ingest", chunk_size=self.chunk_size, state=str(self.folder.with_suffix(".state")))
        return Race(ours, replace(theirs, seconds=theirs.seconds - theirs.said["state_seconds"]))

    def peer(self, command: str, **options: object) -> Timed:
        server = conninfo_to_dict(self.store.url)
        asked = options | {
            "command": command,
            "files": sorted(file.name for file in self.folder.iterdir()),
            "model": str(model_folder(EmbeddingProfile().model)),
            "precision": fastest_float(),
            "database": f"{server['user']}@/peer_{self.name}?{urlencode({'host': server['host']})}",
            "is_searched": self.is_searched,
        }
        python = [python_of(LLAMA_INDEX), "-P", HERE / "peer.py"]
        return timed(python, environment_of(self.store), self.folder, asked)


def first_ingest(corpus: Path, pages: int = 1_000) -> Iterator[Result]:
    counts = samples.page_counts(corpus)
    files = list(samples.mixed(counts, pages))
    with scratch_store() as store:
        _prepare(store)
        course = Course(store, "mixed", files)
        race = course.race()
        work = f"First ingest of {len(files)} files, {sum(map(counts.get, files)):,} pages"
        lengths = f"mean chunk {course.mean_length} against {race.theirs.said['mean_length']:.0f} characters"
        yield _judged(work, f"{race}; {lengths}", race, MIXED_GOAL)
        yield Result("Stored for it, a chunk", _stored(store))
        again = course.race()
        yield Result("Nothing changed", str(again), "5×", again.speedup >= 5)
    with scratch_store() as store:
        ours = kp(store, "ingest", samples.copied(files, store.settings.data_dir / "mixed"))
        race = Race(ours, race.theirs)
        yield _judged("The first ingest with OCR, as by default", str(race), race, OCR_GOAL)


def edits(corpus: Path) -> Iterator[Result]:
    counts = samples.page_counts(corpus)
    with scratch_store() as store:
        _prepare(store)
        for suffix, edit in ((".docx", samples.edit_paragraph), (".pdf", samples.edit_page)):
            file = samples.longest(counts, suffix)
            course, named = Course(store, suffix[1:], [file]), f"{suffix[1:].upper()} of {counts[file]} pages"
            work, race = f"First ingest of a {named}", course.race()
            yield _judged(work, str(race), race, PDF_GOAL) if suffix == ".pdf" else Result(work, str(race))
            edit(course.folder / file.name)
            race = course.race()
            ours, theirs = race.tokens
            if suffix == ".docx":
                met = theirs >= 10 * ours and race.speedup >= 3
                yield Result("One paragraph edited in it", str(race), "3×, and a tenth of the tokens", met)
            else:
                met = theirs >= ours and race.speedup >= EDIT_GOAL
                yield Result("One page edited in it", str(race), f"{EDIT_GOAL}×, and no more tokens", met)


def _judged(work: str, figures: str, race: Race, goal: float) -> Result:
    return Result(work, figures, f"{goal}×", race.speedup >= goal)


def _stored(store: Store) -> str:
    query = r"""
        SELECT regexp_replace(relname, '_\d+$', '') AS name, sum(pg_total_relation_size(oid)) AS bytes FROM pg_class
        WHERE relnamespace = 'kp'::regnamespace AND relkind = 'r' GROUP BY 1 ORDER BY 2 DESC LIMIT 6
    """
    with store.transaction() as db:
        chunks = scalar(db.execute("SELECT count(*) FROM current_chunks"))
        tables = ", ".join(f"`{row['name']}` {row['bytes'] / chunks / 1_000:.1f} kB" for row in db.execute(query))
    return f"{tables}; {chunks:,} chunks"


def _prepare(store: Store) -> None:
    """Install the peer, and let both sides read their code and the model from disk once. Ours converts the model."""
    install_llama_index()
    Course(store, "warm_up", [HERE.parent / "samples" / "travel-policy.pdf"]).race()
