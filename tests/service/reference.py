"""The state rules, written plainly: a state is a list of steps, and every score replays it from nothing."""

import math
from collections import Counter
from typing import NamedTuple


class Step(NamedTuple):
    id: int
    kind: str
    decay: float = 1.0
    text: str = ""
    label: str = ""
    reporter: str = ""


class State(NamedTuple):
    trained: tuple  # of (text, label)
    steps: tuple = ()


class Reference:
    def __init__(self, version, trained):
        self.live = State(trained)
        self.versions = {version: self.live}
        self.activated = self.live
        self.stack = []
        self.revoked = set()
        self.prior = None

    def replayed(self, state):
        """The weighted messages, and each reported message's votes."""
        weights = {("trained", text, label): 1.0 for text, label in state.trained}
        votes = {}
        for step in (step for step in state.steps if step.id not in self.revoked):
            before = votes.get(step.text, [])
            after = [*before, step] if step.kind == "report" else before
            votes[step.text] = after
            old, new = (each[-1].label if each else None for each in (before, after))
            if step.kind == "decay" or old != new:
                weights.pop(("reported", step.text, old), None)
                weights = {key: weight * step.decay for key, weight in weights.items()}
                if new:
                    weights["reported", step.text, new] = 1.0
        return weights, votes

    def votes(self):
        return self.replayed(self.live)[1]

    def opinions(self, state):
        """Each named reporter's last word on each text."""
        votes = (vote for each in self.replayed(state)[1].values() for vote in each)
        return {(vote.reporter, vote.text): vote.label for vote in votes if vote.reporter}

    def log_odds(self, state, texts):
        counts = {"spam": Counter(), "ham": Counter()}
        for (_, text, label), weight in self.replayed(state)[0].items():
            for word in text.split():
                counts[label][word] += weight
        known = {*counts["spam"], *counts["ham"]}
        prior = self.prior or sum(label == "spam" for _, label in state.trained) / len(state.trained)

        def log_likelihood(word, label):
            return math.log((counts[label][word] + 1) / (counts[label].total() + len(known)))

        return [
            math.log(prior / (1 - prior))
            + sum(log_likelihood(w, "spam") - log_likelihood(w, "ham") for w in text.split() if w in known)
            for text in texts
        ]

    def add(self, step):
        self.live = self.live._replace(steps=(*self.live.steps, step))

    def save(self, version):
        self.versions[version] = self.live
        self.stack.append((self.live, self.activated))

    def activate(self, version, keep_feedback):
        self.stack.append((self.live, self.activated))
        self.activated = self.versions[version]
        self.live = self._carrying(self.activated, keep_feedback)

    def roll_back(self, keep_feedback, texts):
        """False if there is nowhere to go."""
        places = [(self.activated, self.activated), *self.stack]
        while places:
            state, activated = places.pop()
            state = self._carrying(state, keep_feedback)
            moved = math.dist(self.log_odds(state, texts), self.log_odds(self.live, texts)) > 1e-11
            if moved or self.opinions(state) != self.opinions(self.live):
                self.live, self.activated, self.stack = state, activated, places[1:]
                return True
        return False

    def _carrying(self, state, keep_feedback):
        lacking = [step for step in self.live.steps if step not in state.steps and step.kind != "decay"]
        return state._replace(steps=(*state.steps, *lacking)) if keep_feedback else state
