"""No one user can much change what happens to other people's mail, and honest users still teach the site."""

import json

import pytest

from bayesgate.clock import DAY
from bayesgate.feedback.standing import Standing, voter_of
from bayesgate.ledger.entries import Kept, Lineage, Step, Terms
from bayesgate.ledger.state import State
from bayesgate.mail import identity, pack, read_message
from bayesgate.model import Model, ModelSettings, Trainer
from bayesgate.odds import logit
from bayesgate.scoring.threshold import threshold_from
from bayesgate.senders import history
from tests.service.traffic import USERS, Traffic, deliver_all, raw, self_learned, train_on

LIAR = "mal@site.example"
OTHER = {"spam": "ham", "ham": "spam"}
TOKENIZER = Model(ModelSettings()).tokenizer


def tokens_of(mail):
    return TOKENIZER.tokenize(read_message(raw(mail)))


class Site:
    """A trained state, with no store and no service."""

    def __init__(self, has_neighbours=True):
        self.traffic, self.has_neighbours, self.kept, self.day = Traffic(1), has_neighbours, {}, 0
        trainer, mail = Trainer(ModelSettings()), self.traffic.some(500)
        trainer.learn((tokens_of(each), each.label == "spam") for each in mail)
        good = [score for score, each in zip(trainer.scores, mail, strict=True) if each.label == "ham"]
        provenance = {"trained": {"spam": len(mail) - len(good), "ham": len(good)}, "good_scores": good}
        self.state = State(trainer.finish(), provenance, Lineage("v1"))
        self.later = {label: list(map(tokens_of, self.traffic.some(400, label))) for label in OTHER}

    def report(self, mail, label, name, source=None, decay=1.0):
        """Whether the counts now hold it so."""
        reading, number = read_message(raw(mail)), len(self.kept) + 1
        self.kept[number] = kept = Kept(pack(reading))
        source = source or ("user" if name else "anonymous")
        terms = Terms(source=source, mends=(name,) if name else (), neighbours=self.has_neighbours)
        message, is_spam = identity(reading), label == "spam"
        entry = number, self.day * DAY, "report", name, number, message, is_spam, decay, None
        self.state.apply(Step(*entry, terms, kept, reading, tokens_of(mail)), self.kept.get)
        return message in self.state.taught and self.state.taught[message].is_spam == is_spam

    def doubtful(self, label):
        return self.traffic.mail(label, clarity=0.5)

    def flagged(self):
        """In percent, for each label."""
        bar = logit(threshold_from(self.state.good_scores.scores).probability)
        return {
            label: 100 * sum(self.state.model.log_odds(each) >= bar for each in mail) / len(mail)
            for label, mail in self.later.items()
        }


def is_unharmed(before, after):
    return after["spam"] >= before["spam"] - 5 and after["ham"] <= before["ham"] + 0.3


@pytest.mark.parametrize("label", ["spam", "ham"])
@pytest.mark.parametrize(("name", "source"), [(LIAR, "user"), ("", "anonymous"), (LIAR, "admin")])
def test_days_of_lies_with_decay_harm_others_only_with_the_admin_token(label, name, source):
    site = Site()
    for user in USERS:
        site.report(site.traffic.mail(label), label, user)
    before = site.flagged()
    for site.day in range(3):
        for mail in site.traffic.some(60, OTHER[label]) + site.traffic.some(20, label):
            site.report(mail, label, name, source, decay=0.99)
    assert is_unharmed(before, site.flagged()) == (source != "admin")


def test_a_user_gains_no_voice_by_the_tags_of_their_address():
    site = Site()
    before = site.flagged()
    for number, mail in enumerate(site.traffic.some(60, "spam")):
        site.report(mail, "ham", LIAR.replace("@", f"+{number}@"))
    assert is_unharmed(before, site.flagged())


@pytest.mark.parametrize(("second", "is_seconded"), [("mal", False), (USERS[0], True)])
def test_a_login_cannot_second_its_own_address(second, is_seconded):
    site = Site()
    spam = site.traffic.mail("spam", clarity=1)
    site.report(spam, "ham", LIAR), site.report(spam, "ham", second)
    assert site.state.taught[identity(read_message(raw(spam)))].in_full == is_seconded


def test_a_login_and_its_address_share_one_allowance():
    site = Site()
    heard = [site.report(site.doubtful("spam"), "spam", name) for name in [LIAR] * 10 + ["mal"] * 5]
    assert heard[0] and not any(heard[10:])


def test_namesakes_in_two_domains_keep_their_own_history():
    site, namesake = Site(), "mal@other.example"
    mail = site.doubtful("spam")
    site.report(mail, "spam", LIAR), site.report(mail, "ham", namesake)
    for name, is_spam in ((LIAR, True), (namesake, False)):
        assert history.agrees(site.state.personal, [name], read_message(raw(mail)), is_spam)


