"""A library's move to its next generation: opened by the first document to need it, switched to when all are in it."""

from knowledge_pipeline.ingest.versions import recipe
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store import documents, generations, libraries
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.tasks import OvertakenError


def open_generation(store: Store, library: LibraryRow, key: str, dimension: int | None) -> Generation:
    """The library's generation of this key, with a table if there are vectors to put in it."""
    with store.transaction() as db:
        generation = generations.get(db, generations.id_of(db, library.id, key))
    if generation and (generation.dimension or not dimension):
        return generation
    with store.transaction() as db:
        now = libraries.find(db, library.name, lock="alone")
        if now is None or now.settings != library.settings:
            raise OvertakenError
        generation = generations.get(db, generations.id_of(db, library.id, key))
        if generation is None:
            settings = library.settings
            if key != recipe.generation_key(settings):  # an earlier one, dropped since it was looked up
                raise OvertakenError
            generation = generations.create(
                db, library.id, key, settings.embedding_profile, settings.chunk_strategy == "late"
            )
        if dimension and not generation.dimension:
            generation = generations.create_table(db, generation, dimension)
        if now.active_generation_id is None:
            libraries.activate(db, library.id, generation.id)
        return generation


def settings_of(generation: Generation, settings: LibrarySettings) -> LibrarySettings:
    """Today's settings, as far as they can be applied in an earlier generation."""
    strategy = "late" if generation.late else settings.chunk_strategy.replace("late", "recursive")
    return settings.changed({"embedding_profile": generation.profile, "chunk_strategy": strategy})


def switch_if_ready(store: Store, name: str) -> None:
    """Once every current document is in the wanted generation, search that one and drop the others."""
    with store.transaction() as db:
        if not _outgrown(db, libraries.find(db, name)):  # the usual case, told without waiting for other publishers
            return
        library = libraries.find(db, name, lock="alone")
        outgrown = _outgrown(db, library)
        if library and outgrown:
            libraries.activate(db, library.id, _wanted_id(db, library))
            for generation in outgrown:
                generations.drop(db, generation)


def _outgrown(db: Db, library: LibraryRow | None) -> list[Generation]:
    if library is None:
        return []
    wanted_id = _wanted_id(db, library)
    others = [generation for generation in generations.of_library(db, library.id) if generation.id != wanted_id]
    return others if others and documents.all_made_with(db, library.id, {recipe.INDEX: wanted_id}) else []


def _wanted_id(db: Db, library: LibraryRow) -> int | None:
    return generations.id_of(db, library.id, recipe.generation_key(library.settings))
