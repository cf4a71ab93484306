"""Postfix, Exim and Dovecot, each with the configuration in deploy/."""

import imaplib
import re
import shlex
import socket
import subprocess

import pytest

from tests.gateway import mail_servers
from tests.gateway.mail_servers import deployed
from tests.gateway.mail_site import HAM, OVERSIZED, SPAM, ham, novel, spam
from tests.harness import BAYESGATE, FEEDBACK_TOKEN, require_program

STARTERS = {
    "postfix": lambda site: mail_servers.postfix(site.spamd_port),
    "exim": lambda site: mail_servers.exim(f"127.0.0.1 {site.spamd_port}"),
    "exim-variant-rspamd": lambda site: mail_servers.exim(f"127.0.0.1 {site.spamd_port} variant=rspamd"),
}


@pytest.fixture(scope="module", params=STARTERS)
def mta(request, shared_site):
    with STARTERS[request.param](shared_site) as running:
        yield running


def flags(message):
    return message.get_all("X-Spam-Flag", [])


def test_spam_and_ham_are_delivered_rightly_marked(site, mta):
    for message, flag, symbol in ((SPAM, ["YES"], "CONTENT_SPAM"), (HAM, [], "CONTENT_HAM")):
        arrived = mta.deliver(message)
        assert flags(arrived) == flag
        assert symbol in str(arrived.values())
        assert arrived.get_payload(decode=True).strip() == message.split(b"\r\n\r\n")[1].strip()


def test_forged_verdicts_do_not_survive(site, mta):
    arrived = mta.deliver(spam("", "X-Spam-Flag: NO", "X-Spam-Status: No, forged"))
    assert flags(arrived) == ["YES"]
    assert "forged" not in str(arrived.values())
    assert flags(mta.deliver(ham("", "x-spam-flag: YES"))) == []


def test_mail_is_rejected_only_past_the_block_threshold(site, mta):
    site.set_policy(threshold=0)  # the most points that mail can have without it
    assert flags(mta.deliver(SPAM)) == ["YES"]
    site.set_policy(threshold=0.7, block_threshold=0.7)
    assert b"<** 550 " in mta.send(SPAM).stdout
    assert flags(mta.deliver(HAM)) == []


def test_in_shadow_mode_spam_is_delivered_and_logged_under_its_queue_id(site, mta):
    site.set_policy(shadow=True, block_threshold=0.7)
    arrived = mta.deliver(SPAM)
    assert flags(arrived) == []
    logged = site.events("would_be_verdict")[-1]
    assert logged["would_be"] == "block"
    assert logged["queue_id"] == re.search(r"\sid ([\w.-]+)", arrived["Received"])[1]


def test_mail_past_spamcs_own_limit_is_still_scored(site, mta):
    assert flags(mta.deliver(spam("\r\nlottery prize" * 50_000))) == ["YES"]


def test_oversized_mail_is_delivered_whole(site, mta):
    arrived = mta.deliver(OVERSIZED)
    assert flags(arrived) == []
    assert arrived.get_payload().count("filler text") == OVERSIZED.count(b"filler text")
    assert site.events("unscored")[-1]["reason"] == "too_large"


@pytest.mark.parametrize(
    "start",
    [mail_servers.postfix, lambda port: mail_servers.exim(f"127.0.0.1 {port}")],
    ids=["postfix", "exim"],
)
def test_mail_is_delivered_while_the_service_is_down(start):
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        with start(nobody_listens.getsockname()[1]) as mta:
            assert flags(mta.deliver(SPAM)) == []


@pytest.fixture(scope="module", params=["report", "report-by-spamc"])
def dovecot(request, shared_site):
    require_program("curl" if request.param == "report" else "spamc")
    port = {":8000": f":{shared_site.port}"} if request.param == "report" else {"783": shared_site.spamd_port}
    with mail_servers.dovecot(request.param, port, FEEDBACK_TOKEN) as running:
        yield running


def move(dovecot, user, source, target):
    with imaplib.IMAP4("127.0.0.1", dovecot.port) as imap:
        imap.login(user, "secret")
        imap.create(target)
        assert imap.select(source) == ("OK", [b"1"])
        assert imap.xatom("MOVE", "1", target)[0] == "OK"


def test_a_move_to_junk_and_back_is_that_users_two_reports(site, dovecot):
    user = f"mover+{dovecot.port}@site.example"
    dovecot.deliver(user, novel())
    move(dovecot, user, "INBOX", "Junk")
    assert site.reports_of(user) == [("spam", "learned")]
    move(dovecot, user, "Junk", "INBOX")
    assert site.reports_of(user) == [("spam", "learned"), ("ham", "relabelled")]


def test_neither_delivery_to_junk_nor_deleting_from_it_teaches(site, dovecot):
    user = f"deleter{dovecot.port}@site.example"
    # Bin has only its special-use flag to show what it is, and the last is 已删除 as IMAP spells it.
    for trash in ("Trash", "Bin", '"Deleted Items"', "&XfJSIJZk-"):
        dovecot.deliver(user, b"X-Spam-Flag: YES\r\n" + novel())
        move(dovecot, user, "Junk", trash)
    assert site.reports_of(user) == []


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(tmp_path):
    analyze, unit = require_program("systemd-analyze"), tmp_path / "bayesgate.service"
    unit.write_text(deployed("systemd/bayesgate.service", {"/opt/bayesgate/bin/bayesgate": BAYESGATE}))
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "bayesgate" not in verified.stderr
    # On its scale to 100, a unit with no hardening has 96.
    subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)

    command = shlex.split(re.search("ExecStart=(.*)", unit.read_text())[1])
    subprocess.run([*command, "--help"], check=True)  # fails on an unknown option
