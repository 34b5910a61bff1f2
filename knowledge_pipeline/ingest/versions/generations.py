"""Moves a library to a new index generation. The first document creates it, and the gate decides on the switch."""

from collections.abc import Sequence

from knowledge_pipeline.analysis.terms import TOKENIZER_VERSION
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.ingest.stages.inputs import INDEX, KEPT, KEYWORDS, WITHDRAWN
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.catalog import libraries, recipes
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.catalog.recipes import RecipeUse
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.queue.tasks import OvertakenError
from knowledge_pipeline.store.upkeep import changes


def generation_key(settings: LibrarySettings) -> str:
    """Return the key of the generation that these settings need.

    Late chunking has its own, since vectors pooled by span cannot be ranked beside others.
    """
    pooling = "late" if settings.chunk_strategy == "late" else "plain"
    return f"{profile_key(settings.embedding_profile)}:{pooling}:{TOKENIZER_VERSION}"


def open_generation(store: Store, library: LibraryRow, key: str, dimension: int | None) -> Generation:
    """Return the library's generation with this key, creating it and its table if they are needed."""
    with store.transaction() as db:
        generation = generations.get(db, generations.id_of(db, library.id, key))
    if generation and (generation.dimension or not dimension):
        return generation
    with store.transaction() as db:
        now = libraries.find(db, library.name, lock="exclusive")
        if now is None or now.settings != library.settings:
            raise OvertakenError
        generation = generations.get(db, generations.id_of(db, library.id, key))
        if generation is None:
            settings = library.settings
            if key != generation_key(settings):  # an earlier one, dropped since it was looked up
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
    """Return the library's settings, keeping the embedding model and pooling of the given index."""
    strategy = "late" if generation.late else settings.chunk_strategy.replace("late", "recursive")
    return settings.changed({"embedding_profile": generation.profile, "chunk_strategy": strategy})


def score_before_refresh(store: Store, library: LibraryRow) -> None:
    """Score the library before a change overwrites the active generation, so that the gate has a baseline."""
    with store.transaction() as db:
        change = changes.last_gated(db, library.id)
        is_in_place = wanted_generation_id(db, library) == library.active_generation_id
    if change and change.state == "pending" and change.baseline is None and is_in_place:
        from knowledge_pipeline.rollout.gate import take_baseline

        take_baseline(store, library.name)


def switch_if_ready(store: Store, name: str) -> None:
    """Let the gate decide on a pending change or a complete generation, and drop the generations that are obsolete."""
    with store.transaction() as db:
        if (library := libraries.find(db, name)) is None:
            return
        change, obsolete = changes.last_gated(db, library.id), _obsolete_generations(db, library)
        if obsolete and all(each.id != library.active_generation_id for each in obsolete):
            library = libraries.get(db, name, lock="exclusive")
            for generation in _obsolete_generations(db, library):
                if generation.id != library.active_generation_id:
                    generations.drop(db, generation)
    if obsolete or (change and change.state == "pending"):
        from knowledge_pipeline.rollout.gate import review

        review(store, name)


def switch(db: Db, library: LibraryRow) -> None:
    """Activate the wanted generation and query prompt. The caller holds the library's exclusive lock."""
    wanted_id, obsolete = wanted_generation_id(db, library), _obsolete_generations(db, library)
    generations.save_profile(db, wanted_id, library.settings.embedding_profile)
    libraries.activate(db, library.id, wanted_id)
    for generation in obsolete:
        generations.drop(db, generation)
    generations.drop_leftovers(db)


def has_all_documents(db: Db, library: LibraryRow) -> bool:
    """Tell whether the wanted generation could answer for the library."""
    return _is_ready(recipes.in_use(db, library.id), wanted_generation_id(db, library))


def _obsolete_generations(db: Db, library: LibraryRow) -> list[Generation]:
    wanted_id = wanted_generation_id(db, library)
    others = [generation for generation in generations.of_library(db, library.id) if generation.id != wanted_id]
    return others if others and has_all_documents(db, library) else []


def _is_ready(uses: Sequence[RecipeUse], wanted_id: int | None) -> bool:
    """Tell whether all documents are in the wanted generation, apart from those that await masking.

    A generation is not ready if its model refused most documents, since the model is then at fault.
    """
    indexed = [use for use in uses if use.recipe.get(INDEX) != WITHDRAWN]
    refused = sum(use.documents for use in indexed if use.recipe.get(KEPT) == KEYWORDS)
    encoded = sum(use.documents for use in indexed if use.chunks) - refused
    return all(use.recipe.get(INDEX) == wanted_id for use in indexed) and refused <= encoded


def is_wanted(generation: Generation | None, settings: LibrarySettings) -> bool:
    """Tell whether a generation has these settings' model, pooling and query prompt."""
    wanted = generation_key(settings), settings.embedding_profile.query_prompt
    return generation is not None and (generation.key, generation.profile.query_prompt) == wanted


def wanted_generation_id(db: Db, library: LibraryRow) -> int | None:
    return generations.id_of(db, library.id, generation_key(library.settings))
