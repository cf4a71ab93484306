"""The copy that a real gateway shows, and the copy later fetched from Dovecot, are read alike."""

from contextlib import contextmanager

import pytest

from bayesgate.documents import read_reported
from bayesgate.mail import identity, read_message
from tests.gateway.mail_site import ham
from tests.gateway.servers.dovecot import dovecot
from tests.gateway.servers.postfix import postfix, spamass_milter
from tests.harness import FEEDBACK_TOKEN, eventually

pytestmark = pytest.mark.slow

DIRECT = ("To: nobody@site.example", "Date: Thu, 1 Jan 2026 00:00:00 +0000", "Message-Id: <1.a@pc.example>")
RELAYED = (
    "Return-Path: <forged@other.example>",
    "Received: by out.mailer.example with SMTP id 2; Thu, 1 Jan 2026 00:00:02 +0000",
    "Authentication-Results: list.example; spf=softfail smtp.mailfrom=site.example",
    "DKIM-Signature: v=1; a=rsa-sha256; d=mailer.example; s=k1;\r\n\th=from:to; b=AAAA",
    "Received: from app.shop.example by in.mailer.example with HTTP; Thu, 1 Jan 2026 00:00:01 +0000",
    *DIRECT,
    "X-Spam-Flag: NO",
    "List-Unsubscribe: <https://mailer.example/u/1>",
    "Content-Transfer-Encoding: 8bit",
)
MESSAGES = [ham("会议 https://www.shop.example/agenda", *headers) for headers in (DIRECT, RELAYED)]


@contextmanager
def _with_spamass_milter(site):
    with spamass_milter(site.spamd_port) as settings, postfix(settings) as running:
        yield running


GATEWAYS = {
    "milter": lambda site: postfix(attach=site.milter_port),
    "spamass-milter": _with_spamass_milter,
}


@pytest.fixture(scope="module")
def imap_server(shared_site):
    with dovecot("2.3", "report", {":8000": f":{shared_site.port}"}, FEEDBACK_TOKEN) as running:
        yield running


def _through(mta, imap_server, user, message):
    mta.send(message)
    [path] = eventually(lambda: list(mta.inbox.glob("new/*")))
    imap_server.deliver(user, path.read_bytes())
    path.unlink()
    with imap_server.session(user) as imap:
        imap.select("INBOX")
        return imap.fetch("*", "(BODY[])")[1][0][1]


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_the_scored_and_the_reported_copy_give_the_same_evidence(site, imap_server, classified, gateway):
    own_ids = site.service.settings.authserv_id
    with GATEWAYS[gateway](site) as mta:
        for message in MESSAGES:
            stored = _through(mta, imap_server, gateway, message)
            assert b"by mx.site.example" in stored
            assert b"X-Spam-Status" in stored
            scored, reported = classified[-1][0], read_reported(stored, own_ids, is_spam=False)
            assert b"message-id-domain:not-from pc.example" in scored.origin
            assert scored.origin == reported.origin == read_message(message, own_ids).origin
            assert (scored.address, scored.headers) == (reported.address, reported.headers)
            assert identity(scored) == identity(reported)
