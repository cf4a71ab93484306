"""The service learns from deliveries that it is sure of, visibly and reversibly."""

import pytest

from tests.service.sample_mail import deliver, letter, message, report, scores, teach


@pytest.fixture
def site(start_server):
    server = start_server("--no-starter", enforce_after=40, threshold=0.9, self_learning_daily_cap=30)
    teach(server, range(40))
    return server


def good(number, extra="", sender=""):
    return letter(sender, " ".join([*(message("ham", number + n) for n in range(4)), extra]))


def learned(server):
    server.flush()
    return server.call("GET", "/admin/feedback", reporter="(self)")["total"]


def test_only_deliveries_teach_and_no_more_than_the_cap(site):
    before, own_mail = scores(site), site.call("GET", "/admin/status")["own_mail"]
    deliver(site, good(100))
    deliver(site, letter("x@y.example", "the budget prize"), "ann@site.example")
    assert learned(site) == 0
    for number in range(100, 140):
        deliver(site, good(number), "ann@site.example")
    assert learned(site) == 30
    assert scores(site) != before and site.call("GET", "/admin/status")["own_mail"] == own_mail
    taught = scores(site)
    assert scores(site.restart()) == taught
    site.call("POST", "/admin/feedback/revoke", reporter="(self)")
    assert scores(site) == before


@pytest.mark.parametrize("dial", ["self_learning", "learning"])
def test_it_can_be_switched_off(site, dial):
    site.call("PATCH", "/admin/policy", **{dial: False})
    deliver(site, good(100), "ann@site.example")
    assert learned(site) == 0


def test_a_person_outranks_it_and_cannot_pose_as_it(site):
    deliver(site, good(100), "ann@site.example")
    assert learned(site) == 1
    reply = report(site, good(100), "spam", "ann@site.example")
    assert (reply["status"], reply["taught"]) == ("learned", "site")
    outranked = scores(site)
    site.call("POST", "/admin/feedback/revoke", reporter="(self)")
    assert scores(site) == pytest.approx(outranked, abs=1e-9)
    assert site.relay.post("/feedback?label=ham&reporter=(SELF)", content="hello").status_code == 422


def test_only_the_two_ends_are_kept(site):
    deliver(site, good(100, "Middlesecret ".join(["the project review " * 100] * 2)), "ann@site.example")
    assert learned(site) == 1
    assert not any(b"Middlesecret" in path.read_bytes() for path in site.store.glob("ledger.*"))


def test_a_flood_from_strangers_soon_stops_teaching(site):
    for number in range(100, 140):
        deliver(site, good(number, sender=f"a@host{number}.example"), "ann@site.example")
    assert learned(site) == 15


def test_salted_mail_neither_clears_spam_words_nor_makes_new_ones_good(site):
    def weights():
        evidence = site.score("casino comingword", explain="all")["evidence"]
        return {each["token"]: each["weight"] for each in evidence}

    before = weights()
    for number in range(100, 130):
        deliver(site, good(number, "casino comingword"), "ann@site.example")
    assert learned(site) == 30
    version = site.call("POST", "/admin/models")["version"]
    table = site.admin.get(f"/admin/models/{version}/table").json()
    ham = {
        token: count
        for block in table["blocks"]
        for token, count in zip(block["tokens"], block["ham"], strict=True)
    }
    assert ham["casino"] == 0 and 0 < ham["comingword"] < 6 < ham["agenda"]
    assert weights()["casino"] > 0.7 * before["casino"] > 0
