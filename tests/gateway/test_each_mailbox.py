"""Postfix delivers to Dovecot, and each mailbox gets its own verdict."""

import email
import itertools
import re
from contextlib import contextmanager

import pytest

from tests.gateway.mail_site import HAM, SPAM, Site, added, ham, spam
from tests.gateway.servers.dovecot import dovecot_for
from tests.gateway.servers.postfix import postfix
from tests.gateway.servers.running import CLIENT
from tests.harness import FEEDBACK_TOKEN, eventually
from tests.telemetry.traffic import metric

SPAMMER, COLLEAGUE = "offers@prizes.example", "colleague@site.example"
STAMP = "X-Bayesgate-Stamp"
_numbers = itertools.count()


def people(*names):
    number = next(_numbers)
    return [f"{name}.{number}@site.example" for name in names]


def add_rule(site, effect, sender, recipient):
    site.call("POST", "/admin/rules", effect=effect, sender=sender, recipient=recipient)


def marks(message):
    return [f"{name}: {value}" for name, value in message.items() if re.match("X-(Spam|Bayesgate)", name)]


class Office:
    """team.N is an alias for ann.N and bob.N."""

    def __init__(self, mta, imap):
        self.mta, self.imap = mta, imap

    def take(self, user):
        """The folder and the content of the message that comes for this user."""
        found = []

        def look():
            for folder in ("INBOX", "Unwanted"):
                if imap.select(folder)[1] != [b"0"]:
                    found.append((folder, email.message_from_bytes(imap.fetch("1", "BODY[]")[1][0][1])))
                    imap.store("1", "+FLAGS", "\\Deleted")
                    imap.expunge()
            return found

        with self.imap.session(user) as imap:
            eventually(look)
        [arrival] = found
        return arrival

    def folders(self, message, to, *readers, **envelope):
        self.mta.send(message, to, **envelope)
        return [self.take(user)[0] for user in readers or to]


@contextmanager
def office_of(site, release="2.3", script="report", asked=None, attach=True):
    with dovecot_for(asked or site, release, script) as imap:
        aliases = r"{/^team(\.[0-9]+@site\.example)/ ann$$1,bob$$1}"
        settings = (
            f"virtual_transport = lmtp:unix:{imap.home}/run/lmtp\nvirtual_alias_maps = regexp:{{{aliases}}}\n"
        )
        with postfix(settings, attach and site.milter_port) as mta:
            yield Office(mta, imap)


SETUPS = [("2.3", "report"), ("2.4", "report"), ("2.3", "report-by-spamc")]


@pytest.fixture(
    scope="module", params=[pytest.param(each, marks=pytest.mark.slow) for each in SETUPS], ids="-".join
)
def office(request, shared_site):
    with office_of(shared_site, *request.param) as running:
        yield running


