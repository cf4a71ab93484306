"""The service samples its deliveries, and learns those that it is sure of, visibly and reversibly."""

import random

import pytest

from bayesgate.clock import DAY, now
from bayesgate.ledger.entries import steps_of
from bayesgate.mail import Reading, identity, read_message
from bayesgate.model import Model, ModelSettings
from bayesgate.scoring.state import SamplingDay
from bayesgate.store.queries.ledger import newest_samples
from bayesgate.telemetry.delivery_log import Picked
from bayesgate.tokens.keys import keys_of
from tests.service.history import in_keeper
from tests.service.sample_mail import deliver, letter, message, report, scores, teach, train
from tests.service.traffic import Traffic, raw

ANN = "ann@site.example"


@pytest.fixture
def site(start_empty):
    server = start_empty(enforce_after=40, threshold=0.9, self_learning_daily_cap=60)
    teach(server, range(40))
    return server


def good(number, extra="", sender=""):
    return letter(sender, " ".join([*(message("ham", number + n) for n in range(4)), extra]))


def listed(server, **which):
    return server.call("GET", "/admin/feedback", reporter="(self)", **which)


def learned(server):
    return listed(server, status="learned")["total"]


def _samples(keeper):
    with keeper.store.database.connect() as db:
        return steps_of(newest_samples(db, 1000))


def samples(server):
    server.flush()
    return in_keeper(server, _samples)


def saved_counts(server):
    table = server.admin.get(f"/admin/models/{server.call('POST', '/admin/models')['version']}/table").json()
    return {
        token: (spam, ham)
        for block in table["blocks"]
        for token, spam, ham in zip(block["tokens"], block["spam"], block["ham"], strict=True)
    }


def test_only_a_trusted_callers_incoming_mail_is_sampled_each_message_once_and_up_to_the_cap(site):
    deliver(site, good(100))
    site.http.post("/score", params={"recipient": ANN}, content=good(101)).raise_for_status()
    site.relay.post("/checkv2", headers={"User": "ann", "Rcpt": "x@out.example"}, content=good(102))
    assert samples(site) == []
    for recipient in (ANN, "bo@site.example"):
        deliver(site, letter("x@y.example", "the budget prize"), recipient)
    assert (len(samples(site)), learned(site)) == (1, 0)
    for number in range(100, 170):
        deliver(site, good(number), ANN)
    assert len(samples(site)) == 60


def test_it_outlasts_a_restart_counts_as_nobodys_mail_and_can_be_revoked(site):
    before, own_mail = scores(site), site.call("GET", "/admin/status")["own_mail"]
    for number in range(100, 110):
        deliver(site, good(number), ANN)
    assert learned(site) == 10
    assert scores(site) != before and site.call("GET", "/admin/status")["own_mail"] == own_mail
    taught = scores(site)
    assert scores(site.restart()) == taught
    assert site.call("POST", "/admin/feedback/revoke", reporter="(self)")["revoked"] == 10
    assert scores(site) == before and listed(site, status="revoked")["total"] == 10
    assert site.call("POST", "/admin/feedback/reinstate", reporter="(self)")["reinstated"] == 10
    assert scores(site) == taught
    site.call("DELETE", f"/feedback/{listed(site)['reports'][0]['id']}")
    assert learned(site) == 9
    [own] = site.call("GET", "/admin/reporters", reporter="(self)")["reporters"]
    assert (own["reports"], own["revoked"]) == (10, 1)


def test_mail_from_while_learning_was_off_only_ever_tests_a_model(site):
    before, mistake = scores(site), site.report("lunch", "spam")["id"]
    site.call("PATCH", "/admin/policy", learning=False)
    deliver(site, good(100), ANN)
    site.call("PATCH", "/admin/policy", learning=True)
    site.call("DELETE", f"/feedback/{mistake}")
    assert (len(samples(site)), learned(site), scores(site)) == (1, 0, before)


def test_with_self_learning_off_no_key_of_unreported_mail_is_kept(site):
    site.call("PATCH", "/admin/policy", self_learning=False)
    pitch = letter(
        "x@y.example", " ".join(["zelda", *(message("spam", number) for number in range(100, 104))])
    )
    assert deliver(site, pitch, ANN)["label"] == "spam"
    site.relay.post("/checkv2", headers={"User": "ann", "Rcpt": "x@out.example"}, content=pitch)
    assert samples(site) == []
    assert site.call("GET", "/admin/models/v1/trial")["recent_mail"]["messages"] == 0
    assert report(site, message("spam", 200), "ham", "mal")["taught"] == "reporter"  # Ann is still known
    site.stop()
    key = keys_of(b"zelda\n").astype("<u8").tobytes()
    stored = b"".join(path.read_bytes() for path in site.store.rglob("*") if path.is_file())
    assert key not in stored and key.hex().encode() not in stored


def test_a_model_that_does_not_enforce_learns_nothing_but_its_successor_may(start_empty):
    server = start_empty(enforce_after=30)
    teach(server, range(20))
    deliver(server, good(100), ANN)
    assert learned(server) == 0
    train(server, "--activate", "--force")
    assert learned(server) == 1


