"""The promises hold together: on a site with every default on, whatever happens, with mail flowing.

The site suffers mishaps and undoes them. Its twin gets the same mail and honest reports, and no mishap.
"""

import re
from collections import Counter

import pytest

from bayesgate.versions import retention
from tests.service.history import in_keeper
from tests.service.sample_mail import report
from tests.service.traffic import USERS, Traffic, deliver_all, outcomes, raw, self_learned, train_on

LIAR = "mal@site.example"


class Life:
    def __init__(self, site, twin, seed):
        self.site, self.twin, self.both = site, twin, (site, twin)
        self.traffic = Traffic(seed)
        self.rng = self.traffic.rng
        self.delivered, self.reported, self.seen = [], set(), Counter()
        self.settled = set()  # what its recipient has reported, be it before a lie about it or after
        self.friends = []  # whom somebody wrote to
        # What is yet to be undone.
        self.has_lies = False
        self.wrong_revoke = None
        self.rollback = None
        self.retrain()

    @property
    def is_undone(self):
        return not (self.has_lies or self.wrong_revoke or self.rollback)

    @property
    def listeners(self):
        """The twin never hears the reports that a rollback is going to drop."""
        return (self.site,) if self.rollback == {"keep_feedback": False} else self.both

    def deliver(self):
        user = self.rng.choice([*USERS, LIAR])
        mail = self.traffic.some(8) + [self.traffic.mail("spam", friend) for friend in self.friends[-2:]]
        at_site, at_twin = (outcomes(deliver_all(each, mail, user)) for each in self.both)
        self.delivered += [(each, user) for each in mail]
        if self.is_undone:
            assert at_site == at_twin
            self.seen.update(["compared", *(reason for _, reason, *_ in at_site)])
        else:
            self.seen["differed"] += at_site != at_twin

    def report(self):
        for mail, user in self.rng.sample(self.delivered[-20:], 3):
            if user != LIAR and mail.secret not in self.settled:
                self.settled.add(mail.secret)
                self._report(self.listeners, mail, mail.label, user)

    def lie(self):
        for mail, _ in self.rng.sample(self.delivered[-20:], 6):
            self._report([self.site], mail, "ham" if mail.label == "spam" else "spam", LIAR)
        self._write([self.site], "mal", LIAR)
        self.has_lies = True

    def flood(self):
        """Whatever one user says, others' mail fares much as it does on the twin."""
        for mail in self.traffic.some(30):
            report(self.site, raw(mail), "ham" if mail.label == "spam" else "spam", LIAR)
        self.has_lies = True
        if not (self.wrong_revoke or self.rollback):
            for label, most in (("spam", 5), ("ham", 0)):
                probes = [{"raw": raw(each).decode()} for each in self.traffic.some(100, label)]
                at_site, at_twin = (
                    sum(
                        each["label"] != label
                        for each in server.call("POST", "/score/batch", messages=probes)["results"]
                    )
                    for server in self.both
                )
                assert at_site <= at_twin + most
            self.seen["withstood"] = True

    def revoke_the_liar(self):
        if self.has_lies:
            self.site.call("POST", "/admin/feedback/revoke", reporter=LIAR)
            self.has_lies, self.seen["revoked"] = False, True

    def report_and_forget(self):
        mail, user = self.rng.choice(self.delivered[-10:])
        mistake = self._report(
            [self.site], mail, "ham" if mail.label == "spam" else "spam", "eve@site.example"
        )
        deliver_all(self.site, later := self.traffic.some(3), user), deliver_all(self.twin, later, user)
        self.site.call("DELETE", f"/feedback/{mistake['id']}")

    def revoke_wrongly_or_reinstate(self):
        if self.wrong_revoke:
            self.site.call("POST", "/admin/feedback/reinstate", reporter=self.wrong_revoke)
            self.wrong_revoke, self.seen["reinstated"] = None, True
        else:
            self.wrong_revoke = self.rng.choice([*USERS, "(self)"])
            self.site.call("POST", "/admin/feedback/revoke", reporter=self.wrong_revoke)

    def write(self):
        user = self.rng.choice(USERS)
        if not self.rollback:  # what a bad version takes for spam makes no correspondents
            self._write(self.both, user.partition("@")[0], user)

    def go_wrong_or_roll_back(self):
        if self.rollback:
            self.site.call("POST", "/admin/rollback", **self.rollback)
            self.rollback = None
            self.seen["rolled back"] += 1
        else:
            options = self.rng.choice([[], ["--stemming"], ["--scheme", "multinomial"]])
            bad = train_on(self.site, self.traffic.to_train_on(), *options, swapped=True)
            keep = self.rng.random() < 0.5
            self.site.call("POST", f"/admin/models/{bad}/activate", force=True, keep_feedback=keep)
            self.rollback = {"keep_feedback": self.seen["rolled back"] % 2 == 1}

    def undo_all(self):
        self.revoke_the_liar()
        if self.wrong_revoke:
            self.revoke_wrongly_or_reinstate()
        if self.rollback:
            self.go_wrong_or_roll_back()

    def retrain(self):
        if not self.rollback:
            mail = self.traffic.to_train_on()
            for each in self.both:
                train_on(each, mail, "--activate", "--force")

    def save(self):
        if not self.rollback:
            self.site.call("POST", "/admin/models")

    def checkpoint(self):
        in_keeper(self.site, retention.checkpoint)
        in_keeper(self.site, retention.tidy)

    def restart(self):
        self.site.restart()

    def _report(self, servers, mail, label, user):
        self.reported.add(mail.secret)
        receipts = [report(each, raw(mail), label, user) for each in servers]
        return receipts[0]

    def _write(self, servers, login, address):
        self.friends.append(f"{self.traffic.word()}@friend.example")
        headers = {"User": login, "From": address, "Rcpt": self.friends[-1]}
        content = raw(self.traffic.mail("ham", address, clarity=1))
        for each in servers:
            each.relay.post("/checkv2", headers=headers, content=content).raise_for_status()
            each.flush()


