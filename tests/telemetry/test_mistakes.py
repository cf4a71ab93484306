import sqlite3
from contextlib import closing

import pytest

from bayesgate.store.queries import tallies
from tests.harness import eventually
from tests.service.sample_mail import message, teach
from tests.telemetry.traffic import deliver, figures, found, mail, metric, report

on_sqlite = pytest.mark.parametrize("database_url", [None])

USERS = [f"user{number}@site.example" for number in range(20)]
COPIES = {
    "the same": [mail("spam")] * 20,
    "with their own ids": [mail("spam", message_id=f"<{user}>") for user in USERS],
    "with their own texts": [mail("spam") + f"Dear {user}" for user in USERS],
    "bare text": [message("spam", 100)] * 20,
}


@on_sqlite
@pytest.mark.parametrize(
    ("kind", "addressed", "named", "log"),
    [
        ("the same", True, True, True),
        ("with their own ids", False, False, True),
        ("with their own texts", True, True, False),
        ("bare text", False, False, True),
    ],
)
def test_twenty_flagged_copies_reported_as_good_are_twenty_mistakes(start_site, kind, addressed, named, log):
    site, copies = start_site(delivery_log=log), COPIES[kind]
    for raw, user in zip(copies, USERS, strict=True):
        assert site.call("POST", "/score", raw=raw, recipient=[user] * addressed)["action"] == "flag"
    for _ in ("first", "repeated"):
        for raw, user in zip(copies, USERS, strict=True):
            report(site, raw, "ham", user * named)
        assert figures(site, "false_positives") == {"v1": 20}
        assert metric(site, "corrections_total", kind="false_positive") == 20
    if addressed and log:
        assert all(
            [each["reporter"] for each in copy["reports"]] == copy["recipients"] for copy in found(site)
        )


def test_a_mistake_is_charged_to_the_version_that_made_it(site):
    site.call("POST", "/admin/models")
    teach(site, [6])
    version = site.call("POST", "/admin/models")["version"]
    deliver(site, mail("spam"))
    deliver(site, mail("ham"))
    assert site.call("POST", "/admin/rollback")["model_version"] != version
    report(site, mail("spam"), "ham", "ann")
    report(site, mail("ham"), "spam", "ann")
    assert figures(site, "false_positive_rate") == figures(site, "false_negative_rate") == {version: 0.5}
    assert metric(site, "corrections_total", version=version) == metric(site, "corrections_total") == 2


def test_counts_are_in_the_figures_also_while_they_are_being_stored(site, monkeypatch):
    add_counts, seen = tallies.add_counts, []

    def add_and_look(db, counts):
        add_counts(db, counts)
        seen.append(figures(site, "scored"))

    monkeypatch.setattr(tallies, "add_counts", add_and_look)
    deliver(site, mail("spam"))
    eventually(lambda: seen)
    assert seen[-1] == figures(site, "scored") == {"v1": 1}


def test_a_withdrawn_report_leaves_the_rates(site):
    for number in (101, 102, 103):
        deliver(site, mail("spam", number))
    ids = [report(site, mail("spam", number), "ham", "ann")["id"] for number in (101, 102, 103)]
    eventually(lambda: metric(site, "standing_corrections") == 3)
    site.call("DELETE", f"/feedback/{ids[0]}")
    report(site, mail("spam", 102), "spam", "ann")
    assert figures(site, "false_positives") == {"v1": 1}
    revoked = site.call("POST", "/admin/feedback/revoke", reporter="ann")
    assert figures(site, "false_positives") == {}
    assert figures(site, "reports") == {"v1": 12}
    eventually(lambda: metric(site, "standing_corrections") == 0)
    site.call("POST", "/admin/feedback/reinstate", revoke=revoked["revision"])
    assert figures(site, "false_positives") == {"v1": 1}


@on_sqlite
def test_one_verdict_is_one_mistake_however_many_report_it(site):
    deliver(site, mail("spam"), *USERS[:3])
    for user in USERS[:3]:
        report(site, mail("spam"), "ham", user)
    assert figures(site, "false_positive_rate") == {"v1": 1}
    assert metric(site, "corrections_total") == 1


@on_sqlite
def test_a_retry_takes_no_second_copy(site):
    for _ in range(2):
        site.score(message("spam", 100))
    for _ in range(2):
        site.report(message("spam", 100), "ham", request_id="one")
    assert figures(site, "false_positives") == {"v1": 1}


@on_sqlite
def test_explained_text_is_no_traffic_and_mail_that_was_never_scored_no_mistake(site):
    assert site.score(message("spam", 100), explain=5)["label"] == "spam"
    site.report(message("spam", 100), "ham")
    assert figures(site, "scored") == figures(site, "false_positives") == {}
    assert figures(site, "unmatched") == {"v1": 13}
    assert metric(site, "verdicts_total") == 0


def test_figures_outlast_the_reports_that_they_came_from(start_site):
    settings = {"retention_days": 0, "retention_reports": 1, "checkpoint_reports": 1}
    site = start_site(**settings)
    deliver(site, mail("spam"))
    first = report(site, mail("spam"), "ham")["id"]
    for number in range(3):
        report(site, mail("ham", number), "ham")
    eventually(lambda: not site.call("GET", "/admin/feedback", id=first)["total"])
    assert figures(site, "false_positives") == {"v1": 1}
    assert figures(site, "reports") == {"v1": 16}


@on_sqlite
def test_a_damaged_record_stops_no_report_and_is_named_by_a_search(site):
    deliver(site, mail("spam"))
    assert found(site)
    with closing(sqlite3.connect(site.store / "deliveries.sqlite")) as db, db:
        db.execute("UPDATE deliveries SET facts = x'a5a5'")
    assert report(site, mail("spam"), "spam")["status"] == "learned"
    refused = site.admin.get("/admin/deliveries")
    assert refused.status_code == 503 and "delete deliveries.sqlite" in refused.json()["detail"]
