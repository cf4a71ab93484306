"""OpenSMTPD's filter-rspamd, as deploy/ starts it. The test speaks smtpd's side of the filter protocol."""

import email
import re
import subprocess

import pytest

from bayesgate.senders.envelope import Envelope
from tests.gateway.mail_site import HAM, OVERSIZED, SPAM, Site, ham
from tests.gateway.servers.running import deployed
from tests.harness import FEEDBACK_TOKEN, require_program

pytestmark = pytest.mark.slow

SESSION = "0.6|1700000000.0|smtp-in|{}|5e55"


def filtered(site, message, token=FEEDBACK_TOKEN, user=None):
    """What the filter decides, and the message as it hands it back."""
    configuration = deployed(
        "opensmtpd/smtpd.conf", {":TOKEN@127.0.0.1:8000": f":{token}@127.0.0.1:{site.port}"}
    )
    program, *options = re.search(r'proc-exec "(.*)"', configuration)[1].split()
    command = [require_program(program), *options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:

        def send(stream, event, *fields):
            print(stream, SESSION.format(event), *fields, sep="|", file=process.stdin, flush=True)

        def receive():
            return process.stdout.readline().removesuffix("\n").split("|", 3)[-1]

        print("config|ready", file=process.stdin, flush=True)
        while process.stdout.readline() not in ("register|ready\n", ""):
            pass
        send("report", "link-connect", "sender.example", "pass", "127.0.0.2:4000", "127.0.0.1:25")
        if user:
            send("report", "link-auth", user, "pass")
        send("report", "tx-begin", "0a1b2c3d")
        if user:
            send("report", "tx-mail", "0a1b2c3d", "ok", f"{user}@site.example")
        send("report", "tx-rcpt", "0a1b2c3d", "ok", "user@site.example")
        for line in (*message.decode().splitlines(), "."):
            send("filter", "data-line", "70ce", line)
        returned = "\n".join(iter(receive, "."))
        send("filter", "commit", "70ce", "")
        return receive(), email.message_from_string(returned)


def test_spam_is_marked_and_good_mail_is_not(site):
    for message, flag in ((SPAM, "YES"), (HAM, None), (ham("", "X-Spam-Flag: YES"), None), (OVERSIZED, None)):
        decision, returned = filtered(site, message)
        assert (decision, returned["X-Spam-Flag"]) == ("proceed", flag)
        assert "X-Spam-Verdict" in returned


def test_spam_is_refused_past_the_block_threshold(site, classified):
    site.set_policy(block_threshold=0.7)
    assert filtered(site, SPAM)[0].startswith("reject|550")
    assert classified[-1][1] == Envelope(("user@site.example",), "", "127.0.0.2", "0a1b2c3d", trusted=True)


def test_a_users_outgoing_mail_is_seen_and_not_marked(site, classified):
    assert not [name for name in filtered(site, SPAM, user="me")[1] if name.startswith("X-")]
    envelope = classified[-1][1]
    assert (envelope.user, envelope.sender, envelope.recipients) == (
        "me",
        "me@site.example",
        ("user@site.example",),
    )


def test_the_url_can_carry_the_score_token(tmp_path):
    with Site(tmp_path / "store", "--no-starter", score_token="scoring", enforce_after=0) as site:
        assert filtered(site.teach(), SPAM, "scoring")[1]["X-Spam-Flag"] == "YES"
        assert filtered(site, SPAM, "wrong")[1]["X-Spam-Flag"] is None
        assert site.events("unscored")[-1]["reason"] == "unauthorized"
