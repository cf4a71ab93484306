"""Each door passes on the envelope that its client gave, and none that a sender wrote."""

from base64 import urlsafe_b64encode

import pytest

from bayesgate.senders.envelope import Envelope
from tests.gateway.mail_site import HAM, ham, novel
from tests.harness import FEEDBACK_TOKEN

FIELDS = [
    ("Rcpt", "<a@site.example>"),
    ("Rcpt", '"b,c"@site.example, d@site.example'),
    ("Deliver-To", "mailbox"),
    ("From", "<sender@far.example>"),
    ("Ip", "2001:db8::1"),
    ("Queue-Id", "4F2A1"),
    ("User", "me"),
]
GIVEN = Envelope(
    ("a@site.example", '"b,c"@site.example', "d@site.example"),
    "sender@far.example",
    "2001:db8::1",
    "4F2A1",
    "me",
    trusted=True,
)


def test_both_of_rspamds_protocols_give_all_of_it(site, classified):
    site.relay.post("/checkv2", content=HAM, headers=FIELDS)
    site.spamd("CHECK", HAM, *(f"{name}: {value}".encode() for name, value in FIELDS), version="RSPAMC/1.3")
    site.check(HAM, **{"Deliver-To": "mailbox"})
    assert [envelope for _, envelope in classified] == [GIVEN, GIVEN, Envelope(("mailbox",), trusted=True)]


@pytest.mark.parametrize(
    ("user", "recipients"),
    [
        ("alice", ("alice",)),
        ("root@site.example", ("root@site.example",)),
        ("spamass-milter", ()),
        ("Debian-exim", ()),
        ("default", ()),
        (FEEDBACK_TOKEN, ()),
    ],
)
def test_spamds_user_is_the_recipient_if_it_names_a_person(site, classified, user, recipients):
    site.spamd("CHECK", HAM, f"User: {user}".encode())
    assert classified[-1][1] == Envelope(recipients, trusted=True)


def test_a_token_is_never_a_reporter(site):
    site.spamd("TELL", novel(), b"Set: local", b"Message-class: ham", f"User: {FEEDBACK_TOKEN}".encode())
    assert FEEDBACK_TOKEN not in str(site.call("GET", "/admin/feedback")) + site.log


def test_exim_without_our_acl_gives_the_envelope_above_the_message(site, classified):
    lines = b"From a@far.example Thu Jan  1 00:00:00 2026\nX-Envelope-From: <a@far.example>\n"
    lines += (
        b"X-Envelope-To: b@site.example, c@site.example\nReceived: from x ([192.0.2.9]) by mx id 1a-2b;\n"
    )
    site.spamd("REPORT", lines + HAM, b"User: nobody", version="SPAMC/1.2")
    recipients = ("b@site.example", "c@site.example")
    assert classified[-1][1] == Envelope(recipients, "a@far.example", "192.0.2.9", "1a-2b", trusted=True)


def test_only_exims_request_packs_an_envelope_into_the_user(site, classified):
    packed = b"User: envelope." + urlsafe_b64encode(b"Rcpt: a@site.example\nUser: me")
    site.spamd("REPORT", HAM, packed, version="SPAMC/1.2")
    site.spamd("PROCESS", HAM, packed)  # spamass-milter names a recipient there, whom the sender chose
    assert [envelope.user for _, envelope in classified] == ["me", ""]


def test_haraka_gives_the_sender_and_its_id(site, classified):
    message = ham("", "X-Envelope-From: a@far.example", "X-Haraka-UUID: 0A-1B.1", "X-Envelope-To: victim")
    site.exchange(b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\n" + message)
    assert classified[-1][1] == Envelope((), "a@far.example", "", "0A-1B.1", trusted=True)


@pytest.mark.parametrize("on_top", [b"", b"From a@far.example Thu Jan  1 00:00:00 2026\nReceived: by mx;\n"])
@pytest.mark.parametrize("verb", ["CHECK", "HEADERS", "PROCESS", "REPORT"])
@pytest.mark.parametrize("version", ["SPAMC/1.2", "SPAMC/1.5", "RSPAMC/1.3"])
def test_lines_that_a_sender_wrote_are_no_envelope(site, classified, on_top, verb, version):
    forged = ("X-Envelope-From: <boss@site.example>", "X-Envelope-To: <victim@site.example>")
    more = ("Received: from x (x [192.0.2.9])", "User: boss", "Rcpt: victim", "X-Authenticated-User: boss")
    site.spamd(verb, on_top + ham("", *forged, *more), version=version)
    site.check(on_top + ham("", *forged, *more))
    assert [envelope for _, envelope in classified] == [Envelope(trusted=True)] * 2
