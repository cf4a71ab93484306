"""Any sequence of changes gives the scores of the plain reference model."""

import random
from collections import Counter

import pytest

from tests.harness import eventually
from tests.service.reference import Reference, State, Step
from tests.service.sample_mail import scores, shell

WORDS = [f"word{letter}" for letter in "abcdefghijkl"]
REPORTERS = ["ann", "bo", "cy", ""]


class Walk:
    def __init__(self, server, seed, expires):
        self.expires = expires
        self.server, self.rng = server, random.Random(seed)
        self.texts = [" ".join(self.rng.choices(WORDS, k=5)) for _ in range(14)]
        self.reports = {}
        self.held, self.forgotten = [], set()
        self.seen = Counter()
        self.reference = Reference("v2", self._train("--activate"))
        self.reference.stack.clear()
        self.reference.versions["v3"] = State(self._train())
        server.call("DELETE", "/admin/models/v1")

    def _train(self, *arguments):
        rows = tuple(
            (" ".join(self.rng.choices(WORDS[:9], k=8)), label) for label in ["spam", "ham", "ham"] * 2
        )
        table = self.server.store.with_name("rows.csv")
        table.write_text("text,label\n" + "\n".join(map(",".join, rows)))
        shell(self.server, "train", "--csv", table, "--scheme", "multinomial", *arguments)
        return rows

    def report(self):
        text, label = self.rng.choice(self.texts), self.rng.choice(["spam", "ham"])
        reporter, decay = self.rng.choice(REPORTERS), self.rng.choice([1.0, 0.995, 0.97])
        votes = self.reference.votes().get(text)
        answer = self.server.report(text, label, reporter=reporter, decay=decay)
        expected = "learned" if not votes else "duplicate" if votes[-1].label == label else "relabelled"
        assert answer["status"] == expected
        self.seen[expected] += 1
        if answer["id"] in self.reports:
            assert expected == "duplicate"
            assert self.reports[answer["id"]] in [
                v for v in votes if (v.reporter, v.label) == (reporter, label)
            ]
        else:
            self.reports[answer["id"]] = Step(answer["id"], "report", decay, text, label, reporter)
            self.reference.add(self.reports[answer["id"]])

    def hold(self):
        text, label, reporter = f"{self.rng.choice(self.texts)} wordz{len(self.reports)}", "spam", "dee"
        self.server.call("PATCH", "/admin/policy", learning=False)
        answer = self.server.report(text, label, reporter=reporter, decay=0.98)
        self.server.call("PATCH", "/admin/policy", learning=True)
        assert answer["status"] == "held"
        if answer["id"] not in [step.id for step in self.held]:
            self.held.append(Step(answer["id"], "report", 0.98, text, label, reporter))

    def accept(self):
        for step in self.held[-1:]:
            assert self.server.call("POST", "/admin/feedback/accept", id=step.id)["accepted"] == 1
            self.reference.add(self.held.pop())
            self.seen["accepted"] += 1
        self.server.admin.post("/admin/feedback/revoke", json={"status": "held"})
        self.held.clear()

    def rule(self):
        self.server.call("POST", "/admin/rules", effect="block", sender=f"s{len(self.reports)}@out.example")

    def forget(self):
        for step in self.rng.sample(list(self.reports.values())[-20:], min(1, len(self.reports))):
            reply = self.server.admin.delete(f"/feedback/{step.id}")
            assert reply.status_code == (409 if step.id in self.reference.revoked else 200)
            if reply.status_code == 200:
                self.seen["forgotten"] += 1
                self.forgotten.add(step.id)
                self.reference.revoked.add(step.id)

    def revoke(self):
        self._revoke_or_reinstate("revoke", "revoked", lambda theirs: self.reference.revoked | theirs)

    def reinstate(self):
        self._revoke_or_reinstate("reinstate", "reinstated", lambda theirs: self.reference.revoked - theirs)

    def _revoke_or_reinstate(self, route, field, revoked_after):
        """Where text expires it is one recent report, and a refusal must change nothing."""
        which = {"reporter": self.rng.choice(REPORTERS)}
        theirs = {step.id for step in self.reports.values() if step.reporter == which["reporter"]}
        theirs -= self.forgotten
        if self.expires and theirs:
            which = {"id": max(theirs)}
            theirs = {which["id"]}
        reply = self.server.admin.post(f"/admin/feedback/{route}", json=which)
        if reply.status_code == 409 and self.expires:
            return
        assert reply.json()[field] == len(revoked_after(theirs) ^ self.reference.revoked), reply.text
        self.seen[field] += reply.json()[field]
        self.reference.revoked = revoked_after(theirs)

    def decay(self):
        answer = self.server.call("POST", "/admin/decay", factor=0.9)
        self.reference.add(Step(answer["revision"], "decay", 0.9))

    def prior(self):
        self.reference.prior = self.rng.choice([None, 0.1, 0.8])
        if self.reference.prior:
            self.server.call("PUT", "/prior", spam_prior=self.reference.prior)
        else:
            self.server.call("DELETE", "/prior")

    def save(self):
        saved = self.server.call("POST", "/admin/models")
        if saved["created"]:
            self.reference.save(saved["version"])
        else:
            assert self.reference.versions[saved["version"]] == self.reference.live

    def activate(self):
        version, keep = self.rng.choice(list(self.reference.versions)), self.rng.random() < 0.4
        answer = self.server.call("POST", f"/admin/models/{version}/activate", keep_feedback=keep, force=True)
        assert answer["model_version"] == version
        self.reference.activate(version, keep)

    def roll_back(self):
        keep = self.rng.random() < 0.3
        reply = self.server.admin.post("/admin/rollback", json={"keep_feedback": keep})
        assert reply.status_code == (200 if self.reference.roll_back(keep, WORDS) else 409), reply.text
        self.seen[f"rollback {reply.status_code}"] += 1


@pytest.mark.parametrize(("seed", "expires"), [(1, False), (2, False), (3, True)])
def test_any_sequence_of_changes_gives_the_reference_scores(start_empty, seed, expires):
    server = start_empty(checkpoint_reports=5, retention_reports=80 if expires else None)
    walk = Walk(server, seed, expires)
    often = {
        "report": 20,
        "forget": 4,
        "revoke": 1,
        "decay": 1,
        "prior": 1,
        "save": 2,
        "activate": 0 if expires else 2,
        "roll_back": 0 if expires else 4,
        "reinstate": 1,
        "hold": 1,
        "accept": 1,
        "rule": 1,
    }
    for number, move in enumerate(walk.rng.choices(list(often), list(often.values()), k=300), 1):
        getattr(walk, move)()
        if number % 140 == 0:
            server.restart()
        expected = walk.reference.log_odds(walk.reference.live, WORDS)
        assert scores(server, WORDS) == pytest.approx(expected, abs=1e-9), f"step {number}: {move}"
    assert {"learned", "duplicate", "relabelled", "forgotten", "accepted", "revoked"} <= set(+walk.seen)
    if expires:
        oldest = min(walk.reports.keys() - walk.reference.revoked)
        eventually(
            lambda: (
                server.admin.post("/admin/feedback/revoke", json={"id": oldest, "dry_run": True}).status_code
                == 409
                or not server.call("GET", "/admin/feedback", id=oldest)["total"]
            )
        )
    else:
        assert {"rollback 200", "reinstated"} <= set(+walk.seen)
