"""A dry run changes nothing, and says what the change then really does to the same mail."""

import json

import pytest

from tests.service.sample_mail import deliver, letter, message, report, scores, shell, teach, train

# From plain good mail to plain spam.
MAIL = [
    letter(
        f"s{n}@example.net",
        " ".join(message("spam", n).split()[: n % 10] + message("ham", n).split()[n % 10 :]),
    )
    for n in range(80)
]


def actions(server):
    return [server.http.post("/score", content=raw).json()["action"] for raw in MAIL]


@pytest.fixture
def site(start_empty):
    server = start_empty(reporter_daily_cap=10)
    train(server, "--activate", each=150)
    server.call("PATCH", "/admin/policy", learning=False)  # so that the samples teach nothing
    for raw in MAIL:
        deliver(server, raw, "ann@site.example")
    server.call("PATCH", "/admin/policy", learning=True)
    return server


def poison(server):
    for number in range(200, 240):
        server.report(message("ham", number), "spam", reporter="mal")


def revoke_poison(server):
    poison(server)
    server.call("POST", "/admin/feedback/revoke", reporter="mal")


def hold_poison(server):
    server.call("PATCH", "/admin/policy", learning=False)
    poison(server)


def set_prior(server):
    server.call("PUT", "/prior", spam_prior=0.001)


@pytest.mark.parametrize(
    ("prepare", "method", "path", "options"),
    [
        (None, "PUT", "/prior", {"spam_prior": 0.9999}),
        (set_prior, "DELETE", "/prior", {}),
        (None, "PATCH", "/admin/policy", {"threshold": 0.01, "block_threshold": 0.5}),
        (None, "PATCH", "/admin/policy", {"shadow": True}),
        (None, "POST", "/admin/decay", {"factor": 0.002}),
        (poison, "POST", "/admin/rollback", {}),
        (poison, "POST", "/admin/feedback/revoke", {"reporter": "mal"}),
        (revoke_poison, "POST", "/admin/feedback/reinstate", {"reporter": "mal"}),
        (hold_poison, "POST", "/admin/feedback/accept", {"reporter": "mal"}),
    ],
)
def test_a_preview_is_what_the_change_then_does(site, prepare, method, path, options):
    if prepare:
        prepare(site)
    before, history = actions(site), site.call("GET", "/admin/history")
    recent = site.admin.request(method, path, params=options | {"dry_run": True}).json()["recent_mail"]
    assert (actions(site), site.call("GET", "/admin/history")) == (before, history)

    site.admin.request(method, path, params=options).raise_for_status()
    after = actions(site)
    moves = {
        f"s{n}@example.net": pair
        for n, pair in enumerate(zip(before, after, strict=True))
        if len(set(pair)) > 1
    }
    assert moves and {each["sender"]: (each["before"], each["after"]) for each in recent["changed"]} == moves
    assert recent["newly_flagged"] == sum(old == "accept" for old, _ in moves.values())
    assert recent["newly_let_through"] == sum(new == "accept" for _, new in moves.values())
    assert recent["newly_blocked"] == recent["blocked_after"] == after.count("block")


def test_mail_that_a_rule_decides_is_not_said_to_change(site):
    site.call("POST", "/admin/rules", effect="allow", sender="friend@example.org")
    deliver(site, letter("friend@example.org", message("ham", 500)), "ann@site.example")
    recent = site.call("PATCH", "/admin/policy", threshold=0, dry_run=True)["recent_mail"]
    assert recent["messages"] == recent["flagged_after"] == len(MAIL)


def test_a_preview_goes_by_the_present_rules(site):
    def by_score():
        return site.call("PATCH", "/admin/policy", threshold=0, dry_run=True)["recent_mail"]["messages"]

    rule = site.call("POST", "/admin/rules", effect="allow", sender="example.net")
    deliver(site, letter("friend@example.net", message("ham", 500)), "ann@site.example")
    assert by_score() == 0
    site.call("DELETE", f"/admin/rules/{rule['id']}")
    assert by_score() == len(MAIL) + 1


def test_a_block_rule_hides_no_refusal_from_a_preview(site):
    site.call("POST", "/admin/rules", effect="block", sender="example.net")

    def delivered():
        return [deliver(site, raw, "ann@site.example")["action"] for raw in MAIL]

    change = {"threshold": 0.01, "block_threshold": 0.5}
    answer = site.call("PATCH", "/admin/policy", dry_run=True, **change)
    site.call("PATCH", "/admin/policy", learning=False, **change)
    recent = answer["recent_mail"]
    assert 0 < recent["newly_blocked"] == delivered().count("block") < len(MAIL)
    assert {(each["before"], each["after"]) for each in recent["changed"]} == {("flag", "block")}
    assert any("newly be blocked" in each for each in answer["warnings"])


