"""Whom users write to is bounded, can be listed and revoked, and a login that sends spam is named."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from bayesgate.admin import correspondents as admin
from bayesgate.clock import DAY, now
from bayesgate.senders import outgoing, trust
from tests.senders.letters import ANN, added, good, send, sure_spam, write_to
from tests.service.sample_mail import letter, shell, train
from tests.telemetry.traffic import found, metric

pytestmark = pytest.mark.parametrize("taught_site", [None], indirect=True)
CARL = {"user": "carl", "sender": "carl@site.example"}


def knows(site, address, user=ANN):
    return added(site, letter(address, good(2)), user) < 0


def listed(site, **which):
    users = site.call("GET", "/admin/correspondents", **which)["users"]
    return {each["user"]: each["correspondents"] for each in users}


def test_a_user_past_the_cap_loses_their_own_oldest_and_nobody_elses(site, monkeypatch):
    monkeypatch.setattr(outgoing, "MOST_FOR_A_USER", 3)
    write_to(site, "friend@home.example")
    for number in range(5):
        write_to(site, f"c{number}@out.example", **CARL)
    assert [knows(site, f"c{n}@out.example", CARL["sender"]) for n in range(5)] == [0, 0, 1, 1, 1]
    assert knows(site, "friend@home.example")


def test_the_listing_counts_them_and_says_who_wrote_to_an_address(site):
    write_to(site, "friend@home.example", "other@home.example")
    write_to(site, "friend@home.example", **CARL)
    assert listed(site) == {"ann": 2, "carl": 1}
    assert listed(site, address="Other@home.example") == {"ann": 1}
    assert listed(site, user="carl@site.example") == {"carl": 1}
    assert json.loads(shell(site, "correspondents", "--user", "ann", "--json").stdout)["total"] == 1
    assert not any(b"friend@home" in path.read_bytes() for path in site.store.glob("ledger.*"))


def test_they_expire_and_their_entries_go_once_no_revoke_can_need_them(site, monkeypatch):
    def entries_after(days):
        for module in (admin, outgoing, trust):
            monkeypatch.setattr(module, "now", lambda: now() + days * DAY)
        site.portal.call(site.service.ask, admin.drop_spent)
        return site.call("POST", "/admin/feedback/revoke", reporter="ann", dry_run=True)["correspondents"]

    for _ in range(3):
        write_to(site, "friend@home.example")
    assert entries_after(1) == 3
    assert entries_after(200) == 1 and knows(site, "friend@home.example")
    assert entries_after(401) == 0 and not knows(site, "friend@home.example") and listed(site) == {}


@pytest.mark.parametrize("login", ["carl", "cj42"])
def test_revoking_an_address_takes_what_its_login_wrote(site, login):
    write_to(site, "friend@home.example", **CARL | {"user": login})
    assert knows(site, "friend@home.example", CARL["sender"])
    site.call("POST", "/admin/feedback/revoke", reporter="Carl@site.example")
    assert not knows(site, "friend@home.example", CARL["sender"])


def test_revoking_a_period_keeps_whoever_was_written_to_outside_it(site):
    write_to(site, "before@home.example")
    since = datetime.now(UTC).isoformat()
    write_to(site, "before@home.example", "during@home.example", "after@home.example")
    until = datetime.now(UTC).isoformat()
    write_to(site, "after@home.example")
    site.call("POST", "/admin/feedback/revoke", reporter="ann", since=since, until=until)
    assert [knows(site, f"{when}@home.example") for when in ("before", "during", "after")] == [1, 0, 1]


def test_a_stolen_account_is_named_and_its_mail_can_be_found(site):
    send(site, letter(ANN, sure_spam(0)), "helpdesk@site.example")
    write_to(site, "friend@home.example", user="dana", sender="dana@site.example")
    for number in range(6):
        send(site, letter(ANN, sure_spam(number)), f"v{number}@out.example", user="Dana@site.example")
    [named] = site.call("GET", "/admin/status")["spamming_logins"]
    assert (named["user"], named["messages"], named["recipients"]) == ("dana@site.example", 6, 6)
    assert site.restart().call("GET", "/admin/status")["spamming_logins"] == [named]
    assert metric(site, "outgoing_spam") == metric(site, "outgoing_spam", user="dana@site.example") == 6
    assert listed(site, user="dana") == {"dana": 1}
    assert len(found(site, user="dana")) == len(found(site, user="dana@site.example")) == 7
    assert (len(found(site, user="dana", min_score=0.99)), len(found(site, user="dana", max_score=0.5))) == (
        6,
        1,
    )
    site.call("POST", "/admin/feedback/revoke", reporter="dana@site.example")
    assert site.call("GET", "/admin/status")["spamming_logins"] == []


def test_a_flood_is_counted_and_not_kept_also_while_learning_is_off(site, monkeypatch):
    def kept():
        with closing(sqlite3.connect(site.store / "ledger.sqlite")) as db:
            return db.execute("SELECT count(detail ->> 'tokens') FROM ledger").fetchone()[0]

    monkeypatch.setattr(outgoing, "_MOST_KEPT_OF_A_RUN", 2)
    before = kept()
    for number in range(6):
        site.call("PATCH", "/admin/policy", learning=number > 0, self_learning=True)
        send(site, letter(ANN, sure_spam(number)), f"v{number}@out.example", **CARL)
    assert (kept() - before, metric(site, "outgoing_spam", user="carl")) == (1, 6)


def test_a_rollback_gives_the_correspondents_that_a_bad_version_withheld_and_clears_the_accused(site):
    def named():
        return [each["user"] for each in site.call("GET", "/admin/status")["spamming_logins"]]

    site.call("PATCH", "/admin/policy", self_learning=True)  # else no keys are kept to judge by
    for number in range(5):
        send(site, letter(ANN, sure_spam(number)), "victim@out.example", **CARL)
    site.call("POST", f"/admin/models/{train(site, swapped=True)}/activate", force=True)
    for number in range(5):
        write_to(site, "friend@home.example", text=f"{good(number)} {good(number + 10)}")
    assert (listed(site, user="ann"), named()) == ({}, ["ann"])
    site.call("POST", "/admin/rollback")
    for _ in range(2):
        assert (listed(site), named()) == ({"ann": 1}, ["carl"]) and knows(site, "friend@home.example")
        site.restart()


def test_the_keys_of_outgoing_mail_expire_while_its_correspondent_stays(site, monkeypatch):
    def entries_with_keys():
        with closing(sqlite3.connect(site.store / "ledger.sqlite")) as db:
            details = db.execute("SELECT detail FROM ledger WHERE kind = 'correspondents'")
            return sum("tokens" in json.loads(detail) for (detail,) in details)

    site.call("PATCH", "/admin/policy", self_learning=True)
    site.call("POST", f"/admin/models/{train(site, swapped=True)}/activate", force=True)
    write_to(site, "friend@home.example", text=f"{good(0)} {good(10)}")
    site.call("POST", "/admin/rollback")
    assert entries_with_keys() > 0
    monkeypatch.setattr(admin, "now", lambda: now() + 91 * DAY)
    site.portal.call(site.service.ask, admin.drop_spent)
    assert entries_with_keys() == 0 and knows(site, "friend@home.example")
