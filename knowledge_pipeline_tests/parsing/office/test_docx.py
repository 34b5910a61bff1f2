import docx
import pytest

from knowledge_pipeline.document import BlockKind
from knowledge_pipeline.parsing.numerals import numeral
from knowledge_pipeline_tests.parsing.office.files import (
    cell,
    edited,
    outline,
    para,
    parse,
    run,
    saved,
    table,
    unzipped,
    word_file,
    zipped,
)


@pytest.fixture
def read(tmp_path):
    return lambda body, **related: outline(parse(tmp_path, "a.docx", word_file(body, **related)))


def style(style_id, properties="", name="", based_on=""):
    links = f'<w:name w:val="{name or style_id}"/>' + (f'<w:basedOn w:val="{based_on}"/>' if based_on else "")
    return f'<w:style w:styleId="{style_id}">{links}<w:pPr>{properties}</w:pPr></w:style>'


def styled(text, style_id):
    return para(text, f'<w:pStyle w:val="{style_id}"/>')


def outline_level(level):
    return f'<w:outlineLvl w:val="{level}"/>'


def numbering(*levels, more=""):
    definitions = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>'
        f'<w:pStyle w:val="S{depth}"/></w:lvl>'
        for depth, (form, text) in enumerate(levels)
    )
    return f'<w:abstractNum w:abstractNumId="0">{definitions}</w:abstractNum>{instance(1)}{more}'


def instance(number, overrides=""):
    return f'<w:num w:numId="{number}"><w:abstractNumId w:val="0"/>{overrides}</w:num>'


