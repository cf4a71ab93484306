"""An undo also takes out what the service concluded from the mistake while mail was flowing."""

from unittest.mock import Mock

import pytest

from bayesgate.errors import DiskFullError
from bayesgate.ledger.change import Change
from tests.service.history import checkpoint_and_tidy, date
from tests.service.sample_mail import deliver, message, report, scores, teach
from tests.service.traffic import USERS, Traffic, deliver_all, outcomes, raw, self_learned, train_on


@pytest.fixture
def traffic():
    return Traffic(0)


@pytest.fixture
def twins(start_server, database_url, tmp_path, traffic):
    both, mail = (
        (start_server(database_url=database_url), start_server(store=tmp_path / "twin")),
        traffic.to_train_on(),
    )
    for each in both:
        train_on(each, mail, "--activate")
    return both


def flow(servers, mail, recipient=USERS[1]):
    return [outcomes(deliver_all(each, mail, recipient)) for each in servers]


def revoke(server, **which):
    return server.call("POST", "/admin/feedback/revoke", **which)


def test_a_suppliers_invoices_are_not_junked_once_the_user_who_junked_them_is_revoked(twins, traffic):
    site, _ = twins
    invoice = traffic.mail("ham", "billing@supplier.example", clarity=0.6)
    invoice = invoice._replace(text=" ".join([invoice.text, *(traffic.word() for _ in range(80))]))
    *junked, another, latest = (invoice._replace(text=f"{invoice.text} number{n}") for n in "abcdefghij")
    for each in junked:
        report(site, raw(each), "spam", USERS[0])
    flow(twins, [another])
    assert [each["label"] for each in self_learned(site)] == ["spam"]

    revoke(site, reporter=USERS[0])
    at_site, at_twin = flow(twins, [latest])
    assert at_site == at_twin and at_site[0][0] == "accept"


def test_spam_that_was_reported_as_good_leaves_no_trace_after_later_deliveries(twins, traffic):
    site, twin = twins
    for each in traffic.some(100, "spam"):
        site.admin.post("/feedback?label=ham&reporter=mal", content=raw(each)).raise_for_status()
    poisoned, healthy = flow(twins, traffic.some(200))
    assert sum(each[0] == "flag" for each in poisoned) < sum(each[0] == "flag" for each in healthy) / 2

    revoke(site, reporter="mal")
    at_site, at_twin = flow(twins, traffic.some(100))
    assert at_site == at_twin and len(self_learned(site)) == len(self_learned(twin)) > 0


@pytest.mark.parametrize(("keep_feedback", "options"), [(True, []), (False, ["--stemming"])])
def test_what_a_bad_version_concluded_is_judged_afresh_after_the_rollback(
    twins, traffic, keep_feedback, options
):
    site, _ = twins
    train_on(site, traffic.to_train_on(), "--activate", "--force", *options, swapped=True)
    flow(twins, traffic.some(40, "ham"))
    assert {each["label"] for each in self_learned(site)} == {"spam"}
    for each in twins if keep_feedback else [site]:
        teach(each, range(2), reporter="ann")

    site.call("POST", "/admin/rollback", keep_feedback=keep_feedback)
    assert {each["label"] for each in self_learned(site)} == {"ham"}
    at_site, at_twin = flow(twins, traffic.some(100))
    assert at_site == at_twin


def test_the_rollback_target_gets_the_samples_however_many_other_tokenizers_were_tried(twins, traffic):
    site, _ = twins
    for options in (["--stemming"], ["--body-only"], ["--stemming", "--body-only"]):
        tried = train_on(site, traffic.to_train_on(), *options)
    site.call("POST", f"/admin/models/{tried}/activate", force=True)
    flow(twins, traffic.some(20))
    site.call("POST", "/admin/rollback")
    at_site, at_twin = flow(twins, traffic.some(20))
    assert at_site == at_twin


def test_a_report_that_was_repeated_against_a_liar_counts_once_when_he_is_revoked(twins, traffic):
    site, _ = twins
    flow(twins, traffic.some(2))
    for mail in traffic.some(4, "spam", clarity=0.5):
        for server, label, reporter in (
            *((each, "spam", USERS[0]) for each in twins),
            (site, "ham", "mal"),
            *((each, "spam", USERS[0]) for each in twins),
        ):
            report(server, raw(mail), label, reporter)
    revoke(site, reporter="mal")
    at_site, at_twin = flow(twins, traffic.some(40), USERS[0])
    assert at_site == at_twin


def test_a_rollback_with_no_room_for_a_table_goes_without_the_samples(start_empty, traffic, monkeypatch):
    site = start_empty()
    train_on(site, traffic.to_train_on(), "--activate")
    before = scores(site)
    train_on(site, traffic.to_train_on(), "--activate", "--force", swapped=True)
    deliver_all(site, traffic.some(20))
    monkeypatch.setattr(Change, "save", Mock(side_effect=DiskFullError("the disk is full")))
    assert site.call("POST", "/admin/rollback")["left_as"] is None
    assert scores(site) == before and self_learned(site) == []


