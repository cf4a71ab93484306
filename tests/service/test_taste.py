"""A report mends its reporter's mail at once, and everybody's only as far as it is borne out."""

import random

import pytest

from tests.senders.letters import write_to
from tests.service.sample_mail import HAM_WORDS, deliver, letter, message, report, teach


@pytest.fixture
def site(start_server):
    server = start_server(
        "--no-starter", enforce_after=20, threshold=0.9, self_learning=False, authserv_id="mx"
    )
    teach(server, range(25))
    deliver(server, letter("a@b.example", "hello"), "ann@site.example", "bo@site.example")
    return server


def issue(number, sender="digest@news.example"):
    words = " ".join(random.Random(number).choices(HAM_WORDS, k=12))
    headers = "List-Unsubscribe: <mailto:u@x.example>", "To: readers@news.example"
    return letter(sender, f"{words} weekly digest gardening issue{number}", *headers)


def invoice(number, *headers):
    return letter(
        "billing@shop.example", f"{message('spam', number)} {message('spam', number + 50)}", *headers
    )


def test_one_users_junked_newsletters_are_junk_for_that_user_alone(site):
    replies = [
        report(site, issue(n, f"digest{n % 4}@news.example"), "spam", "Picky@site.example") for n in range(20)
    ]
    assert [reply["taught"] for reply in replies] == ["reporter"] * 20
    following = issue(99, "digest1@news.example")
    own = deliver(site, following, "picky+news@Site.example")
    assert (own["action"], own["reason"], own["label"]) == ("flag", "own_report", "spam")
    last = deliver(site, issue(19, "digest3@news.example"), "picky@site.example")
    assert last["spam_probability"] == replies[-1]["spam_probability_after"]
    for others in ([], ["bo@site.example"], ["picky@site.example", "bo@site.example"]):
        verdict = deliver(site, following, *others)
        assert verdict["action"] == "accept" and "reason" not in verdict


def test_a_sixth_vote_does_not_overturn_five(site):
    for number in range(5):
        report(site, issue(0), "ham", f"fan{number}@site.example")
    before = deliver(site, issue(0))["log_odds"]
    assert report(site, issue(0), "spam", "sixth@site.example")["taught"] == "reporter"
    assert deliver(site, issue(0))["log_odds"] == before
    assert deliver(site, issue(1), "fan0@site.example")["action"] == "accept"
    assert deliver(site, issue(1), "sixth@site.example")["action"] == "flag"


def test_a_run_that_several_users_report_is_stopped_for_everyone(site):
    def variant(number):
        text = (
            f"please review the invoice friday wire funds overseas beneficiary urgently gift cards n{number}"
        )
        return letter(f"boss{number}@run{number}.example", text)

    assert deliver(site, variant(0))["log_odds"] < -1
    report(site, variant(1), "spam", "ann@site.example")
    assert deliver(site, variant(0), "cy@site.example")["action"] == "accept"
    for number, reporter in enumerate(["bo", "di", "ed"], 2):
        assert report(site, variant(number), "spam", f"{reporter}@site.example")["taught"] == "site"
    assert deliver(site, variant(0), "cy@site.example")["action"] == "flag"


@pytest.mark.parametrize("reporter", ["me", ""])
def test_a_site_with_one_user_or_no_names_learns_in_full(start_server, reporter):
    server = start_server("--no-starter")
    teach(server, range(25))
    missed = letter("x@y.example", message("ham", 700))
    reply = report(server, missed, "spam", reporter)
    assert reply["taught"] == "site"
    assert reply["spam_probability_before"] < 0.5
    assert deliver(server, missed)["spam_probability"] > 2 * reply["spam_probability_before"]


def test_after_a_rescue_the_senders_next_message_arrives_unless_it_is_forged(site):
    rescued = report(site, invoice(1), "ham", "ann")
    verdict = deliver(site, invoice(2), "ann@site.example")
    assert (verdict["action"], verdict["reason"]) == ("accept", "own_report")
    assert deliver(site, invoice(2), "bo@site.example")["action"] == "flag"
    assert deliver(site, invoice(2), "bo@site.example", "ann@site.example")["action"] == "accept"
    forged = invoice(2, "Authentication-Results: mx; dmarc=fail header.from=shop.example")
    assert deliver(site, forged, "ann@site.example")["action"] == "flag"
    assert deliver(site.restart(), invoice(3), "ann@site.example")["action"] == "accept"
    site.call("DELETE", f"/feedback/{rescued['id']}")
    assert deliver(site, invoice(3), "ann@site.example")["action"] == "flag"


def test_a_rescue_reaches_the_alias_that_got_the_message_and_is_revoked_with_its_report(site):
    deliver(site, invoice(1), "sales@site.example")
    site.flush()
    report(site, invoice(1), "ham", "ann@site.example")
    assert deliver(site, invoice(2), "sales@site.example")["reason"] == "own_report"
    site.call("POST", "/admin/feedback/revoke", reporter="ANN@site.example")
    assert deliver(site, invoice(2), "sales@site.example")["action"] == "flag"


def test_junking_spam_in_a_colleagues_name_does_not_junk_the_colleague(site):
    report(site, letter("boss@site.example", message("spam", 300)), "spam", "ann@site.example")
    real = letter("boss@site.example", f"{message('ham', 300)} {message('ham', 301)}")
    assert deliver(site, real, "ann@site.example")["action"] == "accept"


def test_whom_a_user_wrote_to_reaches_them_and_is_kept_hashed(site):
    proven = invoice(2, "Authentication-Results: mx; dmarc=pass header.from=shop.example")
    write_to(site, "Billing@shop.example")
    site.call("POST", f"/admin/models/{site.call('POST', '/admin/models')['version']}/activate")
    assert deliver(site.restart(), proven, "ann@site.example")["reason"] == "correspondent"
    assert deliver(site, proven, "bo@site.example")["action"] == "flag"
    forged = invoice(2, "Authentication-Results: mx; dmarc=fail header.from=shop.example")
    assert deliver(site, forged, "ann@site.example")["action"] == "flag"
    assert not any(b"illing@shop" in path.read_bytes() for path in site.store.glob("ledger.*"))
    site.call("POST", "/admin/feedback/revoke", reporter="ann")
    assert deliver(site, proven, "ann@site.example")["action"] == "flag"


def test_gtube_is_flagged_before_enforcing_but_not_in_the_shadow(start_server):
    server = start_server("--no-starter")
    test = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
    assert (server.score(test)["action"], server.score(test)["reason"]) == ("flag", "gtube")
    server.call("PATCH", "/admin/policy", shadow=True)
    assert (server.score(test)["action"], server.score(test)["would_be"]) == ("accept", "flag")
