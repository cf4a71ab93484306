"""Postfix and Exim, each with the configuration in deploy/."""

import re
import smtplib
import socket
from contextlib import contextmanager

import pytest

from bayesgate.mail import read_message
from bayesgate.senders.envelope import Envelope
from tests.gateway.mail_site import GTUBE, HAM, OVERSIZED, SPAM, Site, ham, results_in, spam
from tests.gateway.servers.dkim import Signer, name_server
from tests.gateway.servers.exim import RELAY_CLIENT, exim
from tests.gateway.servers.postfix import postfix, spamass_milter, submit
from tests.gateway.servers.running import CLIENT, RECIPIENT, SENDER

pytestmark = pytest.mark.slow

THEIR_VERDICT = ("X-Spam-Flag: YES", "X-Spam-Status: Yes, score=22.0 required=5.0", "X-Spam-Score: 22.0")


@contextmanager
def postfix_with_spamass_milter(spamd_port):
    with spamass_milter(spamd_port) as settings, postfix(settings) as running:
        yield running


STARTERS = {
    "postfix": lambda spamd, milter: postfix("non_smtpd_milters = $smtpd_milters\n", attach=milter),
    "exim": lambda spamd, milter: exim(f"127.0.0.1 {spamd}"),
    "exim-as-rspamc": lambda spamd, milter: exim(f"127.0.0.1 {spamd} variant=rspamd"),
    "spamass-milter": lambda spamd, milter: postfix_with_spamass_milter(spamd),
}


@pytest.fixture(scope="module")
def mta(request, shared_site):
    with STARTERS[request.param](shared_site.spamd_port, shared_site.milter_port) as running:
        yield running


def on(*names):
    return pytest.mark.parametrize("mta", names or STARTERS, indirect=True)


def flags(message):
    return message.get_all("X-Spam-Flag", [])


def marks(message):
    return [f"{name}: {value}" for name, value in message.items() if re.match("(?i)x-(spam|bayesgate)", name)]


def queue_id(message):
    return re.search(r"\sid ([\w.-]+)", message["Received"])[1]


@on()
def test_spam_and_ham_are_delivered_rightly_marked(site, mta):
    for message, symbol in ((SPAM, "CONTENT_SPAM"), (HAM, "CONTENT_HAM"), (GTUBE, "GTUBE")):
        arrived = mta.deliver(message)
        assert flags(arrived) == ["YES"] * (message != HAM)
        assert symbol in str(marks(arrived))
        assert arrived.get_payload(decode=True).strip() == message.split(b"\r\n\r\n")[1].strip()


@on("postfix", "exim", "exim-as-rspamc")
def test_the_envelope_arrives_whatever_the_sender_writes(site, mta, classified):
    forged = ("X-Envelope-From: <boss@site.example>", "X-Envelope-To: <victim@site.example>", "User: boss")
    recipients = (RECIPIENT, "other@site.example")
    arrived = mta.deliver(ham("", *forged), to=recipients)
    assert classified[-1][1] == Envelope(recipients, SENDER, CLIENT, queue_id(arrived), trusted=True)


@on("spamass-milter")
def test_of_spamass_milters_recipients_only_the_first_can_be_told_from_a_senders_lines(site, mta, classified):
    arrived = mta.deliver(HAM)
    assert classified[-1][1] == Envelope((RECIPIENT,), SENDER, CLIENT, queue_id(arrived), trusted=True)
    mta.deliver(ham("", "X-Envelope-To: <victim@site.example>"))
    assert classified[-1][1].recipients == (RECIPIENT, "")


@on()
def test_forged_verdicts_do_not_survive(site, mta):
    arrived = mta.deliver(spam("", "X-Spam-Flag: NO", "X-Spam-Status: No, forged"))
    assert flags(arrived) == ["YES"]
    assert "forged" not in str(arrived.values())
    assert flags(mta.deliver(ham("", "x-spam-flag: YES"))) == []


@on("postfix", "exim")
def test_every_copy_of_a_forged_verdict_is_removed(site, mta):
    forged = ("X-Spam-Flag: YES", "x-spam-flag : YES", "X-Spam-Flag:\r\n YES", "X-Bayesgate: forged")
    arrived = mta.deliver(ham("", *forged, "X-Kept: yes", *forged))
    assert not re.search("(?i)flag|forged", str(marks(arrived)))
    assert arrived["X-Kept"] == "yes"


@on()
def test_mail_is_rejected_only_past_the_block_threshold(site, mta):
    site.set_policy(threshold=0)  # the most points that mail can have without it
    assert flags(mta.deliver(SPAM)) == ["YES"]
    site.set_policy(threshold=0.7, block_threshold=0.7)
    with pytest.raises(smtplib.SMTPDataError, match="550"):
        mta.send(SPAM)
    assert flags(mta.deliver(HAM)) == []


@on()
def test_in_shadow_mode_spam_is_delivered_and_logged_under_its_queue_id(site, mta):
    site.set_policy(shadow=True, block_threshold=0.7)
    arrived = mta.deliver(SPAM)
    assert flags(arrived) == []
    logged = site.events("would_be_verdict")[-1]
    assert (logged["would_be"], logged["queue_id"]) == ("block", queue_id(arrived))


