"""Pages in the markup that frameworks and site generators write."""

import pytest

from knowledge_pipeline_tests.parsing.text_files import read


def spans(*words):
    return "".join(f"<span>{word}</span>" for word in words)


@pytest.mark.parametrize(
    ("markup", "blocks"),
    [
        (f"<style>.l{{display:flex}}</style><div class=l>{spans('Nut', 8, 120)}</div>", ["Nut | 8 | 120"]),
        (f'<div class="flex justify-between">{spans("Total", "$40")}</div>', ["Total $40"]),
        ("<div role=row><span role=cell>12</span><span role=cell>400</span></div>", ["12 | 400"]),
        (f"<div class=flex>{spans(4111, 1111, 1111, 1111)}</div>", ["4111 1111 1111 1111"]),
        (f'<li class="d-flex">{spans(12, 400)}</li>', ["- 12 | 400"]),
        (f'<div class="flex flex-col">{spans("Unit 4", "12 Mill Road")}</div>', ["Unit 4", "12 Mill Road"]),
        (
            f'<div class="grid grid-cols-1 md:grid-cols-3">{spans(*"abc", "d", "", "f")}</div>',
            ["a | b | c", "d |  | f"],
        ),
        (
            f'<div style="display:grid;grid-template-columns:[a] minmax(0, 1fr) repeat(2, 4em)">'
            f'<b style="grid-column:1/-1">All:</b>{spans(*"abcdef")}</div>',
            ["All:", "a | b | c", "d | e | f"],
        ),
        (
            "<div class=row><div class=col-4>Nut</div><div class=col-4>8</div><div class=col>9</div></div>",
            ["Nut | 8 | 9"],
        ),
        (
            "<dl class=row><dt class=col-sm-3>Size<dd class=col-sm-9>M<dt class=col-3>Fit<dd class=col-9>Slim</dl>",
            ["Size M", "Fit Slim"],
        ),
        (f'<div class="grid grid-cols-3"><div class=contents>{spans(*"abc")}</div></div>', ["a | b | c"]),
        ('<li><i class="fa fa-times"></i> Export<li><svg aria-label=Soon></svg>API', ["- ✗ Export", "- Soon API"]),
        ("<div class=row><div><p>94%<p>On time</div><div><p>12%<p>Late</div></div>", ["94%", "On time", "12%", "Late"]),
        ("<p><span class=badge>New</span><span class=badge>Sale</span> un<b>bro</b><i>ken</i>", ["New Sale unbroken"]),
        (f"<style>p span{{margin-right:8px}}</style><p>{spans('电话', 12, 34)}", ["电话 12 34"]),
        (f"<style>span{{display:inline-block}}</style><p>{spans(*'Hello')}", ["Hello"]),
        ('<p><span style="float:left">T</span><span>he end</span>', ["The end"]),
        (f'<h2 class="flex">{spans("2.", "Scope", "New")}</h2><p>a', [(2, "2. Scope New"), "a"]),
        (
            "<div role=table><div role=row><span role=columnheader>Part</span><span role=columnheader>Count</span>"
            f"</div><div role=rowgroup><div role=row>{spans('Nut', 8)}</div></div></div>",
            [[["Part", "Count"], ["Nut", "8"]]],
        ),
        ('<p class="hidden md:block">Wide<p class="md:hidden">Narrow<p class="d-none d-lg-block">Too', ["Wide", "Too"]),
        ("<style>p{display:none}@media (min-width:48rem){.w{display:block}}</style><p class=w>Wide<p>No", ["Wide"]),
    ],
)
def test_boxes_are_read_as_their_styles_lay_them_out(markup, blocks):
    assert read("a.html", markup) == blocks


