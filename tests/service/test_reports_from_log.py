"""An operator reports a delivery from the log, which kept its keys and none of its text."""

import json

import pytest

from bayesgate.store.queries import deliveries
from tests.service.sample_mail import deliver, shell
from tests.service.traffic import USERS, Traffic, deliver_all, raw, self_learned, train_on

ANN, BO, *_ = USERS


@pytest.fixture
def traffic():
    return Traffic(0)


@pytest.fixture
def start_site(start_empty, traffic):
    def start(**settings):
        server = start_empty(**settings)
        train_on(server, traffic.to_train_on(), "--activate")
        return server

    return start


def campaign(traffic, copies):
    """In words that the site has never seen, each from a new address."""
    pitch, subject = [traffic.word() for _ in range(40)] + traffic.words("any", 20), traffic.word()
    return [
        traffic.mail("spam", f"{traffic.word()}@{traffic.word()}.example")._replace(
            subject=subject, text=" ".join([traffic.word(), *pitch])
        )
        for _ in range(copies)
    ]


def logged(server, mail, recipient=ANN):
    deliver(server, raw(mail), recipient)
    return server.call("GET", "/admin/deliveries", limit=1)["deliveries"][0]["id"]


def actions(server, mail, recipient=BO):
    return {each["action"] for each in deliver_all(server, mail, recipient)}


def test_one_report_stops_a_campaign_that_imitates_good_mail(start_site, traffic):
    site, pitch = start_site(), traffic.mail("ham")
    first, *rest = [
        pitch._replace(sender=f"p{n}@{traffic.word()}.example", text=f"{traffic.word()} {pitch.text}")
        for n in range(11)
    ]
    assert actions(site, rest[:5]) == {"accept"}
    receipt = site.call("POST", f"/admin/deliveries/{logged(site, first)}/report", label="spam")
    assert actions(site, rest[5:]) == {"flag"}
    assert actions(site, traffic.some(50, "ham")) == {"accept"}
    site.call("DELETE", f"/feedback/{receipt['id']}")
    assert actions(site, rest[5:]) == {"accept"}


def test_one_report_stops_a_campaign_that_changes_its_sender_and_is_a_report_like_any(start_site, traffic):
    site, (first, *rest) = start_site(), campaign(traffic, 21)
    assert actions(site, rest[:10]) == {"accept"}
    delivery = logged(site, first)
    receipt = site.call("POST", f"/admin/deliveries/{delivery}/report", label="spam")
    assert (receipt["status"], receipt["taught"], receipt["delivery"]) == ("learned", "site", delivery)
    assert actions(site, rest[10:]) == {"flag"}
    assert site.call("POST", f"/admin/deliveries/{delivery}/report", label="spam")["id"] == receipt["id"]

    [listed] = site.call("GET", "/admin/feedback")["reports"]
    assert (listed["sender"], listed["subject"], listed["delivery"]) == (
        first.sender,
        first.subject,
        delivery,
    )
    [about] = site.call("GET", f"/admin/deliveries/{delivery}")["reports"]
    assert (about["id"], about["mistake"]) == (receipt["id"], "false_negative")

    table = site.admin.get(f"/admin/models/{site.call('POST', '/admin/models')['version']}/table").content
    assert b'"key:' in table and first.text.split()[5].encode() not in table
    assert actions(site.restart(), rest[10:]) == {"flag"}
    train_on(site, traffic.to_train_on(), "--activate", "--force")
    assert actions(site, rest[10:]) == {"flag"}
    site.call("DELETE", f"/feedback/{receipt['id']}")
    assert actions(site, rest[10:]) == {"accept"}


def test_a_report_of_the_message_itself_replaces_the_one_from_its_keys(start_site, traffic):
    site, (first, second) = start_site(), campaign(traffic, 2)
    site.call("POST", f"/admin/deliveries/{logged(site, first)}/report", label="spam")
    assert site.admin.post("/feedback?label=ham", content=raw(first)).json()["status"] == "relabelled"
    assert deliver(site, raw(second))["spam_probability"] < 0.1


def test_it_mends_the_mail_of_the_recipient_of_each_copy_that_is_reported(start_site, traffic):
    site, mail = start_site(), traffic.mail("spam", "billing@supplier.example", clarity=1)
    ids = [logged(site, mail, recipient) for recipient in (ANN, BO)]
    receipts = site.call("POST", "/admin/deliveries/report", ids=ids, label="ham")["receipts"]
    assert [each["status"] for each in receipts] == ["learned", "duplicate"]
    following = raw(mail._replace(subject="Another", text=f"{mail.text} again"))
    added = [deliver(site, following, user).get("history_log_odds", 0) for user in USERS[:3]]
    assert added[0] == added[1] < added[2] == 0


def test_clearly_good_mail_has_keys_only_if_it_was_sampled(start_site, traffic):
    site = start_site(self_learning_daily_cap=1)
    sampled, plain = (logged(site, each) for each in traffic.some(2, "ham", clarity=1))
    shown = site.call("GET", "/admin/deliveries")["deliveries"]
    assert [each["self_learned"] for each in shown] == [None, "ham"]
    assert [(each["delivery"], each["label"]) for each in self_learned(site)] == [(sampled, "ham")]

    refused = site.admin.post(f"/admin/deliveries/{plain}/report", json={"label": "spam"})
    assert refused.status_code == 409 and "no keys" in refused.json()["detail"]
    assert site.admin.post(f"/admin/deliveries/{plain + 1}/report", json={"label": "spam"}).status_code == 404
    done = shell(site, "feedback", "report", "spam", sampled, plain, 0, "--json", check=False)
    assert [each.get("status") for each in json.loads(done.stdout)["receipts"]] == ["learned", None, None]
    assert done.returncode == 1 and f"delivery {plain} cannot be reported" in done.stderr
    assert self_learned(site) == []


def test_the_oldest_keys_make_room_for_new_ones(start_site, traffic, monkeypatch):
    monkeypatch.setattr(deliveries, "MOST_KEY_BYTES", 5_000)
    site = start_site(self_learning_daily_cap=0)
    ids = [logged(site, each) for each in traffic.some(8, "spam")]
    receipts = site.call("POST", "/admin/deliveries/report", ids=ids, label="spam")["receipts"]
    assert "error" in receipts[0] and "error" not in receipts[-1]