HOW_OFTEN = {
    Life.report: 8,
    Life.write: 2,
    Life.lie: 3,
    Life.revoke_the_liar: 5,
    Life.report_and_forget: 1,
    Life.revoke_wrongly_or_reinstate: 2,
    Life.go_wrong_or_roll_back: 4,
    Life.retrain: 1,
    Life.save: 1,
    Life.checkpoint: 2,
    Life.restart: 1,
}


@pytest.mark.parametrize("seed", [1, 2])
def test_after_any_undo_the_site_is_its_twin_and_keeps_no_word_of_unreported_mail(
    start_server, tmp_path, seed
):
    site, twin = start_server(), start_server(store=tmp_path / "twin")
    life = Life(site, twin, seed)
    life.deliver(), life.deliver()
    # Each move is made, and in an order that the seed decides.
    moves = [move for move, times in HOW_OFTEN.items() for _ in range(times)]
    life.rng.shuffle(moves)
    for place in (10, 20, len(moves) + 2):  # so that with any seed the two are compared along the way
        moves.insert(place, Life.undo_all)
    for move in moves:
        move(life)
        life.deliver()
    life.flood()
    life.revoke_the_liar()
    life.deliver()

    assert life.is_undone and life.seen["compared"] >= 5 and life.seen["differed"] >= 5
    assert (
        life.seen["withstood"]
        and life.seen["revoked"]
        and life.seen["reinstated"]
        and life.seen["rolled back"] >= 2
    )
    learned = [[each["label"] for each in self_learned(server)] for server in (site, twin)]
    assert learned[0] == learned[1] and set(learned[0]) == {"spam", "ham"}

    site.call("POST", "/admin/models")
    site.stop()
    stored = b"".join(path.read_bytes() for path in site.store.rglob("*") if path.is_file())
    stored = b" ".join(set(re.findall(rb"[b-z]{12,}", stored)))  # far quicker to search
    found = {mail.secret for mail, _ in life.delivered if mail.secret.encode() in stored}
    assert found == life.reported
