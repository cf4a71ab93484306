"""The threshold follows the site's good mail and the operator's budget, unless it is given."""

import random

import pytest

from bayesgate.odds import logit
from bayesgate.scoring.threshold import GoodScores, block_threshold_from, threshold_from
from tests.service.sample_mail import message, teach


def good_scores(count, seed):
    rng = random.Random(seed)
    return sorted(-4 + rng.expovariate(1) for _ in range(count))


def test_the_budget_holds_on_mail_that_was_not_seen():
    later = good_scores(200_000, -1)
    for budget in (0.001, 0.01):
        bars = [logit(threshold_from(good_scores(2_000, seed), budget).probability) for seed in range(5)]
        flagged = sum(score >= bar for bar in bars for score in later) / 5 / len(later)
        assert budget / 10 < flagged <= 1.2 * budget


def test_it_is_strictest_while_it_knows_least_and_blocking_is_stricter_still():
    known = good_scores(2_000, 0)
    assert threshold_from(known[::400]).probability > 0.99 > threshold_from(known).probability
    assert logit(block_threshold_from(known)) > max(*known, logit(threshold_from(known).probability) + 3)


def test_spam_left_in_the_inbox_cannot_switch_the_filter_off():
    assert threshold_from(good_scores(1_000, 0) + [25.0] * 30).probability <= threshold_from([]).probability


def test_the_ceiling_is_higher_where_most_mail_is_spam():
    known = good_scores(100, 0) + [9.0] * 10
    usual, little_spam, much_spam = (threshold_from(known, prior=each) for each in (0.5, 0.1, 0.8))
    assert usual == little_spam < much_spam


def test_a_scheme_with_a_wider_scale_gets_a_wider_threshold():
    later = [30 * each - 50 for each in good_scores(100_000, -1)]
    bar = logit(threshold_from([30 * each - 50 for each in good_scores(2_000, 0)]).probability)
    assert bar > 10 and sum(score >= bar for score in later) < 0.003 * len(later)


def test_rescues_by_several_users_raise_it_and_silence_alone_leaves_it_cautious():
    def bar(known):
        return logit(threshold_from(known.scores, unscored=known.unscored).probability)

    trained = good_scores(1_000, 0)
    one, several, silent = (GoodScores.trained(trained) for _ in range(3))
    before = bar(one)
    for number in range(1, 21):
        one.add_lone(1, 25.0)
        several.add_lone(number, 25.0)
        silent.add_deliveries(number, 3_000)
    assert bar(one) <= before + 0.35 and bar(several) >= before + 1
    assert not silent.scores and 3 < bar(silent) < 4


def test_status_and_verdicts_show_the_threshold_in_use(start_server):
    server = start_server("--no-starter", enforce_after=30)
    teach(server, range(30))
    status, spam = server.call("GET", "/admin/status"), message("spam", 99)
    assert status["policy"]["threshold"] is None and "30 good messages" in status["threshold_rests_on"]
    assert server.score(spam)["threshold"] == status["threshold"] > 0.85
    assert server.restart().score(spam)["threshold"] == status["threshold"]
    assert server.score(spam, threshold=0.3)["threshold"] == 0.3
    server.call("PATCH", "/admin/policy", false_positive_budget=0.05)
    assert 0.5 <= server.score(spam)["threshold"] < 0.85
    server.call("PATCH", "/admin/policy", threshold=0.6)
    assert server.score(spam)["threshold"] == 0.6
    server.call("PATCH", "/admin/policy", threshold=None, false_positive_budget=0.001, block_threshold="auto")
    after = server.call("GET", "/admin/status")
    assert after["block_threshold"] > 0.9998 > after["threshold"] == status["threshold"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"decay": 0}, "decay must be above 0 and at most 1"),
        ({"threshold": 0.9, "block_threshold": 0.8}, "block_threshold 0.8 is below threshold 0.9"),
        ({"false_positive_budget": 1}, "0.001 is one in a thousand"),
    ],
)
def test_a_bad_change_is_refused_in_plain_words_also_in_a_dry_run(start_server, change, cause):
    reply = start_server("--no-starter").admin.patch("/admin/policy", json=change | {"dry_run": True})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_no_mix_of_settings_and_stored_policy_stops_the_service(start_server):
    server = start_server("--no-starter", enforce_after=0)
    teach(server, range(20))
    server.call("PATCH", "/admin/policy", threshold=0.6)
    server.stop()
    server.settings["block_threshold"] = 0.55
    assert server.start().score(message("spam", 99))["action"] == "block"
    assert server.call("GET", "/admin/status")["block_threshold"] == 0.6
    server.call("PATCH", "/admin/policy", shadow=True)
    assert server.score(message("spam", 99))["action"] == "accept"