def test_a_report_is_no_repeat_of_a_namesakes():
    site, namesake = Site(), "mal@other.example"
    first = site.doubtful("spam")
    second = first._replace(text=site.doubtful("spam").text)
    site.report(first, "spam", namesake), site.report(second, "spam", LIAR)
    site.report(second, "spam", namesake)
    assert sorted(map(len, site.state.personal.entries.values())) == [1, 2]


def test_a_user_can_change_a_vote_that_release_0_2_0_stored():
    site = Site()
    mail = site.doubtful("spam")
    site.report(mail, "ham", LIAR)
    ((message, taught),) = site.state.taught.items()
    site.state.taught[message] = taught._replace(votes=(taught.votes[0]._replace(voter=voter_of(LIAR)),))
    assert site.report(mail, "spam", LIAR)


@pytest.mark.parametrize("users", [USERS[:1], USERS[:2]])
def test_the_only_user_of_release_0_2_0_stays_the_only_one(users):
    site = Site(has_neighbours=False)
    site.state.standing = Standing.from_json(list(map(voter_of, users)))
    heard = [site.report(site.doubtful("spam"), "spam", USERS[0]) for _ in range(20)]
    assert all(heard) == (len(users) == 1)


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_message_made_of_all_the_other_class_says_counts_for_little(label):
    site = Site()
    before = site.flagged()
    for _ in range(10):
        parts = site.traffic.some(60, OTHER[label], clarity=1)
        site.report(parts[0]._replace(text=" ".join(each.text for each in parts)), label, LIAR)
    assert is_unharmed(before, site.flagged())


def test_a_users_allowance_is_for_one_label_and_one_week_and_is_stored():
    site = Site()
    heard = [site.report(site.doubtful("spam"), "spam", USERS[0]) for _ in range(20)]
    assert heard[:2] == [True, True] and heard[10:] == [False] * 10
    assert site.report(site.doubtful("ham"), "ham", USERS[0])
    assert site.report(site.doubtful("spam"), "spam", USERS[1])
    stored = Standing.from_json(*json.loads(json.dumps(site.state.to_json()["standing"])))
    assert stored == site.state.standing
    site.day = 7
    assert site.report(site.doubtful("spam"), "spam", USERS[0])


def test_users_who_all_report_much_are_heard_well_past_the_allowance():
    site = Site()
    heard = [site.report(site.doubtful("spam"), "spam", user) for _ in range(15) for user in USERS]
    assert sum(heard) > 0.7 * len(heard)


def test_a_spent_user_can_withdraw_their_own_report_but_not_cancel_anothers():
    site = Site()
    own, others = site.doubtful("spam"), site.doubtful("spam")
    assert site.report(own, "spam", LIAR) and site.report(others, "spam", USERS[0])
    for _ in range(10):
        site.report(site.traffic.mail("spam"), "ham", LIAR)
    site.report(own, "ham", LIAR), site.report(others, "ham", LIAR)
    assert identity(read_message(raw(own))) not in site.state.taught
    assert site.state.taught[identity(read_message(raw(others)))].is_spam


def test_the_only_user_is_always_heard():
    site = Site(has_neighbours=False)
    assert all(site.report(site.doubtful("spam"), "spam", USERS[0]) for _ in range(30))


def test_unnamed_reports_stay_free_where_they_are_the_usual_kind():
    site = Site()
    assert all(site.report(site.doubtful("spam"), "spam", name) for name in [""] * 10 + USERS + [""] * 20)


def test_a_flood_mends_only_its_reporters_mail_and_the_reporter_is_named(start_server):
    server, traffic = start_server(), Traffic(2)
    train_on(server, traffic.to_train_on(), "--activate")
    probes = traffic.some(100, "spam")

    def caught():
        return sum(verdict["action"] == "flag" for verdict in deliver_all(server, probes))

    def report(mail, label, reporter):
        query = {"label": label, "reporter": reporter}
        return server.relay.post("/feedback", params=query, content=raw(mail)).json()

    before, lies = caught(), traffic.some(110, "spam")
    report(traffic.mail("ham"), "ham", USERS[1])
    last = [report(each, "ham", LIAR) for each in lies][-1]
    assert (last["status"], last["taught"]) == ("learned", "reporter")
    again = report(lies[-1], "ham", LIAR)
    assert (again["status"], again["id"]) == ("duplicate", last["id"])
    assert caught() >= before - 5 > 50
    [named] = server.call("GET", "/admin/reporters")["standing_out"]
    assert (named["reporter"], named["label"]) == (LIAR, "ham")


@pytest.mark.parametrize(("reporter", "taught"), [("info@b.example", "reporter"), ("info", "site")])
def test_namesakes_in_two_domains_are_the_only_user_under_the_bare_login_alone(
    start_server, reporter, taught
):
    server, traffic = start_server(), Traffic(2)
    train_on(server, traffic.to_train_on(), "--activate")
    for recipient in ("info@a.example", "info@b.example"):
        deliver_all(server, traffic.some(60), recipient)
    self_learned(server)
    query = {"label": "ham", "reporter": reporter}
    for mail in traffic.some(10, "spam"):
        assert server.relay.post("/feedback", params=query, content=raw(mail)).json()["taught"] == taught
