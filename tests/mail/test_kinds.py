"""Many ways to send the same words. Each must give the tokens of the plainest way."""

import base64
import quopri
import textwrap

import pytest

from bayesgate.mail import read_message
from tests.mail.writing import CHINESE, ENGLISH, TRADITIONAL, html, mail, multipart, part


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
}


@pytest.mark.parametrize("way", WAYS_TO_SEND_ENGLISH)
def test_english_is_read_however_it_was_sent(tokens_of, way):
    assert tokens_of(WAYS_TO_SEND_ENGLISH[way]) == tokens_of(mail(ENGLISH)) > {"prize", "subject:hello"}


def test_transport_headers_give_no_words():
    added = "Received: from mx by mx", "DKIM-Signature: b=" + "Zx9/ " * 2000, "X-Spam-Flag: YES", "To: b@c.d"
    assert read_message(mail(ENGLISH, *added))._replace(origin=b"", route=b"") == read_message(mail(ENGLISH))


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
