import json
from datetime import UTC, datetime

import pytest

from bayesgate.admin.correspondents import drop_spent
from bayesgate.scoring.verdict import Question
from bayesgate.senders.envelope import Envelope
from bayesgate.telemetry.recorder import Recorder
from tests.harness import eventually, run_cli
from tests.senders.letters import write_to
from tests.service.sample_mail import message
from tests.telemetry.traffic import deliver, figures, found, mail, metric, report

on_sqlite = pytest.mark.parametrize("database_url", [None])


def stored_bytes(server):
    return b"".join(path.read_bytes() for path in server.store.glob("deliveries.sqlite*"))


def test_a_delivery_is_found_at_once_with_its_verdict_and_links_to_its_report(site):
    raw = mail("spam", subject="=?utf-8?b?5Y+R56Wo?= 42")
    envelope = {"mail_from": "Bounce@Relay.example", "client_ip": "192.0.2.7", "queue_id": "4Xq1"}
    verdict = deliver(site, raw, "Ann@Site.example", "bob@site.example", **envelope)
    [logged] = found(site)
    for name in ("spam_probability", "threshold", "action", "model_version", "revision"):
        assert logged[name] == verdict[name]
    assert logged["action"] == "flag"
    assert logged["recipients"] == ["ann@site.example", "bob@site.example"]
    assert (logged["sender"], logged["envelope_sender"]) == ("billing@vendor.example", "bounce@relay.example")
    assert (logged["subject"], logged["client"], logged["queue_id"]) == ("发票 42", "192.0.2.7", "4Xq1")
    assert logged["evidence"][0]["weight"] > 0
    assert found(site, subject="发票") == [logged]

    receipt = report(site, raw.replace("\n", "\r\n") + "A later hop's footer.", "ham", "bob")
    [linked] = site.call("GET", f"/admin/deliveries/{logged['id']}")["reports"]
    assert (linked["id"], linked["reporter"], linked["mistake"]) == (receipt["id"], "bob", "false_positive")
    assert site.call("GET", "/admin/feedback", id=receipt["id"])["reports"][0]["delivery"] == logged["id"]


def test_selectors_take_what_people_type(site):
    deliver(site, mail("ham", 1, sender="a_b@mail.one.example", subject="Café Invoice"), "ann+x@site.example")
    between = datetime.now(UTC).isoformat()
    deliver(site, mail("spam", 2, sender="axb@alone.example"), "joann@other.example", queue_id="Q2")
    first, second = "<ham1@vendor.example>", "<spam2@vendor.example>"
    for selectors, expected in [
        ({"recipient": "Ann <ANN@site.example>"}, [first]),
        ({"recipient": "ann"}, [first]),
        ({"recipient": "@other.example"}, [second]),
        ({"sender": "One.Example"}, [first]),
        ({"sender": "a_b"}, [first]),
        ({"sender": "%"}, []),
        ({"subject": "invoice CAFÉ"}, [first]),
        ({"message_id": first}, [first]),
        ({"message_id": " spam2@vendor.example "}, [second]),
        ({"queue_id": "Q2"}, [second]),
        ({"action": "accept"}, [first]),
        ({"since": between}, [second]),
        ({"until": between}, [first]),
        ({"sender": ""}, [second, first]),
    ]:
        assert [each["message_id"].strip("<>") for each in found(site, **selectors)] == [
            each.strip("<>") for each in expected
        ], selectors
    page = site.call("GET", "/admin/deliveries", limit=1)
    assert found(site, before=page["next_before"])[0]["action"] == "accept"
    assert site.admin.get("/admin/deliveries", params={"queue_id": "a\0b"}).status_code == 422
    assert site.relay.get("/admin/deliveries").status_code == 403


def test_a_search_finds_parts_of_names_and_says_how_many_deliveries_and_whose(site):
    for number, (name, address, recipients) in enumerate(
        [
            ("Acme Corp", "a@one.example", ["maria.garcia@site.example"]),
            ("Billing", "b@acme-mail.example", ["maria.garcia@site.example", "ann@site.example"]),
            ("深圳华强电子有限公司", "c@two.example", ["anna@site.example"]),
        ]
    ):
        deliver(
            site, mail("ham", number, sender=address, subject=number).replace("Billing", name), *recipients
        )
    for selectors, expected in [
        ({"recipient": "maria"}, "10"),
        ({"recipient": "ann"}, "1"),
        ({"sender": "Acme"}, "10"),
        ({"sender": "acme corp"}, "0"),
        ({"sender": "华强电子"}, "2"),
        ({"recipient": "aria"}, ""),
        ({"min_score": 0, "max_score": 0.5}, "210"),
        ({"min_score": 0.5}, ""),
    ]:
        assert "".join(each["subject"] for each in found(site, **selectors)) == expected, selectors
    page = site.call("GET", "/admin/deliveries", recipient="maria", limit=1)
    assert (page["total"], page["total_is_exact"], "in part" in page["notice"]) == (2, True, True)
    assert page["recipients"] == [{"recipient": "maria.garcia@site.example", "deliveries": 2}]
    assert site.call("GET", "/admin/deliveries")["recipient_count"] == 3