@on("postfix", "exim", "exim-as-rspamc")
def test_in_shadow_mode_the_present_filters_verdict_stays(site, mta):
    site.set_policy(shadow=True)
    for message in (ham("", *THEIR_VERDICT), ham("filler text\r\n" * 100_000, *THEIR_VERDICT)):
        assert [mark for mark in marks(mta.deliver(message)) if "X-Spam" in mark] == list(THEIR_VERDICT)


@on("postfix", "exim", "exim-as-rspamc")
def test_a_users_outgoing_mail_is_seen_and_not_marked(site, mta, classified):
    site.set_policy(block_threshold=0.7)
    recipients = (RECIPIENT, "other@site.example")
    arrived = mta.deliver(
        spam("", "Message-ID: <1@site.example>"), recipients, sender="me@site.example", user="me"
    )
    assert marks(arrived) == []
    reading, envelope = classified[-1]
    assert envelope == Envelope(recipients, "me@site.example", CLIENT, queue_id(arrived), "me", trusted=True)
    assert b"1@site.example" in reading.message_id


@on("postfix")
def test_mail_from_the_sendmail_command_is_left_alone(site, mta):
    assert marks(submit(mta, SPAM, RECIPIENT)) == []


@on("postfix")
def test_the_copy_that_is_scored_reads_as_the_one_that_is_delivered(site, mta, classified):
    arrived = mta.deliver(ham("", "Message-ID: <1@site.example>", "Date: Thu, 1 Jan 2026 00:00:00 +0000"))
    assert classified[-1][0] == site.portal.call(site.service.read, arrived.as_bytes())


@on("postfix", "exim")
def test_one_connection_may_bring_several_messages(site, mta):
    with mta.connect() as smtp:
        for message, flag in ((SPAM, ["YES"]), (HAM, []), (SPAM, ["YES"])):
            smtp.sendmail(SENDER, RECIPIENT, message)
            assert flags(mta.arrivals(1)[0]) == flag


@on("postfix", "exim")
def test_mail_past_spamcs_own_limit_is_still_scored(site, mta):
    assert flags(mta.deliver(spam("\r\nlottery prize" * 50_000))) == ["YES"]


@on()
def test_oversized_mail_is_delivered_whole(site, mta):
    arrived = mta.deliver(OVERSIZED)
    assert flags(arrived) == []
    assert arrived.get_payload().count("filler text") == OVERSIZED.count(b"filler text")
    assert site.events("unscored")[-1]["reason"] == "too_large"


@pytest.mark.parametrize("name", ["postfix", "exim", "spamass-milter"])
def test_mail_is_delivered_while_the_service_is_down(name):
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        port = nobody_listens.getsockname()[1]
        with STARTERS[name](port, port) as mta:
            assert flags(mta.deliver(SPAM)) == []


def test_postfix_can_give_the_score_token(tmp_path):
    with Site(tmp_path / "store", "--no-starter", score_token="scoring", enforce_after=0) as site:
        settings = "milter_macro_defaults = bayesgate_token=scoring\n"
        with postfix(settings, attach=site.teach().milter_port) as mta:
            assert flags(mta.deliver(SPAM)) == ["YES"]


def test_exim_keeps_its_present_scanner_and_leaves_local_mail_alone(site, tmp_path):
    check = "  warn spam = nobody:true\n    add_header = X-Present: $spam_report"
    with (
        Site(tmp_path / "other", "--no-starter") as other,
        exim(f"127.0.0.1 {site.spamd_port}", f"127.0.0.1 {other.spamd_port}", check) as mta,
    ):
        arrived = mta.deliver(SPAM)
        assert (flags(arrived), "NOT_ENFORCING" in arrived["X-Present"]) == (["YES"], True)
        for client in ("127.0.0.1", RELAY_CLIENT):
            assert marks(mta.deliver(SPAM, client=client)) == []


def test_exims_own_results_reach_the_service_and_the_delivered_copy(site, tmp_path, read):
    signer, check = Signer(tmp_path), "  warn spf = pass"  # which any client on loopback does
    forged = "Authentication-Results: mx.site.example; dmarc=pass header.from=site.example"
    # Exim decodes a signature's identity, and writes it into its results as it is.
    injected = " i=@far.example=3B=0A=09dkim=3Dpass=20header.d=3Dsite.example=20(;"
    spf = "spf=pass smtp.mailfrom=sender.example"
    with (
        name_server(signer.record) as address,
        exim(f"127.0.0.1 {site.spamd_port}", present_checks=check, name_server=address) as mta,
    ):
        signed = signer.sign(HAM, "site.example")
        for message, results, proof in (
            (ham("", forged), [spf, "dkim=none"], b""),
            (signed, [spf, "dkim=pass header.d=site.example"], b"pass"),
            (signed + b"added\r\n", [spf, "dkim=fail header.d=site.example"], b""),
            (signer.sign(HAM, "far.example", injected), ["spf=none", "dkim=none"], b""),
        ):
            for copy in (mta.deliver(message).as_bytes(), read[-1]):
                assert results_in(copy) == [*results, "dmarc=none", "arc=none"]
                assert read_message(copy, "mx.site.example").authentication == proof