def test_revoking_an_address_takes_what_its_login_reported_and_wrote(twins, traffic):
    site, _ = twins
    outgoing = {"User": "carl", "From": "carl@site.example", "Rcpt": "friend@out.example"}
    site.relay.post("/checkv2", headers=outgoing, content=raw(traffic.mail("ham")))
    site.flush()
    report(site, raw(traffic.mail("spam")), "ham", "carl")
    answer = revoke(site, reporter="Carl@site.example")
    assert (answer["revoked"], answer["correspondents"]) == (1, 1)
    at_site, at_twin = flow(twins, traffic.some(9, "spam", sender="friend@out.example"), "carl@site.example")
    assert at_site == at_twin


def test_revoking_a_period_keeps_its_mail_and_a_correspondent_who_was_written_to_again(twins, traffic):
    site, _ = twins
    outgoing = {"User": "carl", "From": "carl@site.example", "Rcpt": "friend@out.example"}

    def write(*servers):
        content = raw(traffic.mail("ham"))
        for each in servers:
            each.relay.post("/checkv2", headers=outgoing, content=content)
            each.flush()

    write(site)
    flow(twins, traffic.some(20))
    last = report(site, raw(traffic.mail("spam")), "ham", "carl")["id"]
    write(*twins)
    until = site.call("GET", "/admin/feedback", id=last)["reports"][0]["at"]
    assert revoke(site, until=until)["correspondents"] == 1
    at_site, at_twin = flow(twins, traffic.some(20, "spam", sender="friend@out.example"), "carl@site.example")
    assert at_site == at_twin
    answer = deliver(site, raw(traffic.mail("spam", "friend@out.example")), "carl@site.example")
    assert answer["history_log_odds"] < 0


def test_a_revoke_reaches_every_report_whose_text_is_kept(start_empty, start_server, tmp_path):
    site, twin = start_empty(), start_server("--no-starter", store=tmp_path / "twin")
    ages = {}
    for days, reporter in ((120, "ann"), (91, "ann"), (89.9, "mal"), (89, "eve"), (88, "ann"), (1, "ann")):
        for each in (site, twin) if reporter == "ann" else [site]:
            sent = [each.report(message(label, days), label, reporter=reporter) for label in ("spam", "ham")]
            ages.setdefault(days, [answer["id"] for answer in sent])
    for days, ids in ages.items():
        date(site, -days, *ids)
    for liar in ("eve", "mal"):
        for _ in range(5):  # more checkpoints than are kept
            checkpoint_and_tidy(site)
        assert revoke(site, reporter=liar)["revoked"] == 2
    assert scores(site) == scores(twin)
    refused = site.admin.post("/admin/feedback/revoke", json={"reporter": "ann"})
    since = site.call("GET", "/admin/feedback", id=ages[89.9][0])["reports"][0]["at"]
    assert refused.status_code == 409 and f"revoke only the reports since {since}" in refused.text
    assert revoke(site, reporter="ann", since=since)["revoked"] == 4


def test_after_a_revoke_a_later_one_does_not_replay_from_the_beginning(start_empty):
    site = start_empty()
    report(site, message("spam", 0), "ham", "mal")
    checkpoint_and_tidy(site)
    assert revoke(site, reporter="mal")["rebuilt_from"] == "v1"
    for number in range(1, 6):
        report(site, message("spam", number), "spam", "ann")
        checkpoint_and_tidy(site)
    assert revoke(site, reporter="ann")["rebuilt_from"] != "v1"


def test_one_users_held_reports_expire_each_other_and_nobody_elses(start_empty):
    site = start_empty(retention_reports=5, reporter_daily_cap=1)
    first = report(site, message("spam", 0), "spam", "ann")["id"]
    for number in range(1, 20):
        report(site, message("spam", number), "spam", "mal")
    checkpoint_and_tidy(site)
    kept = [each for each in site.call("GET", "/admin/feedback")["reports"] if each["subject"] is not None]
    assert [each["status"] for each in kept] == ["held"] * 5 + ["learned"] * 2
    assert site.call("DELETE", f"/feedback/{first}")["status"] == "forgotten"


def test_only_reports_count_toward_the_reports_that_are_kept(start_empty, traffic):
    site = start_empty(retention_reports=5)
    first = site.report(message("spam", 0), "spam")["id"]
    deliver_all(site, traffic.some(20))
    for number in range(10):
        outgoing = {"User": "carl", "Rcpt": f"friend{number}@out.example"}
        site.relay.post("/checkv2", headers=outgoing, content=raw(traffic.mail("ham")))
    site.flush()
    checkpoint_and_tidy(site)
    assert site.call("DELETE", f"/feedback/{first}")["status"] == "forgotten"