def test_a_revoke_says_that_it_would_stop_filtering(start_empty):
    server = start_empty(enforce_after=5)
    teach(server, range(4), reporter="ann")
    teach(server, range(4, 6), reporter="bo")
    teach(server, [6], reporter="cy")
    assert not server.call("POST", "/admin/feedback/revoke", reporter="cy", dry_run=True)["stops_filtering"]
    preview = server.call("POST", "/admin/feedback/revoke", reporter="ann", dry_run=True)
    assert preview["stops_filtering"] and "2 more spam" in preview["warnings"][0]
    assert server.call("GET", "/admin/status")["filtering"]


def test_a_threshold_of_one_is_shown_to_stop_filtering(site):
    assert not site.call("PATCH", "/admin/policy", threshold=0.9, dry_run=True)["stops_filtering"]
    assert site.call("PATCH", "/admin/policy", threshold=1, dry_run=True)["stops_filtering"]
    site.call("PATCH", "/admin/policy", threshold=1)
    status = site.call("GET", "/admin/status")
    assert not status["filtering"] and "threshold" in status["idle_because"]


def test_a_prior_is_shown_to_block_good_mail_before_any_is_delivered(start_empty):
    server = start_empty(block_threshold=0.9, threshold=0.8)
    train(server, "--activate", each=150)
    preview = json.loads(shell(server, "models", "prior", 0.999999, "--dry-run", "--json").stdout)
    assert preview["known_good"]["blocked_after"] > 100 > preview["known_good"]["blocked_before"]
    assert any("blocked" in warning for warning in preview["warnings"])
    assert server.call("GET", "/admin/status")["warnings"] == []
    server.call("PUT", "/prior", spam_prior=0.99)
    assert "0.99" in server.call("GET", "/admin/status")["warnings"][0]


def test_compare_shows_a_version_without_the_reports_that_were_revoked_since(site):
    trained = site.score("lunch")["model_version"]
    poison(site)
    saved = site.call("POST", "/admin/models")["version"]
    assert site.call("GET", f"/admin/models/{trained}/compare/{saved}")["tokens"]
    site.call("POST", "/admin/feedback/revoke", reporter="mal")
    assert site.call("GET", f"/admin/models/{trained}/compare/{saved}")["tokens"] == []
    as_saved, as_trained = (
        json.loads(shell(site, "score", "-", "--json", "--version", each, input="lunch agenda").stdout)
        for each in (saved, trained)
    )
    assert as_saved["log_odds"] == as_trained["log_odds"]


def test_reports_that_a_rollback_dropped_say_so_until_they_are_back(site):
    def statuses(**selection):
        return [each["status"] for each in site.call("GET", "/admin/feedback", **selection)["reports"]]

    site.report(message("spam", 300), "spam")
    site.call("POST", "/admin/models")
    report(site, MAIL[0], "spam", "ann@site.example")
    site.call("PATCH", "/admin/policy", learning=False)
    site.report(message("spam", 301), "spam")
    site.call("POST", "/admin/feedback/accept", since=0)
    with_them = scores(site)

    left = site.call("POST", "/admin/rollback")["left_as"]
    assert statuses() == ["dropped", "dropped", "learned"]
    assert (statuses(status="learned"), statuses(status="dropped")) == (["learned"], ["dropped"] * 2)
    (delivery,) = site.call("GET", "/admin/deliveries", sender="s0@example.net")["deliveries"]
    assert delivery["reports"][0]["status"] == "dropped"

    site.call("POST", f"/admin/models/{left}/activate")
    assert scores(site) == with_them and statuses() == ["accepted", "learned", "learned"]


def test_the_statistics_put_flagged_mail_past_the_threshold_and_count_only_real_blocks(site):
    site.call("POST", "/admin/models")
    site.call("PATCH", "/admin/policy", threshold=0.999, block_threshold=0.999, shadow=True)
    site.call("POST", "/admin/rules", effect="block", sender="s0@example.net")
    verdicts = [deliver(site, raw, "ann@site.example") for raw in MAIL]
    flagged = sum(each["would_be"] != "accept" for each in verdicts)
    stats = site.call("GET", "/admin/stats")
    (figures,) = [each for each in stats["versions"] if each["version"] == verdicts[0]["model_version"]]
    middle = stats["margin_bounds"].index(0) + 1
    assert flagged > 1 and (figures["flagged"], figures["not_acted_on"], figures["blocked"]) == (
        flagged,
        flagged,
        0,
    )
    assert (sum(figures["margin_histogram"][middle:]), figures["overruled"]) == (flagged - 1, 1)
    assert sum(figures["margin_histogram"][:middle]) == len(MAIL) - flagged
