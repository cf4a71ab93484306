import random

import pytest
from publicsuffixlist import PublicSuffixList

from bayesgate.mail import read_message, read_text
from bayesgate.mail.mime.header_names import KINDS
from bayesgate.mail.origin.addresses import suffix_rules
from bayesgate.mail.workspace import HEADER_KINDS, SUFFIX_SLOTS

HEADERS = """\
DKIM-Signature: v=1; a=rsa-sha256; c=relaxed/simple; d=mailer.example;
 s=k1; h=from:to:subject; b=abc
Received: from app.shop.co.uk (app [10.0.0.1]) by out.mailer.example with HTTP
 for <lin@site.example>; Tue, 3 Mar 2026 09:15:00 +0000
From: "Shop" <News@mail.Shop.co.uk>
To: lin@site.example
Date: Tue, 3 Mar 2026 09:15:00 +0000
Message-Id: <20260303.7f3c@mail.shop.co.uk>
Reply-To: help@other.example
Subject: Spring sale
List-Unsubscribe: <https://u.mailer.example/lin@site.example>
Content-Type: text/plain; charset=UTF-8
"""
BODY = "\nSee https://www.shop.co.uk/sale?u=lin and http://shop.co.uk@203.0.113.9/\n"
MESSAGE = HEADERS + BODY
SITE = "mx.site.example"


def read(text, authserv_id=""):
    return read_message(text.encode(), authserv_id)


def evidence(reading):
    lines = (line.split(":") for line in reading.origin.decode().splitlines())
    return {f"{field}:{value}" for field, values in lines for value in values.split(" ")}


def test_the_evidence_says_who_sent_it_and_how():
    expected = """
        from-domain:shop.co.uk from-domain:.co.uk from-domain:mail. message-id-domain:same-as-from
        reply-to-domain:not-from reply-to-domain:other.example unsubscribe-domain:mailer.example
        signer:not-from signer:mailer.example signature:a=rsa-sha256 signature:s=k1
        relay-domain:same-as-from relay-domain:mailer.example header:Message-Id
        header-order:from>message-id>subject>content-type from-name:in-domain url:www. url:count>=2
        message-id-shape:9.a message-id-shape:9[8].a[4] mime:text/plain mime:utf-8 from-shape:quoted-name
        url:https url:same-as-from url:/sale url:ip-address url:user-name
    """
    assert set(expected.split()) <= evidence(read(MESSAGE))


def test_a_flood_of_every_known_header_crowds_out_none():
    flood = "".join(f"{name}: a\n" * 20 for name in KINDS if name not in ("from", "dkim-signature"))
    found = evidence(read(flood + MESSAGE))
    assert {"from-domain:shop.co.uk", "signer:mailer.example", "header:x-sib-id"} <= found
    assert max(KINDS.values()) < HEADER_KINDS


def test_a_borrowed_name_is_noticed():
    assert "from-name:not-in-domain" in evidence(read(MESSAGE.replace('"Shop"', "Big Bank Co UK")))