def item(text, depth=0, number=1):
    return para(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>')


def field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>' for step in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def test_a_file_from_a_real_template_keeps_its_headings_lists_and_tables(tmp_path):
    document = docx.Document()
    document.add_heading("Mill", 2)
    document.add_paragraph("Grind", style="List Number")
    document.add_paragraph("Sift", style="List Bullet")
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Rye", "Oats"
    assert outline(parse(tmp_path, "a.docx", saved(document))) == ["## Mill", "1. Grind", "- Sift", [["Rye", "Oats"]]]


def test_a_heading_is_known_by_its_own_or_an_inherited_outline_level(read):
    styles = (
        style("a", outline_level(1))
        + style("b", based_on="a")
        + style("c", outline_level(9), based_on="a")
        + style("d", name="标题 3")
        + style("e", based_on="e")
    )
    body = para("Own", outline_level(0)) + "".join(styled(name.upper(), name) for name in "abcde")
    assert read(body, styles=styles) == ["# Own", "## A", "## B", "C", "### D", "E"]


def test_a_long_clause_in_a_heading_style_is_a_paragraph(read):
    assert read(para("word " * 80, outline_level(0))) == [("word " * 80).strip()]


def test_bold_lines_are_headings_only_where_no_heading_style_is_used(read):
    body = para(run("Scope", '<w:b/><w:sz w:val="32"/>')) + para(run("Tools", "<w:b/>")) + para("Bring a saw.")
    body += para(run("Never cut alone.", "<w:b/>")) + para("End")
    assert read(body) == ["# Scope", "## Tools", "Bring a saw.", "Never cut alone.", "End"]
    assert read(para("A", outline_level(0)) * 2 + body)[2:4] == ["Scope", "Tools"]


def test_typed_chinese_chapters_are_headings(read):
    body = "".join(map(para, ["第一章 总则", "第一节 范围", "第一章所称员工包括实习生。", "本办法自发布之日起施行。"]))
    assert read(body)[:3] == ["# 第一章 总则", "## 第一节 范围", "第一章所称员工包括实习生。"]


def test_automatic_numbers_count_by_level_and_go_on_after_other_text(read):
    lists = numbering(("chineseCounting", "第%1条"), ("lowerLetter", "(%2)"), ("bullet", "o"))
    body = item("A") + item("B", 1) + item("C", 2) + item("D", 1) + para("Aside") + item("E") + item("F", 1)
    expected = ["第一条 A", "  (a) B", "    - C", "  (b) D", "Aside", "第二条 E", "  (a) F"]
    assert read(body, numbering=lists) == expected


def test_a_list_restarts_only_where_it_says_so(read):
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    lists = numbering(("decimal", "%1."), more=instance(2) + instance(3, restart))
    body = "".join(item("x", number=number) for number in (1, 2, 0, 3, 3))
    assert read(body, numbering=lists) == ["1. x", "2. x", "x", "7. x", "8. x"]


def test_a_heading_takes_its_number_from_its_style(read):
    listed = '<w:numPr><w:numId w:val="1"/></w:numPr>'
    styles = style("S0", listed + outline_level(0)) + style("S1", listed + outline_level(1))
    lists = numbering(("upperRoman", "%1"), ("decimal", "%1.%2"))
    body = styled("Fees", "S0") + styled("Rent", "S1") + styled("Fines", "S1")
    assert read(body, styles=styles, numbering=lists) == ["# I Fees", "## I.1 Rent", "## I.2 Fines"]


@pytest.mark.parametrize(
    ("number", "form", "text"),
    [
        (12, "chineseCounting", "十二"),
        (110, "chineseCounting", "一百一十"),
        (1005, "chineseCountingThousand", "一千零五"),
        (28, "lowerLetter", "bb"),
        (49, "upperRoman", "XLIX"),
        (22, "ordinal", "22nd"),
        (21, "cardinalText", "Twenty-one"),
        (3, "decimalEnclosedCircle", "③"),
        (10**12, "upperRoman", "1000000000000"),
    ],
)
def test_numerals_are_written_as_word_writes_them(number, form, text):
    assert numeral(number, form) == text


def test_tracked_changes_read_as_accepted(read):
    changes = f"<w:del>{run('six')}</w:del><w:ins>{run('two')}</w:ins><w:moveFrom>{run('soon')}</w:moveFrom>"
    joined = para("Pay in ", "<w:rPr><w:del/></w:rPr>") + para(changes + f"<w:moveTo>{run(' days')}</w:moveTo>")
    rows = table(["a", "b"], "<w:trPr><w:del/></w:trPr>" + cell("gone"), ["c", "d"])
    assert read(joined + rows) == ["Pay in two days", [["a", "b"], ["c", "d"]]]


def test_a_text_box_is_read_once(read):
    box = f"<w:drawing><w:txbxContent>{para('Hot')}</w:txbxContent></w:drawing>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    assert read(para(f"<w:r>{both}</w:r>{run('Oven')}")) == ["Oven", "Hot"]


def test_content_controls_give_their_text_but_not_their_prompt(read):
    def control(content, properties=""):
        return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"

    inline = para(run("To: ") + control(run("Ada")) + control(run("Click here"), "<w:showingPlcHdr/>"))
    assert read(control(inline) + table(cell("a") + control(cell("b")))) == ["To: Ada", [["a", "b"]]]


def test_fields_and_links_give_the_text_that_they_show(read):
    tick = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>'
    tick += '</w:fldChar></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
    link = f"<w:hyperlink>{run(' of the map')}</w:hyperlink>"
    assert read(para(tick + run(" See ") + field("REF x", "part 4") + link)) == ["☒ See part 4 of the map"]


def test_a_field_that_never_ends_hides_only_its_own_paragraph(read):
    assert read(para('<w:r><w:fldChar w:fldCharType="begin"/></w:r>') + para("After")) == ["After"]


def test_notes_and_comments_follow_the_paragraph_or_table_that_cites_them(read):
    kinds = ("footnote", "endnote", "comment")
    notes = {kind + "s": f'<w:{kind} w:id="5">{para(kind.title())}</w:{kind}>' for kind in kinds}
    footnote, endnote, comment = (f'<w:r><w:{kind}Reference w:id="5"/></w:r>' for kind in kinds)
    body = para(run("Tide") + endnote + comment) + table(["a", para(run("b") + footnote)])
    assert read(body, **notes) == ["Tide[i]", "[i] Endnote", "Comment: Comment", [["a", "b[1]"]], "[1] Footnote"]


def test_a_note_that_cites_itself_is_read_once(read):
    cite = para(run("Loop") + '<w:r><w:footnoteReference w:id="1"/></w:r>')
    assert read(cite, footnotes=f'<w:footnote w:id="1">{cite}</w:footnote>') == ["Loop[1]", "[1] Loop[1]"]


@pytest.mark.parametrize("words", [("Page ", " of ", ""), ("第 ", " 页，共 ", " 页"), ("- ", " / ", " -")])
def test_headers_and_footers_are_read_once_without_page_numbers(read, words):
    before, between, after = map(run, words)
    footer = para(run("Draft\t") + before + field("PAGE", "2") + between + field("NUMPAGES", "9") + after)
    assert read(para("Body"), header=para("Mill") * 2, footer=footer) == ["Mill", "Draft", "Body"]


def test_equations_superscripts_and_symbols_keep_their_meaning(read):
    def math(name, text):
        return f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>"

    power = f"<m:sSup>{math('e', 'r')}{math('sup', '2')}</m:sSup>"
    equation = f"<m:oMath><m:f>{math('num', 'a+b')}<m:den><m:rad><m:e>{power}</m:e></m:rad></m:den></m:f></m:oMath>"
    signs = (
        run("10") + run("6", '<w:vertAlign w:val="superscript"/>') + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
    )
    assert read(para(equation) + para(signs)) == ["(a+b)/(√(r^2))", "10⁶μ"]


def test_merged_cells_keep_the_others_in_their_columns(read):
    rows = table(
        [cell("Rota", '<w:gridSpan w:val="3"/>')],
        ["Site", "Day", "Night"],
        [cell("Pier", '<w:vMerge w:val="restart"/>'), cell("Shut", '<w:gridSpan w:val="2"/>')],
        [cell("", "<w:vMerge/>"), "Ada", "Bo"],
        '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("Cy"),
    )
    assert read(rows) == [
        "Rota",
        [["Site", "Day", "Night"], ["Pier", "Shut", ""], ["Pier", "Ada", "Bo"], ["", "", "Cy"]],
    ]


def test_a_nested_table_is_text_in_its_cell_and_a_single_cell_is_only_a_frame(read):
    inner = table(["a", "b"], ["c", "d"])
    assert read(table(["Parts", inner])) == [[["Parts", "a, b; c, d"]]]
    assert read(table([para("Note") + inner])) == ["Note", [["a", "b"], ["c", "d"]]]


def test_lines_in_a_code_style_are_one_block(tmp_path):
    data = word_file(styled("if x:", "Source Code") + styled("  go()", "Source Code"))
    assert [(block.kind, block.text) for block in parse(tmp_path, "a.docx", data).blocks()] == [
        (BlockKind.CODE, "if x:\n  go()")
    ]


def test_hidden_text_is_left_out_with_a_note(tmp_path):
    parsed = parse(tmp_path, "a.docx", word_file(para(run("Shown") + run("secret", "<w:vanish/>"))))
    assert outline(parsed) == ["Shown"]
    assert [note.code for note in parsed.notes] == ["hidden_content"]


def test_smartart_and_written_alt_text_are_read(read):
    points = "".join(
        f'<d:pt modelId="{text}"><d:t><a:p><a:r><a:t>{text}</a:t></a:r></a:p></d:t></d:pt>' for text in "ACB"
    )
    links = '<d:cxn srcId="A" destId="C" srcOrd="1"/><d:cxn srcId="A" destId="B" srcOrd="0"/>'
    drawing = '<a:docPr descr="Chain of command"/><a:docPr descr="IMG_1.png"/><d:relIds r:dm="diagramData"/>'
    model = f"<d:ptLst>{points}</d:ptLst><d:cxnLst>{links}</d:cxnLst>"
    assert read(para(f"<w:r><w:drawing>{drawing}</w:drawing></w:r>"), diagramData=model) == ["Chain of command", *"ABC"]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("html", "<p>a=b</p>"),
        ("mht", "Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>a=3Db"),
    ],
)
def test_an_inserted_web_page_is_read(tmp_path, suffix, content):
    data = word_file('<w:altChunk r:id="aFChunk"/>', aFChunk="")
    data = edited(data, "word/_rels/document.xml.rels", "aFChunk.xml", f"/page.{suffix}")
    assert outline(parse(tmp_path, "a.docx", zipped(unzipped(data) | {f"page.{suffix}": content}))) == ["a=b"]


def test_a_body_longer_than_one_piece_loses_no_paragraph(read):
    texts = [f"Clause {number} " + "x" * 500 for number in range(1_500)]
    assert read("".join(map(para, texts))) == texts