def test_mail_that_a_rule_decided_teaches_nothing(site):
    site.call("POST", "/admin/rules", effect="block", sender="pest.example")
    deliver(site, good(100, sender="sales@pest.example"), ANN)
    assert (len(samples(site)), learned(site)) == (1, 0)


def test_a_persons_report_replaces_it_exactly_and_nobody_can_pose_as_it(site):
    deliver(site, good(100, "novelty"), ANN)
    assert learned(site) == 1
    site.report("novelty lunch", "ham")  # a row that the sample did not add to
    reply = site.call("POST", "/feedback", raw=good(100, "novelty").decode(), label="ham", decay=1)
    assert (reply["status"], reply["taught"], learned(site)) == ("learned", "site", 0)
    replaced = saved_counts(site)
    site.call("POST", "/admin/feedback/revoke", reporter="(self)")
    never_sampled = saved_counts(site)
    assert replaced.keys() == never_sampled.keys()
    assert all(replaced[token] == pytest.approx(counts) for token, counts in never_sampled.items())
    assert site.relay.post("/feedback?label=ham&reporter=(SELF)", content="hello").status_code == 422


def test_no_text_is_kept_and_no_word_is_added(site):
    before = saved_counts(site)
    deliver(site, good(100, "zelda biopsy"), ANN)
    assert learned(site) == 1
    after = saved_counts(site)
    assert after.keys() == before.keys() and after != before
    assert not any(b"zelda" in path.read_bytes() for path in site.store.rglob("*") if path.is_file())
    assert not any(each["weight"] for each in site.score("zelda biopsy", explain="all")["evidence"])


def test_samples_from_several_workers_are_entered_in_the_order_of_their_delivery(site):
    readings = [read_message(good(number)) for number in range(100, 104)]
    picked = [Picked(now() + n, None, identity(each), each, True) for n, each in enumerate(readings)]
    in_keeper(site, _hand_over, picked[::2] + picked[1::2])
    assert [each.identity for each in samples(site)] == [each.identity for each in reversed(picked)]


def _hand_over(keeper, picked):
    keeper.deliveries.picked.extend(picked)


def test_a_worker_that_saw_no_mail_knows_that_the_reporter_is_not_the_only_user(site):
    deliver(site, good(100), ANN)
    site.restart()
    taught = [report(site, message("spam", number), "ham", "mal")["taught"] for number in range(200, 210)]
    assert set(taught) == {"reporter"}


def test_stored_keys_score_as_the_message_does_and_keep_only_the_order_that_this_needs():
    traffic, model = Traffic(0), Model(ModelSettings())
    tokenizer = model.tokenizer
    for mail in traffic.to_train_on():
        model.learn(tokenizer.tokenize(read_message(raw(mail))), mail.label == "spam")
    for _ in range(50):
        pitch, padding = (
            " ".join(traffic.words(kind, count)) for kind, count in (("spam", 30), ("ham", 300))
        )
        page = f'{padding} 明天开会 {traffic.rng.choice([pitch, ""])}<p style="display:none">{pitch}</p>'
        reading = read_message(f"Subject: {pitch[:30]}\nContent-Type: text/html\n\n{page}".encode())
        tokens, stored = tokenizer.tokenize(reading), tokenizer.unpack_keys(tokenizer.pack_keys(reading))
        assert model.log_odds(stored) == pytest.approx(model.log_odds(tokens), abs=1e-9)

    sentences = "请把王小明活检报告寄来", "来寄告报检活明小王把请"
    one, other = (Reading(text=", ".join(each).encode()) for each in sentences)
    assert tokenizer.pack_keys(one) == tokenizer.pack_keys(other)


def test_a_flood_teaches_only_as_much_as_peoples_reports_make_room_for(site):
    for number in range(100, 140):
        deliver(site, good(number, sender=f"a@host{number}.example"), ANN)
    assert learned(site) == 30
    report(site, message("spam", 500), "spam", ANN)
    for number in range(140, 150):
        deliver(site, good(number, sender=f"a@host{number}.example"), ANN)
    assert learned(site) == 32


def test_salted_mail_does_not_clear_spam_words(site):
    def weight():
        return site.score("casino", explain="all")["evidence"][0]["weight"]

    before = weight()
    for number in range(100, 130):
        deliver(site, good(number, "casino"), ANN)
    assert learned(site) == 30
    assert saved_counts(site)["casino"][1] == 0 and weight() > 0.7 * before > 0


def test_a_busy_day_is_sampled_ever_more_thinly_and_each_sample_stands_for_its_share():
    rng, day, stood_for = random.Random(0), SamplingDay().at(DAY * 1000), 0
    for _ in range(50_000):
        if day.picks(rng.randbytes(16), cap=5_000):
            stood_for, day = stood_for + day.stride, day._replace(taken=day.taken + 1)
    assert 3_500 < day.taken < 4_000 and stood_for == pytest.approx(50_000, rel=0.1)
    assert day.at(DAY * 1000.9) == day and day.at(DAY * 1001).stride == 1
