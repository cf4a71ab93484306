"""Many ways to send the same words. Each must give the tokens of the plainest way."""

import base64
import quopri
import textwrap

import pytest

ENGLISH = "Claim your prize before Friday"
CHINESE = "本公司长期代开各类增值税发票，价格优惠，欢迎来电咨询"
TRADITIONAL = "親愛的會員您好，本週全館商品免費贈送禮品，歡迎立即註冊領取優惠"


def mail(body, *headers, subject=b"Hello"):
    body = body.encode() if isinstance(body, str) else body
    return b"\n".join([b"From: a@example.com", b"Subject: " + subject, *map(str.encode, headers), b"", body])


def html(body):
    return mail(body, "Content-Type: text/html; charset=utf-8")


def part(body, media_type="text/plain"):
    return f"Content-Type: {media_type}\n\n{body}\n"


def multipart(*parts, subtype="mixed", declared="b", end="--b--\n"):
    body = "".join(f"--b\n{each}" for each in parts) + end
    return mail(body, f'Content-Type: multipart/{subtype}; boundary="{declared}"')


def in_base64(text):
    return mail(text, "Content-Transfer-Encoding: base64")


def styled(first_capital, first_small):
    shift = {c: first_capital + c - 65 for c in range(65, 91)} | {
        c: first_small + c - 97 for c in range(97, 123)
    }
    return mail(ENGLISH.translate(shift))