TABS = {
    "bootstrap": '<ul class="nav nav-tabs"><li><a data-toggle=tab href="#a">Mac</a><li><a data-toggle=tab href="#b">'
    "Linux</a></ul><div class=tab-content><div class=tab-pane id=a>One</div><div class=tab-pane id=b>Two</div></div>",
    "docusaurus": "<div><ul role=tablist><li role=tab>Mac<li role=tab>Linux</ul>"
    "<div><div role=tabpanel>One</div><div role=tabpanel hidden>Two</div></div></div>",
    "mkdocs": "<div class=tabbed-set><input checked type=radio><input type=radio><div class=tabbed-labels><label>Mac"
    "</label><label>Linux</label></div><div class=tabbed-content><div class=tabbed-block>One</div>"
    "<div class=tabbed-block>Two</div></div></div>",
    "sphinx": "<div class=sd-tab-set><input checked type=radio><label>Mac</label><div class=sd-tab-content>One</div>"
    "<input type=radio><label>Linux</label><div class=sd-tab-content>Two</div></div>",
    "layui": "<div><ul class=layui-tab-title><li>Mac<li>Linux</ul><div class=layui-tab-content>"
    "<div class=layui-tab-item>One</div><div class=layui-tab-item>Two</div></div></div>",
    "by hand": "<div class=tab><button>Mac</button><button>Linux</button></div>"
    '<div class=tabcontent>One</div><div class=tabcontent style="display:none">Two</div>',
    "jquery with any ids": '<div id=tabs><ul><li><a href="#mac">Mac</a><li><a href="#linux">Linux</a></ul>'
    '<div id=mac>One</div><div id=linux style="display: none;">Two</div></div>',
    "jquery": '<div><ul><li><a href="#tabs-1">Mac</a><li><a href="#tabs-2">Linux</a></ul>'
    '<div id=tabs-1>One</div><div id=tabs-2 style="display: none;">Two</div></div>',
}


@pytest.mark.parametrize("markup", TABS.values(), ids=TABS)
def test_each_tab_follows_its_name(markup):
    assert [text.rstrip(":") for text in read("a.html", markup)] == ["Mac", "One", "Linux", "Two"]


@pytest.mark.parametrize(
    "markup",
    [
        "<button aria-expanded=false aria-controls=a>Why?</button><hr><div id=a hidden>Because.</div>",
        '<style>.collapse:not(.show){display:none}</style><p>Why?<div class="collapse">Because.</div>',
        '<div><button class="flex"><span>Why?</span><svg></svg></button><div class="hidden">Because.</div></div>',
        '<dl><dt>Why?<dd style="display:none">Because.</dl>',
        '<div class=faq-title>Why?</div><div style="display:none">Because.</div>',
    ],
)
def test_an_answer_that_a_click_unfolds_is_read(markup):
    assert read("a.html", markup) == ["Why?", "Because."]


@pytest.mark.parametrize(
    "markup",
    [
        "<button>Send</button><div hidden>Thanks</div>",
        "<button>Send</button><dialog>Thanks</dialog>",
        '<a href="#main">Skip to main content</a><button>Send</button>',
        "<button aria-expanded=false aria-haspopup=true aria-controls=a>Send</button><div id=a hidden>Thanks</div>",
        "<button aria-expanded=false aria-controls=a>Send</button><div id=a role=dialog hidden>Thanks</div>",
    ],
)
def test_other_hidden_text_stays_out(markup):
    assert read("a.html", markup) == ["Send"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<i class="fa fa-check" role=img aria-label=Yes></i>', "Yes"),
        ('<svg aria-label="Included"><path/></svg>', "Included"),
        ("<svg><title>Not included</title><path/></svg>", "Not included"),
        ('<span title="支持" class=iconfont></span>', "支持"),
        ('<i class="bi bi-check-lg"></i>', "✓"),
        ('<i class="fa-solid fa-circle-xmark"></i>', "✗"),
        ('<svg class=bi><use href="#check"/></svg>', "✓"),
        ("<span class=material-icons>close</span>", "✗"),
        ("<span class=has></span>", "●"),
        ('<span class="dashicons dashicons-no-alt"></span>', "✗"),
        ('<img src="/img/icon_check.png" alt="">', "✓"),
        ('<img src="red-cross.svg">', "✗"),
        ('<img src="no-photo.png">', ""),
        ('<img src="/clear.gif">', ""),
        ('<i class="fa fa-check"></i><span class=sr-only>Yes</span>', "Yes"),
        ('<i class="fa fa-check"></i> 5 GB', "5 GB"),
    ],
)
def test_a_cell_says_what_its_icon_says(cell, text):
    markup = f'<style>.has::before{{content:"\\25cf"}}</style><table><tr><th>a<th>b<tr><td>Export<td>{cell}</table>'
    assert read("a.html", markup) == [[["a", "b"], ["Export", text]]]


