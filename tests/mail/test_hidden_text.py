"""What is thought hidden goes to `hidden`, and all else to `text`. Nothing is dropped."""

import pytest

from bayesgate.mail import identity, read_message
from bayesgate.mail.workspace import MAX_END, MAX_TEXT
from tests.mail.writing import ENGLISH, html, mail, words

PADDING = "minutes of the planning meeting"


def styled(style, tag="div"):
    return f'<{tag} style="{style}">TEXT</{tag}>'


def ruled(sheet, style="", attributes=""):
    body = f'<div class="w"><p id=i class="b a" style="{style}">TEXT</p></div>'
    return f"<style {attributes}>{sheet}</style>{body}"


HIDDEN = [
    *map(
        styled,
        [
            "DISPLAY : none !important",
            "visibility:hidden",
            "opacity:0",
            "opacity:2%",
            "font-size:0px",
            "font-size:.01cm",
            "font:0px",
            "font:italic 400 0/0 Arial",
            "max-height:0;overflow:hidden",
            "max-height:0;height:40px;overflow:hidden",
            "height:0;overflow-y:hidden;overflow-x:visible",
            "width:0%;overflow-x:clip",
            "position:absolute;left:-9999px",
            "margin-left:-80em",
            "transform:scale(0)",
            "transform: translateX(-9999px)",
            "position:absolute;clip:rect(1px, 1px, 1px, 1px)",
            "clip-path:inset(100%)",
            "background:#000;color:rgb(1, 1, 1)",
            "color:transparent",
            "display:none!important;display:block",
        ],
    ),
    styled("display:inline-block;height:0;overflow:hidden", "span"),
    '<font color="#FFFFFF">TEXT</font>',
    "<p hidden><b style='display:block'>TEXT</b></p>",
    "<noframes><p>TEXT</p></noframes>",
    "<title style='display:block'>TEXT</title>",
    "<img alt='TEXT' width=1 height=1>",
    "<p hidden><img alt='TEXT'></p>",
    '<p class="a">TEXT</p><style>.a{display:none}</style>',
    ruled("#x, .a { display: none }"),
    ruled(".a{display:block} .b{display:none}"),
    ruled("#i{display:none} .a{display:block}"),
    ruled(".a{display:none!important}", "display:block"),
    ruled("@media screen {.a{display:none}}"),
    ruled("@media print {p{color:red}} .a{display:none}"),
    ruled("@media (min-width:1px) {p{color:red}} .a{display:none}"),
    ruled(".a{display:none} @media print {.a{display:block}}"),
    ruled(".a{display:none} @media (max-width:600px) {.a{display:block}}"),
    ruled(".a{display:none}", attributes='media="print, screen"'),
]
SHOWN = [
    *map(
        styled,
        [
            "left:-999px",
            "width:12%;overflow:hidden",
            "height:0",
            "font-size:1cm",
            "font-size:1in",
            "font:bold 14px/0 Arial",
            "transform:scale(0.9)",
            "position:absolute;clip:rect(0, 300px, 90px, 0)",
            "display:none;display:block",
        ],
    ),
    styled("height:0;overflow:hidden", "span"),
    f"<table><tr>{styled('height:0;overflow:hidden', 'td')}</table>",
    "<xml>TEXT",
    "<div style='font-size:0'><img width=600 alt='TEXT'></div>",
    ruled(".a{display:none} .b{display:block}"),
    ruled(".a{display:none} .a{display:block}"),
    ruled("#i{display:block} .a{display:none}"),
    ruled(".w .a{display:block} .a{display:none}"),
    ruled(".a{display:block!important} .a{display:none}"),
    ruled(".a{display:block !important}", "display:none"),
    ruled(".w p{color:#222 !important}", "color:#fff"),
    ruled(".a{max-height:0;overflow:hidden} .b{max-height:none}"),
    ruled(".a{display:none} @media all {.a{display:block}}"),
    ruled(".a{display:none} @media only screen and (max-width: 9999px) {.a{display:block}}"),
    ruled("@media (min-width:30em){.a{font-size:14px!important}}", "font-size:0"),
    ruled(".a{display:none} @supports (color:red) {@media not print {.a{display:block}}}"),
    ruled("@media print {.a{display:none}}"),
    ruled(".other .a{display:none}"),
    ruled(".a{display:none}", attributes='media="print"'),
]


@pytest.mark.parametrize("wrapper", HIDDEN)
def test_hidden_text_is_kept_apart(wrapper):
    reading = read_message(html(wrapper.replace("TEXT", PADDING) + ENGLISH))
    assert (reading.text.decode(), reading.hidden.decode(), reading.marks) == (
        ENGLISH,
        PADDING,
        b"hidden-text",
    )


@pytest.mark.parametrize("wrapper", SHOWN)
def test_what_a_browser_shows_is_text(wrapper):
    raw = html(wrapper.replace("TEXT", ENGLISH))
    assert (words(raw), read_message(raw).hidden) == (ENGLISH, b"")


def test_hidden_words_are_whole_and_their_links_are_not_followed():
    reading = read_message(
        html("<p hidden>pr<b>iz</b>e<br><a href='http://a.example/'>now</a> http://b.example/")
    )
    assert (reading.hidden.split(), reading.links) == ([b"prize", b"now"], b"")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("one<span style='display:block'>two</span>three", "one two three"),
        ("<style>td .n{display:flex}</style>one<a class=n>two</a>three", "one two three"),
        ("o<span style='display:inline-block'>n</span>e", "one"),
        ("o<span style='display:block' hidden></span><span style='display:none'>x</span>ne", "o ne"),
        ("your<img alt='lottery &amp; prize'>today", "your lottery & prize today"),
    ],
)
def test_blocks_and_images_part_words(body, expected):
    assert words(html(body)) == expected


def test_the_description_of_an_image_is_no_part_of_the_identity():
    described, bare = (read_message(html(f"one <img {alt}> two")) for alt in ("alt='www.a.example logo'", ""))
    assert described.links != bare.links
    assert identity(described) == identity(bare) != identity(read_message(html("one three")))


@pytest.mark.parametrize("padding", ["&#32;", "&nbsp;", "\u200b", "minutes "])
def test_padding_hides_no_description_of_an_image(padding):
    assert words(html(f"<img alt='{padding * 2000}{ENGLISH}'>")).endswith(ENGLISH)


@pytest.mark.parametrize("padding", ["minutes ", "会议纪要", "<img alt=logo>notes"])
def test_the_end_of_a_long_text_is_kept(padding):
    body = padding * 40_000 + " " + ENGLISH
    reading = read_message(html(f"{body}<p hidden>{body}"))
    assert reading.text.decode().endswith(ENGLISH) and reading.hidden.decode().endswith(ENGLISH)
    assert len(reading.text) <= MAX_TEXT + MAX_END + 2


def test_the_identity_of_a_long_text_comes_from_its_start():
    one, other = (read_message(mail("minutes " * 5000 + end)) for end in ("one", "other"))
    assert one.text != other.text and identity(one) == identity(other)


def test_hidden_text_owes_nothing_to_that_of_earlier_mail():
    for earlier in ("<p hidden>a<p hidden>b", "<p hidden>abc"):
        read_message(html(earlier))
        assert read_message(html("<b hidden>a</b> <b hidden>b</b>")).hidden == b"a b"