ENCODED = base64.b64encode(ENGLISH.encode()).decode()
WAYS_TO_SEND_ENGLISH = {
    "crlf": mail(ENGLISH).replace(b"\n", b"\r\n"),
    "cr": mail(ENGLISH).replace(b"\n", b"\r"),
    "cr-cr-lf": mail(ENGLISH).replace(b"\n", b"\r\r\n"),
    "no-blank-line": mail(ENGLISH).replace(b"\n\n", b"\n"),
    "whole-file-in-utf16": mail(ENGLISH).decode().encode("utf-16"),
    "utf16-without-mark": mail(ENGLISH.encode("utf-16-le"), "Content-Type: text/plain; charset=utf-16le"),
    "base64-with-spaces": in_base64(" ".join(textwrap.wrap(ENCODED, 4))),
    "base64-with-junk": in_base64(ENCODED[:8] + "!*" + ENCODED[8:]),
    "base64-padded-by-line": in_base64(
        "\n".join(base64.b64encode(f"{w} ".encode()).decode() for w in ENGLISH.split())
    ),
    "base64-in-name-only": in_base64(ENGLISH + "."),
    "soft-breaks": mail(
        "Cla=\nim your pr=69ze be=  \r\nfore Friday=", "Content-Transfer-Encoding: Quoted-Printable"
    ),
    "unknown-encoding": mail(ENGLISH, "Content-Transfer-Encoding: 8-bits"),
    "no-boundary-named": mail(f"--b\n{part(ENGLISH)}--b--\n", "Content-Type: multipart/mixed"),
    "other-boundary-used": multipart(part(ENGLISH), declared="other"),
    "multipart-with-no-parts": mail(ENGLISH, "Content-Type: multipart/mixed; boundary=b"),
    "never-closed": multipart(part(ENGLISH), end=""),
    "part-without-headers": multipart(f"\n{ENGLISH}\n"),
    "part-without-blank-line": multipart(f"Content-Type: text/plain\n{ENGLISH}\n"),
    "decoy-first": multipart(part("minutes"), part(f"<p>{ENGLISH}", "text/html"), subtype="alternative"),
    "decoy-last": multipart(part(f"<p>{ENGLISH}", "text/html"), part("minutes"), subtype="alternative"),
    "forwarded": multipart(part(f"From: b@example.com\n\n{ENGLISH}", "message/rfc822")),
    "full-width": styled(0xFF21, 0xFF41),
    "bold": styled(0x1D400, 0x1D41A),
    "circled": styled(0x24B6, 0x24D0),
    "monospace": styled(0x1D670, 0x1D68A),
    **{
        f"split-by-{ord(c):x}": mail(c.join(ENGLISH))
        for c in "\u00ad\u200c\u2060\ufeff\u202c\ufe0f\U000e0020"
    },
    "cut-by-tags": html("Cl<b>ai</b>m yo<span></span>ur pr<nonsense>ize be<wbr>fore Fri<!-- x -->day"),
    "entities": html("&#67;laim&nbsp;&#x79;our pri&shy;ze&#32before Friday"),
    "cells": html("<table><tr><td>Claim</td><td>your<br>prize</td></tr></table><p>before</p>Friday"),
    "scripts": html(
        f"<head><style>p {{ a: b }}</style><script>if (a < b) c('</p>')</script></head>{ENGLISH}"
    ),
    "brackets-in-attribute": html(f'<p title="a > b">{ENGLISH}</p>'),
    "white-on-blue": html(f'<table><td bgcolor="#0033aa"><font color="white">{ENGLISH}</font></table>'),
    "size-reset-inside": html(f'<div style="font-size:0"><p style="font-size:14px">{ENGLISH}</p></div>'),
    "transport-headers": mail(
        ENGLISH,
        "Received: from mx by mx",
        "DKIM-Signature: b=" + "Zx9/ " * 2000,
        "X-Spam-Flag: YES",
        "To: b@c.d",
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_SEND_ENGLISH)
def test_english_is_read_however_it_was_sent(tokens_of, way):
    assert tokens_of(WAYS_TO_SEND_ENGLISH[way]) == tokens_of(mail(ENGLISH)) > {"prize", "subject:hello"}


@pytest.mark.parametrize(
    "label", ["gb2312", "GBK", '"x-gbk"', "cp936", "us-ascii", "iso-8859-1", "utf-8", "?", ""]
)
@pytest.mark.parametrize("codec", ["gb18030", "utf-8"])
def test_chinese_is_read_under_any_label(tokens_of, label, codec):
    labelled = mail(CHINESE.encode(codec), f"Content-Type: text/plain; charset={label}")
    assert tokens_of(labelled) == tokens_of(mail(CHINESE)) > {"发票"}


@pytest.mark.parametrize("header", ["Content-Type: text/plain; charset=big5", "MIME-Version: 1.0"])
def test_big5_is_read_with_or_without_its_label(tokens_of, header):
    assert tokens_of(mail(TRADITIONAL.encode("big5"), header)) == tokens_of(mail(TRADITIONAL))


def encoded_words(data, charset, cut):
    return b"\n ".join(
        b"=?%s?B?%s?=" % (charset, base64.b64encode(half)) for half in (data[:cut], data[cut:])
    )


@pytest.mark.parametrize(
    "subject",
    [
        CHINESE.encode("gbk"),
        encoded_words(CHINESE.encode("gbk"), b"gb2312", 7),
        encoded_words(CHINESE.encode(), b"UTF-8", 10),
        encoded_words(CHINESE.encode("gbk"), b"unknown-8bit", 8),
        b"=?gbk?q?%s?=" % quopri.encodestring(CHINESE.encode("gbk")).replace(b"=\n", b""),
    ],
    ids=["raw", "split-gbk", "split-utf8", "unknown", "long-q"],
)
def test_a_chinese_subject_is_read_however_it_was_encoded(tokens_of, subject):
    assert tokens_of(mail("hi", subject=subject)) == tokens_of(mail("hi", subject=CHINESE.encode()))


@pytest.mark.parametrize(
    "hiding",
    [
        '<div style="DISPLAY : none !important">{}</div>',
        '<span style="visibility:hidden">{}</span>',
        '<span style="opacity:0">{}</span>',
        '<span style="font-size:0px">{}</span>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<font color="#FFFFFF">{}</font>',
        '<p style="background:#000;color:rgb(1, 1, 1)">{}</p>',
        "<p hidden><b>{}</b></p>",
        '<style>#x, .y {{ display: none }}</style><p class="z y">{}</p>',
    ],
)
def test_hidden_text_is_one_marker_and_no_words(tokens_of, hiding):
    hidden = hiding.format("minutes of the planning meeting")
    assert tokens_of(html(hidden + ENGLISH)) == tokens_of(mail(ENGLISH)) | {"mark:hidden-text"}


def test_links_give_their_hosts_and_attachments_their_types(tokens_of):
    linked = tokens_of(html('<a href="https://bank.example@a1.Shop.example/x?id=7">here</a>'))
    assert {each for each in linked if each.startswith("link:")} == {
        "link:a1.shop.example",
        "link:shop.example",
    }
    assert "extension:pdf" in tokens_of(multipart(part("JVBERi0", 'application/pdf; name="Bill.PDF"')))


def test_a_reported_copy_is_the_same_message_but_another_attachment_is_not(server):
    def status(raw):
        return server.admin.post("/feedback?label=spam", content=raw).json()["status"]

    first, other = (multipart(part(content, "application/zip")) for content in ("UEsDBAoA", "UEsDBBQA"))
    delivered = b"Received: by mx\nX-Spam-Status: No\n" + first
    assert status(first) == "learned"
    assert status(delivered.replace(b"\n", b"\r\n")) == "duplicate"
    assert status(other) == "learned"
