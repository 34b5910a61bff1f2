from knowledge_pipeline.analysis.roman import from_roman, to_roman


def test_numerals_are_written_in_the_short_form_and_read_back_in_either_case():
    assert [to_roman(number) for number in (4, 14, 49, 90, 1994)] == ["iv", "xiv", "xlix", "xc", "mcmxciv"]
    assert all(from_roman(to_roman(n)) == from_roman(to_roman(n).upper()) == n for n in range(1, 4_000))
