"""Postfix with rspamd: bayesgate as rspamd's classifier, and as a second milter."""

import re
import smtplib
import socket

import pytest

from bayesgate.mail import read_message
from bayesgate.senders.envelope import Envelope
from tests.gateway.mail_site import HAM, SPAM, Site, ham, results_in, spam
from tests.gateway.servers.postfix import postfix
from tests.gateway.servers.rspamd import rspamd
from tests.gateway.servers.running import CLIENT, RECIPIENT, SENDER

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mta(shared_site):
    with rspamd(shared_site.port) as settings, postfix(settings) as running:
        yield running


def symbols(message):
    return {name: float(score) for name, score in re.findall(r"(\w+)=(\S+)", message["X-Symbols"])}


def test_spam_gets_points_and_good_mail_gets_credit(site, mta):
    arrived = mta.deliver(SPAM)
    assert (arrived["X-Spam"], 6 <= symbols(arrived)["BAYESGATE_SPAM"] <= 8) == ("Yes", True)
    assert mta.deliver(HAM)["X-Spam"] is None
    rescued = mta.deliver(ham("", "X-Test: BLOCKLISTED"))
    assert (rescued["X-Spam"], -3 <= symbols(rescued)["BAYESGATE_HAM"] < -1) == (None, True)


def test_mail_that_is_only_just_accepted_gets_no_credit(site, mta):
    site.set_policy(threshold=1)
    assert symbols(mta.deliver(SPAM))["BAYESGATE_HAM"] == 0


def test_rspamds_own_bayes_filter_counts_only_until_bayesgate_acts(site, mta):
    message = ham("", "X-Test: BAYES_SPAM")
    assert symbols(mta.deliver(message))["BAYES_SPAM"] == 0
    site.set_policy(shadow=True)
    arrived = mta.deliver(message)
    assert (arrived["X-Spam"], symbols(arrived)) == ("Yes", {"BAYES_SPAM": 6.5, "BAYESGATE_NO_VERDICT": 0})


def test_a_block_rejects(site, mta):
    site.set_policy(block_threshold=0.7)
    with pytest.raises(smtplib.SMTPDataError, match="554"):
        mta.send(SPAM)


def test_rspamd_passes_on_the_envelope_and_its_authentication(site, mta, classified):
    recipients = (RECIPIENT, "other@site.example")
    arrived = mta.deliver(ham("", "X-Test: DMARC_POLICY_REJECT"), to=recipients)
    reading, envelope = classified[-1]
    queue_id = re.search(r"\sid (\w+)", arrived["Received"])[1]
    assert envelope == Envelope(recipients, SENDER, CLIENT, queue_id, trusted=True)
    assert reading.authentication == b"fail"
    arrived = mta.deliver(spam("", "Message-ID: <1@site.example>"), user="me")
    assert symbols(arrived) == {"BAYESGATE_NO_VERDICT": 0}
    reading, envelope = classified[-1]
    assert envelope._replace(queue_id="") == Envelope((RECIPIENT,), SENDER, CLIENT, "", "me", trusted=True)
    assert b"1@site.example" in reading.message_id


@pytest.mark.parametrize("local", ['"a(b"', '"a\\"b("', '"a) dmarc=pass header.from=site.example;("'])
def test_no_envelope_sender_can_hide_one_of_rspamds_results(site, mta, read, local):
    with mta.connect() as smtp:
        smtp.ehlo()
        assert smtp.docmd(f"MAIL FROM:<{local}@other.example>")[0] == 250
        smtp.rcpt(RECIPIENT)
        smtp.data(ham("", "X-Test: R_SPF_ALLOW DMARC_POLICY_REJECT"))
    mta.arrivals(1)
    assert results_in(read[-1]) == [
        "dmarc=fail header.from=site.example",
        "spf=pass smtp.mailfrom=other.example",
        "arc=none",
        "dkim=none",
    ]
    assert read_message(read[-1], "mx.site.example").authentication == b"fail"


def test_only_rspamds_own_results_prove_a_sender(site, mta, read):
    forged = "Authentication-Results: mx.site.example; dmarc=pass; dkim=pass header.d=site.example"
    for field, proof in (("X-Test: DMARC_POLICY_ALLOW", b"pass"), (forged, b"")):
        mta.deliver(ham("", field))
        assert read_message(read[-1], "mx.site.example").authentication == proof


def test_rspamd_goes_on_alone_while_the_service_is_down():
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        with rspamd(nobody_listens.getsockname()[1]) as settings, postfix(settings) as mta:
            assert symbols(mta.deliver(ham("", "X-Test: BAYES_SPAM"))) == {
                "BAYES_SPAM": 6.5,
                "BAYESGATE_FAIL": 0,
            }


def test_rspamd_can_give_the_score_token(tmp_path):
    with (
        Site(tmp_path / "store", "--no-starter", score_token="scoring", enforce_after=0) as site,
        rspamd(site.teach().port, "scoring") as settings,
        postfix(settings) as mta,
    ):
        assert "BAYESGATE_SPAM" in symbols(mta.deliver(SPAM))


def test_as_a_second_milter_bayesgate_leaves_rspamds_verdict(site):
    with rspamd() as settings, postfix(settings, attach=site.milter_port) as mta:
        arrived = mta.deliver(ham("", "X-Test: BLOCKLISTED"))
        assert (arrived["X-Spam"], arrived["X-Spam-Status"][:3]) == ("Yes", "No,")
        assert mta.deliver(SPAM)["X-Spam-Flag"] == "YES"
