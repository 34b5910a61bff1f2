"""Says which of a query's names, numbers and periods a passage lacks, and which of its words were corrected."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from knowledge_pipeline.analysis.bounds import is_bounded_in
from knowledge_pipeline.analysis.chinese_names import chinese_names
from knowledge_pipeline.analysis.specifics import Kind, Specific, is_name_in, rivalled_names, spelling_in, spells_out
from knowledge_pipeline.analysis.terms import has_unspaced
from knowledge_pipeline.analysis.typos import Corrections


def with_rivalled(query: str, specifics: Sequence[Specific], best: Iterable[str]) -> list[Specific]:
    """Add the query's lower-case words that the best passages show to be names."""
    marked = {each.text.lower() for each in specifics if each.kind is not Kind.CHINESE_NAME}
    rivalled = dict.fromkeys(each for text in best for each in rivalled_names(query, text))
    return [*specifics, *(each for each in rivalled if each.text not in marked)]


def missing(
    query: str, specifics: Sequence[Specific], text: str, held: Collection[int], corrections: Corrections
) -> tuple[str, ...]:
    """Return the specifics that a passage lacks. `held` are the terms that its document has."""
    lacking = [each for each in specifics if each.terms.isdisjoint(held)]
    if lacking and has_unspaced(query) != has_unspaced(text):
        lacking = [each for each in lacking if each.kind is Kind.NUMBER]  # another script spells a name otherwise
    has_subject = any(each.kind is not Kind.NUMBER and not each.terms.isdisjoint(held) for each in specifics)
    words = [each.text for each in lacking if not _is_excused(each, query, text, corrections, has_subject)]
    # `hansen` may be typed without its capital. It is no typing error if it was corrected to another name.
    words += [typed for typed, found in corrected_in(text, corrections) if is_name_in(text, found)]
    return tuple({word.lower(): word for word in reversed(words)}.values())[::-1]


def corrected_in(text: str, corrections: Corrections) -> Iterator[tuple[str, str]]:
    """Yield each mistyped word whose correction is in the text, with the text's spelling of it.

    A note on a correction then shows only words of a hit, which the caller may read.
    """
    for each in corrections.values():
        if len(each.terms) == 1 and (found := spelling_in(text, each.terms[0])):
            yield each.typed, found


def _is_excused(specific: Specific, query: str, text: str, corrections: Corrections, has_subject: bool) -> bool:
    """Say whether a specific that the document lacks is too uncertain to report."""
    if specific.kind is Kind.NUMBER:
        return is_bounded_in(text, query, specific.text)
    if specific.kind is Kind.ABBREVIATION:  # beside a name that was found, `COGS` is likelier a term than a name
        return has_subject or spells_out(text, specific.text.removesuffix("s"))
    if specific.kind is Kind.CHINESE_NAME:  # the guess is trusted only if the passage has another name in its place
        return all(name in query for name in chinese_names(text))
    replaced = (corrections[term].terms for term in specific.terms & corrections.keys())
    return any(len(terms) > 1 or spelling_in(text, terms[0]).islower() for terms in replaced)