BORDER = f"Received: from out.mailer.example ([203.0.113.5])\n\tby {SITE} with ESMTP for <lin@site.example>\n"
COPIES = {
    "mailbox": f"Return-Path: <lin=site.example@b.example>\nDelivered-To: lin@site.example\n{BORDER}{{}}",
    "exim": f"From MAILER-DAEMON Tue Mar 03 09:15:00 2026\nX-Envelope-From: <a@b.example>\n{BORDER}{{}}",
    "haraka": f"X-Envelope-From: a@b.example\nX-Haraka-UUID: 1\n{BORDER}{{}}",
    "checked": f"Authentication-Results: {SITE}; dkim=pass header.d=mailer.example\nReceived-SPF: pass\n{{}}",
    "filtered": "X-Virus-Scanned: yes\n{}X-Spam-Flag: YES\nX-Acme-Verdict: junk\nX-Bayesgate: flag\n",
    "thunderbird": "From - Tue Mar 03 09:15:00 2026\nX-Mozilla-Status: 0001\n{}Content-Length: 9\n",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("sent", [HEADERS, HEADERS[HEADERS.index("From:") :]], ids=["relayed", "direct"])
def test_every_copy_gives_the_same_evidence(sent, copy, line_end):
    later = read((COPIES[copy].format(sent) + BODY).replace("\n", line_end))
    assert later.origin == read(sent + BODY).origin != b""


def test_recipients_dates_and_verdicts_teach_nothing():
    other = MESSAGE.replace("lin@site.example", "wu@firm.example").replace("u=lin", "u=wu")
    other = other.replace("Tue, 3 Mar 2026", "Fri, 9 Jan 2015").replace("h=from:to", "h=from:cc:x-spam")
    other = other.replace("Subject:", "Cc: ann@firm.example\nX-Spam-Status: No\nSubject:")
    assert read(other).origin == read(MESSAGE).origin


def test_bare_text_has_no_origin():
    for reading in (read("see http://shop.example/sale"), read_text("hi", "Lunch", "Ann <ann@site.example>")):
        assert (reading.origin, reading.authentication, reading.route) == (b"", b"", b"")
    assert reading.address == b"ann@site.example"


def test_the_route_tells_composed_from_received():
    composed = MESSAGE[MESSAGE.index("From:") :]
    assert (read(composed).route, read(BORDER + composed).route) == (b"composed", b"received")


@pytest.mark.parametrize(
    ("sender", "address"),
    [
        ("Ann <Ann@Site.Example>", "ann@site.example"),
        ("ann+x=y@site.example (Ann)", "ann+x=y@site.example"),
        ("Lee, Ann\n <ann@site.example>", "ann@site.example"),
        ('"boss@site.example" <x@bad.example>', "x@bad.example"),
        ('"Boss \\" <boss@site.example>" <x@bad.example>', "x@bad.example"),
        ("boss@site.example <x@bad.example>", "x@bad.example"),
        ("(<boss@site.example> (nested)) x@bad.example", "x@bad.example"),
        ("=?utf-8?q?<boss@site.example>?= <x@bad.example>", "x@bad.example"),
        ('"boss@site.example"@bad.example', '"boss@site.example"@bad.example'),
        ("张三 <张三@例子.中国>", "张三@例子.中国"),
        ("=?utf-8?q?boss@site.example?=", ""),
        ('"boss@site.example"', ""),
        ("boss@site.example <>", ""),
        ("<boss@site.example!.bad.example>", ""),
        ("boss@site.example <nobody>", ""),
        ("<boss@site.example@bad.example>", ""),
        ("<boss@site.example> <x@bad.example>", ""),
        ("boss@site.example, x@bad.example", ""),
        ("boss@site.example\nFrom: x@bad.example", ""),
    ],
)
def test_the_address_is_never_a_display_name(sender, address):
    assert read(f"From: {sender}\nSubject: hi\n\nhello").address.decode() == address


def test_domains_agree_with_the_public_suffix_library():
    library, rules = PublicSuffixList(), suffix_rules().decode().split()
    assert len(rules) < SUFFIX_SLOTS / 2
    for rule in filter(str.isascii, rules[::7] + [rule for rule in rules if rule[0] in "*!"]):
        host = "a.b." + rule.replace("*", "any").lstrip("!")
        found = evidence(read(f"From: x@{host}\nTo: y@z\n\n"))
        assert f"from-domain:{library.privatesuffix(host)}" in found, host


def test_any_bytes_give_well_formed_evidence():
    chance = random.Random(3)
    whole = f"Authentication-Results: {SITE}; dkim=pass (a) header.d=shop.co.uk\n{MESSAGE}".encode()
    pieces = [b"", b"\0", b"\xff", b'"', b"(", b"\\", b"=?", b":", b";", b"@", b"\n", b"\r", b".", b"a" * 300]
    for _ in range(1500):
        raw = bytearray(whole)
        for _ in range(chance.randrange(1, 12)):
            at = chance.randrange(len(raw))
            raw[at : at + chance.randrange(3)] = chance.choice(pieces) * chance.choice((1, 1, 40))
        reading = read_message(bytes(raw), SITE)
        assert all(
            token.isascii() and token.isprintable() and token[-1] != ":" for token in evidence(reading)
        )
        assert len(reading.origin) <= 4096
        assert reading.address.decode() == "" or b"@" in reading.address
        assert reading.route in (b"", b"received", b"composed")


@pytest.mark.parametrize("name", ["=?é?q?a?=", "=?utf-7?q?+2AA-?=", "=?hex?b?////?=", "=?utf-8?b?a?="])
def test_a_recipients_broken_name_is_passed_over(name):
    assert read(f"From: Ann <a@b.example>\nTo: {name} <lin@site.example>\n\n").address == b"a@b.example"


def test_the_list_and_the_reply_address_are_bare_and_in_lower_case():
    reading = read(
        'List-Id: "Dev <talk>"\n <Dev.Lists.Example>\nReply-To: "a@b.c" <Ann@X.example>\nFrom: a@b\n\n'
    )
    assert (reading.list_id, reading.reply_to) == (b"dev.lists.example", b"ann@x.example")
    reading = read("From: a@b\nList-ID: dev.example\nReply-To: ann@x.example (Ann)\n\n")
    assert (reading.list_id, reading.reply_to) == (b"dev.example", b"ann@x.example")


def test_the_nearest_references_are_kept():
    thread = "\n ".join(f"<M{number}@site.example>" for number in range(200))
    reading = read(f"In-Reply-To: <M199@site.example> (Ann's note)\nReferences: {thread}\n{MESSAGE}")
    assert reading.references.split() == [b"<M%d@site.example>" % number for number in range(199, 191, -1)]
    assert (reading.message_id, read(MESSAGE).references) == (b"<20260303.7f3c@mail.shop.co.uk>", b"")


@pytest.mark.parametrize(
    ("header", "automatic"),
    [
        ("Auto-Submitted: no", ""),
        ("Subject: Out of office furniture? Precedence: bulk", ""),
        ("Auto-Submitted: auto-replied (vacation)", "reply"),
        ("Auto-Submitted: auto-generated", "generated"),
        ("X-Autoreply: yes", "generated"),
        ("Precedence: auto_reply", "reply"),
        ("Subject: Automatic reply: Lunch", "reply"),
        ("Subject: 自动回复：会议", "reply"),
        ("From: Mail Delivery System <MAILER-DAEMON@mx.example>", "bounce"),
        ("Content-Type: multipart/report; report-type=delivery-status", "bounce"),
    ],
)
def test_mail_that_no_person_wrote_is_known(header, automatic):
    assert read(f"{header}\nTo: a@site.example\nDate: today\n\nhello").automatic.decode() == automatic


def test_a_bounce_refers_to_the_message_that_it_returns():
    bounce = f"From: MAILER-DAEMON@mx.example\nMessage-ID: <b@mx.example>\n\nNo such user.\n\n{MESSAGE}"
    assert read(bounce).references == b"<20260303.7f3c@mail.shop.co.uk>"


def test_a_flood_of_spellings_leaves_room_for_the_evidence_of_links():
    flood = "".join(
        f"{name[:at]}{name[at:].upper()}: a\n" for name in KINDS if "x-" in name for at in range(6)
    )
    of_links = {token for token in evidence(read(MESSAGE)) if token.startswith("url:")}
    assert of_links & evidence(read(HEADERS + flood + BODY)) == of_links != set()
