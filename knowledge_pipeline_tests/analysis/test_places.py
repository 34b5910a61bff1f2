import pytest

from knowledge_pipeline.analysis.places import parts_in, places_asked


@pytest.mark.parametrize(
    ("query", "pages", "positions"),
    [
        ("the chart on page 14", ("14",), ()),
        ("Slide 11?", ("11",), ()),
        ("see p. xii", ("xii",), ()),
        ("pages 3-5 and 9", ("3", "4", "5", "9"), ()),
        ("the second page", ("2",), ()),
        ("第十四页写了什么", ("14",), ()),
        ("who is on the cover", (), (1,)),
        ("封面上的日期", (), (1,)),
        ("the last slide", (), (-1,)),
        ("how do I remove the cover", (), ()),
        ("which page I should sign", (), ()),
        ("the homepage 2 weeks ago", (), ()),
    ],
)
def test_a_query_names_pages(query, pages, positions):
    places = places_asked(query)
    assert (places.pages, places.positions) == (pages, positions)


@pytest.mark.parametrize(
    ("query", "caption", "mention"),
    [
        ("what is in fig. 3", "Figure 3: Tides", "Figure 3 shows the tides"),
        ("the third figure", "Fig. 3. Tides", "See Figure 3."),
        ("table 2", "TABLE II\nDepths", "Table 2, above, has depths"),
        ("表 2", "表2 化学成分", "表2所示的成分"),
        ("第5条", "第五条 员工请假", "依照第五条处理"),
        ("Article 5", "第五条 员工请假", "第十五条 员工请假"),
        ("section 3.4", "3.4 Mooring", "3.4 metres deep"),
        ("appendix B", "Appendix B Forms", "Appendix C Forms"),
    ],
)
def test_a_part_is_its_caption_and_not_a_mention_of_it(query, caption, mention):
    (part,) = places_asked(query).parts
    assert part in parts_in(f"Some text.\n\n{caption}")
    assert part not in parts_in(f"Some text.\n\n{mention}")