def test_one_recipients_rule_moves_nobody_elses_mail(site, office):
    ann, bob = people("ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    add_rule(site, "block", COLLEAGUE, ann)
    assert office.folders(SPAM, [ann, bob]) == ["INBOX", "Unwanted"]
    assert office.folders(HAM, [ann, bob]) == ["Unwanted", "INBOX"]


def test_a_users_rule_holds_for_mail_to_her_alias(site, office):
    team, ann, bob = people("team", "ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    add_rule(site, "block", f"client:{CLIENT}", bob)
    assert (
        office.folders(SPAM, [team], ann, bob)
        == office.folders(HAM, [team], ann, bob)
        == ["INBOX", "Unwanted"]
    )


def test_an_aliass_rule_holds_for_its_members_alone_and_yields_to_their_own(site, office):
    team, ann, bob, eve = people("team", "ann", "bob", "eve")
    add_rule(site, "allow", SPAMMER, team)
    add_rule(site, "block", SPAMMER, bob)
    claim = spam("", f"X-Original-To: {team}", f"Delivered-To: {team}")
    assert office.folders(claim, [team, eve], ann, bob, eve) == ["INBOX", "Unwanted", "Unwanted"]


def test_a_users_own_report_holds_for_her_alone(site, office):
    team, ann, bob = people("team", "ann", "bob")
    domain = ann.replace("@", ".")
    proof = f"Authentication-Results: checker.example; dmarc=pass header.from={domain}"
    issues = [ham(number, proof).replace(COLLEAGUE.encode(), f"news@{domain}".encode()) for number in "12"]
    site.call("POST", "/feedback", raw=issues[0].decode(), label="spam", reporter=ann)
    assert office.folders(issues[1], [team], ann, bob) == ["Unwanted", "INBOX"]


def test_a_users_own_script_sees_her_own_verdict(site, office):
    team, ann, bob = people("team", "ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    script = 'require "fileinto"; if anyof (exists "X-Spam-Flag", exists "X-Hers") { fileinto "Unwanted"; }'
    office.imap.give_script(ann, script)
    assert office.folders(SPAM, [team], ann, bob) == ["INBOX", "Unwanted"]
    assert office.folders(ham("", "X-Hers: 1"), [team], ann, bob) == ["Unwanted", "INBOX"]


def test_a_copy_is_marked_as_if_there_were_no_other_recipient(site, office):
    ann, bob = people("ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    office.mta.send(SPAM, [bob])
    alone = office.take(bob)[1]
    office.mta.send(SPAM, [ann, bob])
    hers, his = office.take(ann)[1], office.take(bob)[1]
    assert marks(his) == marks(alone)
    assert (his.get_all("X-Spam-Flag"), his[STAMP], ann in str(his)) == (["YES"], None, False)
    assert ("ALLOW_RULE" in hers["X-Spam-Status"], hers["X-Spam-Flag"], hers["X-Spam-Level"]) == (
        True,
        None,
        None,
    )


def test_a_delivery_is_counted_once_and_a_search_for_a_member_finds_it(site, office):
    team, ann, bob = people("team", "ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    before = metric(site, "verdicts_total")
    office.folders(SPAM, [team], ann, bob)
    assert metric(site, "verdicts_total") == before + 1
    [found] = site.call("GET", "/admin/deliveries", recipient=ann)["deliveries"]
    assert site.call("GET", "/admin/deliveries", queue_id=found["queue_id"])["deliveries"] == [found]
    actions = {each["recipient"]: each["action"] for each in found["verdicts"]}
    assert actions == {team: "flag", ann: "accept", bob: "flag"}


def test_a_mailbox_is_given_the_reading_that_the_milter_had(site, office, classified):
    text = "planning meeting " * 200  # on one line, which Postfix breaks
    message = ham(text, "Authentication-Results: checker.example; dmarc=fail header.from=site.example")
    office.folders(message, people("ann"), sender="s" * 60 + "@far.example")
    (first, envelope), (second, asked) = classified
    assert first._replace(text=b"") == second._replace(text=b"")
    assert asked == envelope._replace(mailbox=envelope.recipients[0])


def test_shadow_mode_and_outgoing_mail_are_not_filed_by_a_rule(site, office):
    [ann] = people("ann")
    add_rule(site, "block", COLLEAGUE, ann)
    assert office.folders(HAM, [ann], user="colleague") == ["INBOX"]
    site.set_policy(shadow=True)
    assert office.folders(HAM, [ann]) == ["INBOX"]
    assert office.folders(ham("", "X-Spam-Flag: YES", "X-Spam-Status: Yes, theirs"), [ann]) == ["Unwanted"]


@pytest.mark.slow
def test_with_keep_spam_headers_the_other_filters_flag_stays(tmp_path):
    team, ann, bob = people("team", "ann", "bob")
    with (
        Site(tmp_path / "store", "--no-starter", enforce_after=0, keep_spam_headers=True) as site,
        office_of(site.teach()) as office,
    ):
        add_rule(site, "allow", SPAMMER, ann)
        assert office.folders(SPAM, [team], ann, bob) == ["INBOX", "Unwanted"]
        assert office.folders(spam("", "X-Spam-Flag: YES"), [team], ann, bob) == ["Unwanted"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("setup", SETUPS, ids="-".join)
def test_the_milters_header_stands_while_dovecot_cannot_reach_the_service(site, tmp_path, setup):
    with Site(tmp_path / "store", "--no-starter") as stopped:
        pass
    with office_of(site, *setup, asked=stopped) as office:
        assert [office.folders(message, people("ann")) for message in (SPAM, HAM)] == [
            ["Unwanted"],
            ["INBOX"],
        ]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["report", "report-by-spamc"])
def test_a_senders_own_stamp_takes_no_flag_off(site, script):
    forged = (f"{STAMP}: {'0' * 32}&id=1", "X-Spam-Status: Yes, score=9.9", "X-Spam-Flag: YES")
    before = metric(site, "verdicts_total")
    with office_of(site, script=script, attach=False) as office:
        assert office.folders(ham("", *forged), people("ann")) == ["Unwanted"]
    assert metric(site, "verdicts_total") == before


def stamped(site, message, **envelope):
    return f"{STAMP}: {added(site.milter(message, **envelope))[STAMP]}\r\n".encode()


def ask(site, message, token=FEEDBACK_TOKEN, mailbox="ann@site.example"):
    return site.http.post("/mailbox", content=message, headers={"Deliver-To": mailbox, "Password": token})


def test_only_a_genuine_stamp_on_its_own_message_is_answered_and_only_with_a_token(site):
    stamp = stamped(site, SPAM)
    assert ask(site, stamp + SPAM).text.startswith("mailbox|X-Spam-Status|*****")
    assert ask(site, stamp + SPAM, token="").status_code == 401
    assert ask(site, stamp + SPAM, mailbox="").status_code == 422
    changed = (stamp.replace(b"192.0.2.1", b"192.0.2.2"), stamp.replace(b": ", b": \xff"))
    for message in (SPAM, stamp + HAM, *(each + SPAM for each in changed)):
        assert STAMP in ask(site, message).json()["detail"]


def test_a_stamp_with_a_long_sender_is_folded_and_still_holds(site):
    stamp = stamped(site, SPAM, sender='"' + "(|" * 400 + '"@far.example')
    assert max(map(len, stamp.splitlines())) < 998
    assert ask(site, stamp + SPAM).status_code == 200


def test_the_milters_headers_name_no_recipients_exception_to_the_others(site):
    ann, bob = people("ann", "bob")
    add_rule(site, "allow", SPAMMER, ann)
    assert "ALLOW_RULE" in added(site.milter(SPAM, recipients=(ann,)))["X-Spam-Status"]
    fields = added(site.milter(SPAM, recipients=(ann, bob)))
    assert "X-Spam-Flag" not in fields
    assert not re.search(r"RULE|ann\.|bob\.", str(fields))