def test_outgoing_mail_is_found_by_its_login_and_leaves_correspondents_that_outlast_a_restart(site):
    write_to(site, "friend@home.example")
    assert [each["user"] for each in found(site, user="ANN@site.example", max_score=0.5)] == ["ann"]
    site.restart().portal.call(site.service.ask, drop_spent)
    assert site.call("GET", "/admin/correspondents", address="friend@home.example")["total"] == 1
    site.call("POST", "/admin/feedback/revoke", reporter="ann@site.example")
    assert site.call("GET", "/admin/correspondents")["total"] == 0


@on_sqlite
def test_no_body_is_kept_and_a_plain_score_keeps_no_address(site):
    deliver(site, mail("ham", subject="logged"))
    site.call("POST", "/score", raw=mail("spam", sender="plain@private.example", subject="unlisted"))
    assert [each["subject"] for each in found(site)] == ["logged"]
    stored = stored_bytes(site)
    assert b"logged" in stored
    for private in ("private.example", "unlisted", "spam100", *message("ham", 100).split()[-1:]):
        assert private.encode() not in stored


def test_the_log_keeps_only_its_newest_records(start_site):
    site = start_site(delivery_log_records=3)
    for number in range(8):
        deliver(site, mail("ham", number, subject=number))
    eventually(lambda: [each["subject"] for each in found(site)] == ["7", "6", "5"])


@on_sqlite
@pytest.mark.parametrize("setting", [{"delivery_log_days": 1e-9}, {"delivery_log": False}])
def test_expired_records_leave_the_disk_as_do_all_when_the_log_is_turned_off(start_site, setting):
    site = start_site()
    deliver(site, mail("ham", subject="confidential"))
    site.stop()
    assert b"confidential" in stored_bytes(site)
    site = start_site(**setting)
    eventually(lambda: b"confidential" not in stored_bytes(site))
    assert found(site) == []


@on_sqlite
def test_a_damaged_log_drops_records_and_stops_neither_verdicts_nor_reports(start_site):
    site = start_site()
    site.stop()
    (site.store / "deliveries.sqlite").write_bytes(b"not a database" * 1000)
    site.start()
    assert deliver(site, mail("spam"))["action"] == "flag"
    assert report(site, mail("spam"), "ham")["status"] == "learned"
    assert metric(site, "deliveries_dropped_total", cause="store") == 1
    assert "delete the file" in site.admin.get("/admin/deliveries").json()["detail"]

    (site.store / "deliveries.sqlite").unlink()
    deliver(site, mail("ham"))
    assert len(found(site)) == 1


@on_sqlite
def test_a_record_that_finds_no_room_is_counted_and_its_verdict_is_given(site):
    too_large = Envelope(("ann@site.example",) * 1_000_000)
    reading = site.portal.call(site.service.read, mail("spam").encode())
    assert site.portal.call(site.service.score, reading, "milter", too_large)["action"] == "flag"
    assert metric(site, "deliveries_dropped_total", cause="overload") == 1
    assert found(site) == []


def test_a_worker_that_is_not_polled_refuses_records_and_loses_none_that_it_took(site):
    recorder = Recorder(site.service.settings)
    reading = site.portal.call(site.service.read, mail("spam").encode())
    verdict = site.portal.call(site.service.score, reading, "http")
    question = Question(reading, "milter", Envelope(("ann@site.example",) * 4_000))
    for _ in range(2):
        for _ in range(400):
            recorder.record(site.service.shared.latest().scoring, [(question, verdict, None)])
        counts, kept = recorder.take()
        assert 100 < len(kept) < 400 and counts["unlogged",] == 400 - len(kept)


@on_sqlite
def test_the_shell_shows_why_and_mail_cannot_steer_the_terminal(site):
    deliver(site, mail("spam", subject="=?utf-8?q?Invoice=1B[2J=C2=9B=E2=80=AE?="), queue_id="\x1b]0;x\x07")
    shown = run_cli("deliveries", "--recipient", "ANN", "--store", site.store).stdout
    assert all(words in shown for words in ("Invoice", "flag", "threshold 0.7, by v1", "tokens"))
    assert shown.replace("\n", "").isprintable()
    expected = found(site)
    site.stop()
    assert json.loads(run_cli("deliveries", "--json", "--store", site.store).stdout)["deliveries"] == expected


@pytest.mark.slow
def test_a_report_finds_a_delivery_that_another_worker_has_just_scored(start_process):
    server = start_process("--no-starter", "--workers", 2, enforce_after=0)
    server.admin.headers["Connection"] = "close"
    for number in range(30):
        deliver(server, mail("spam", number), threshold=0)
        report(server, mail("spam", number), "ham")
    assert figures(server, "false_positives") == {"v1": 30}
