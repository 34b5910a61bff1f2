"""Says how likely a hit is to answer, on a scale that compares across queries, and what of the query it lacks."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from knowledge_pipeline.analysis.chinese_names import chinese_names
from knowledge_pipeline.analysis.specifics import Kind, Specific, is_name_in, rivalled_names, spelling_in, spells_out
from knowledge_pipeline.analysis.terms import has_unspaced
from knowledge_pipeline.retrieval.candidates import Candidate
from knowledge_pipeline.retrieval.features import Features, Numbers
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import MODEL

NEAR_MISS = 0.4  # of its relevance is left to a hit that lacks a name, a number or a period, so it is under 0.5

Corrected = Mapping[int, tuple[int, ...]]


def relevances(candidates: Sequence[Candidate], features: Features, query: Query, has_words: bool) -> Numbers:
    """Return each candidate's relevance before any `NEAR_MISS`, by the model for the legs that scored it."""

    def by_model(mode: str) -> Numbers:
        logits = sum(weight * features.get(name, 1) for name, weight in MODEL.relevance[mode].items())
        return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))))

    found = np.where(np.isnan(features["cosine"]), by_model("sparse"), by_model("hybrid" if has_words else "dense"))
    for row, each in enumerate(candidates):
        if each.chunk.digest is None:  # a scan page
            found[row] = each.max_sim / each.query_vectors if each.max_sim else 0.5
    if query.terms.weights.keys() <= query.terms.optional:  # it asks for a page or a wording, and for nothing else
        found[features["phrase"] + features["page"] > 0] = 1.0
    return found


def specifics_of(query: Query, best: Iterable[str]) -> list[Specific]:
    """Return the query's names, numbers and periods, with the names that only the best passages show to be such."""
    marked = {each.text.lower() for each in query.specifics}
    rivalled = dict.fromkeys(each for text in best for each in rivalled_names(query.text, text))
    return [*query.specifics, *(each for each in rivalled if each.text not in marked)]


def missing(
    query: Query, specifics: Sequence[Specific], text: str, held: Collection[int], corrected: Corrected
) -> tuple[str, ...]:
    """Return the query's names, numbers and periods that a passage lacks. Its document has the terms `held`."""
    lacking = [each for each in specifics if each.terms.isdisjoint(held)]
    if has_unspaced(query.text) != has_unspaced(text):
        lacking = [each for each in lacking if each.kind is Kind.NUMBER]  # another script spells a name otherwise
    has_subject = any(each.kind is not Kind.NUMBER and not each.terms.isdisjoint(held) for each in specifics)
    words = [each.text for each in lacking if not _is_excused(each, query.text, text, corrected, has_subject)]
    # `hansen` may be typed without its capital. It is no typing error if it was corrected to another name.
    words += [typed for typed, found in corrections_in(query, text, corrected) if is_name_in(text, found)]
    return tuple({word.lower(): word for word in reversed(words)}.values())[::-1]


def corrections_in(query: Query, text: str, corrected: Corrected) -> Iterator[tuple[str, str]]:
    """Give each mistyped word whose correction the text holds, with the text's own spelling of that.

    So a note shows no word but those of a hit, which its caller may read.
    """
    for term, parts in corrected.items():
        if len(parts) == 1 and (found := spelling_in(text, parts[0])):
            yield query.terms.words[term], found


def _is_excused(specific: Specific, query: str, text: str, corrected: Corrected, has_subject: bool) -> bool:
    if specific.kind is Kind.ABBREVIATION:  # beside a name that was found, `COGS` is likelier a term than a name
        return has_subject or spells_out(text, specific.text.removesuffix("s"))
    if specific.kind is Kind.CHINESE_NAME:  # the guess is trusted only if the passage has another name in its place
        return all(name in query for name in chinese_names(text))
    corrections = (corrected[term] for term in specific.terms & corrected.keys())
    return any(len(parts) > 1 or spelling_in(text, parts[0]).islower() for parts in corrections)