@pytest.mark.parametrize(
    ("markup", "markers"),
    [
        ('<ol style="list-style: upper-roman inside">', ("I. ", "II. ")),
        ('<ol class="loweralpha simple" start=3>', ("c. ", "d. ")),
        ('<ul class="list-[upper-alpha]">', ("A. ", "B. ")),
        ("<style>ol li{list-style-type:lower-latin}</style><ol>", ("a. ", "b. ")),
        ('<style>li::before{content:"(" counter(n, lower-roman) ")"}</style><ol>', ("(i) ", "(ii) ")),
        ('<style>li::before{content:"Rule " counter(n) ":"}</style><ul>', ("Rule 1: ", "Rule 2: ")),
        ('<ol style="list-style-type:cjk-ideographic">', ("一、", "二、")),
        ("<ol reversed>", ("2. ", "1. ")),
    ],
)
def test_a_list_has_the_markers_of_its_style(markup, markers):
    assert read("a.html", f"{markup}<li>x<li>y") == [markers[0] + "x", markers[1] + "y"]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("$19<sup>99</sup> each", "$19.99 each"),
        ("<sup>$</sup><b>1,299</b><sup>.50</sup>", "$1,299.50"),
        ("1.299<sup>50</sup> €", "1.299,50 €"),
        ("<span>¥</span><span>19<span>.</span></span><span class=a-price-fraction>90</span>", "¥19.90"),
        ('<span class=flex><span>$</span><span>19</span><span class="align-top">99</span></span>', "$19.99"),
        ("<span class=a-offscreen>$19.99</span><span aria-hidden=true>$19<sup>99</sup></span>", "$19.99"),
        ("€24<small>95</small>", "€24.95"),
        ("19<sup>€99</sup>", "19,99 €"),
        ("2<sup>10</sup> bytes", "2^10 bytes"),
        ('$19<sup><a href="#n">12</a></sup>', "$19^12"),
        ("in 2019<sup>1,2</sup>", "in 2019¹,²"),
    ],
)
def test_raised_digits_are_cents_only_after_a_price(markup, text):
    assert read("a.html", f"<p>{markup}") == [text]


def test_raised_digits_in_another_cell_or_with_a_footnote_are_no_cents():
    assert read("a.html", "<table><tr><td>$19<td><span class=decimal>12</span></table>") == ["$19 12"]
    assert read("a.html", "<p>$19<sup>12</sup><p><sup>12</sup> With tax.") == ["$19^12", "¹² With tax."]


@pytest.mark.parametrize(
    "banner",
    [
        "<div id=onetrust-banner-sdk><h2>Privacy</h2><p>We use cookies.<button>Accept All Cookies</button></div>",
        '<div class="cc-window" role=dialog><span>This site uses cookies.</span><a class=cc-btn>Got it!</a></div>',
        '<div class="fixed bottom-0 flex"><p>本网站使用 Cookie。</p><button>我知道了</button></div>',
        "<aside id=gdpr><p>We and our partners store data.</p><button>Accept all</button></aside>",
        '<div class="alert cookiealert">Wir nutzen Cookies. <button>Alle akzeptieren</button></div>',
    ],
)
def test_a_cookie_banner_is_dropped(banner):
    assert read("a.html", f"{banner}<p>text") == ["text"]


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=cookie-policy><h1>Policy</h1><p>We use cookies.</p><button>Accept</button></div>",
        "<div class=cookie-card><p>We use cookies.</p><button>Add to basket</button></div>",
        "<body class=cookies-not-set><p>We use cookies.</p><button>Accept</button>",
    ],
)
def test_a_page_about_cookies_is_kept(markup):
    assert "We use cookies." in read("a.html", markup)


def test_a_title_whose_script_toggles_the_next_element_unfolds_it():
    markup = '<p onclick="$(this).next().slideToggle()">Refunds</p><div style="display:none">In a month</div>'
    assert read("a.html", markup) == ["Refunds", "In a month"]
