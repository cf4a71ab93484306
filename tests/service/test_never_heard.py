"""After any history, revoking a reporter gives the state of a store that never heard them."""

import random
from collections import Counter

import pytest

from bayesgate.senders import history
from tests.service.history import in_keeper
from tests.service.sample_mail import deliver, letter, message, report, teach

USERS = ["ann@site.example", "bo@site.example", "cy@site.example"]
MAIL = [
    letter(f"s{n % 3}@out.example", f"{message(label, n)} {message(label, n + 9)}", *headers)
    for n, label in enumerate(["spam", "ham"] * 4)
    for headers in [["List-Unsubscribe: <mailto:u@out.example>"] * (n > 5)]
]


def verdicts(server):
    """Probes are deliveries, so they come while self-learning is off."""
    server.call("PATCH", "/admin/policy", self_learning=False)
    seen = [deliver(server, each, *to) for each in MAIL for to in ([], *([user] for user in USERS))]
    server.call("PATCH", "/admin/policy", self_learning=True)
    return [(v["action"], v.get("reason"), v["threshold"], round(v["log_odds"], 8)) for v in seen]


@pytest.mark.parametrize("client", ["admin", "relay"])
def test_a_repeat_after_a_dispute_outlives_the_revoke_of_a_third_voter(start_server, tmp_path, client):
    server, twin = (start_server("--no-starter", store=tmp_path / name) for name in ("store", "twin"))
    for reporter, label in (("alice", "ham"), ("bob", "spam"), ("carol", "ham"), ("alice", "ham")):
        for each in (server,) if reporter == "carol" else (server, twin):
            query = {"label": label, "reporter": reporter}
            assert getattr(each, client).post("/feedback", content=MAIL[0], params=query).status_code == 200
    server.call("POST", "/admin/feedback/revoke", reporter="carol")
    assert deliver(server, MAIL[0])["log_odds"] == deliver(twin, MAIL[0])["log_odds"] < 0


def _opinions_and_standing(keeper):
    state = keeper.current()[0]
    return history.opinions(state.personal), state.standing


def test_an_answer_to_a_report_on_ones_own_mail_goes_with_that_report(start_server, tmp_path):
    ann, mal = USERS[0], "mal+x@site.example"
    server, twin = (start_server("--no-starter", store=tmp_path / name) for name in ("store", "twin"))
    for each in (server, twin):
        deliver(each, MAIL[0], ann)
        report(each, MAIL[0], "spam", ann)
        if each is server:
            report(each, MAIL[0], "ham", mal)  # it went to Ann alone, so this mends her mail
        report(each, MAIL[0], "spam", ann)
    assert server.call("POST", "/admin/feedback/revoke", reporter="mal@site.example")["revoked"] == 1
    assert in_keeper(server, _opinions_and_standing) == in_keeper(twin, _opinions_and_standing)


@pytest.mark.parametrize("seed", [1, 2])
def test_with_disputes_repeats_held_reports_self_learning_rules_and_restarts(start_server, tmp_path, seed):
    settings = {"enforce_after": 20, "checkpoint_reports": 25, "delivery_log": False}
    server, twin = (
        start_server("--no-starter", store=tmp_path / name, **settings) for name in ("store", "twin")
    )
    both, rng, seen = (server, twin), random.Random(seed), Counter()
    for each in both:
        teach(each, range(20))
    for number in range(150):
        move = rng.choices(["report", "hold", "accept", "rule", "restart"], [40, 3, 2, 1, 0.5])[0]
        user, mail, label = rng.choice(USERS), rng.choice(MAIL), rng.choice(["spam", "ham"])
        for each in both if user != USERS[2] else both[:1]:
            if move == "hold":
                each.call("PATCH", "/admin/policy", learning=False)
            if move in ("report", "hold"):
                reply = report(each, mail, label, user)
                seen.update([reply["status"], reply["taught"]])
            if move == "hold":
                each.call("PATCH", "/admin/policy", learning=True)
            if move == "accept":
                each.call("POST", "/admin/feedback/accept", reporter=user)
        for each in both:
            if move == "rule":
                each.call(
                    "POST",
                    "/admin/rules",
                    effect="allow",
                    sender=f"s{number % 3}@out.example",
                    recipient=user,
                )
            if move == "restart":
                each.restart()
            if number == 0:
                deliver(
                    each, letter("p@out.example", " ".join(message("ham", n) for n in range(50, 56))), *USERS
                )
                each.flush()
    assert {"learned", "duplicate", "relabelled", "held", "site", "reporter"} <= set(seen)
    heard = verdicts(server)
    assert heard != verdicts(twin) and verdicts(server.restart()) == heard
    server.call("POST", "/admin/feedback/revoke", reporter=USERS[2])
    assert verdicts(server) == verdicts(twin)
    server.call("POST", "/admin/feedback/reinstate", reporter=USERS[2])
    assert verdicts(server) == heard
