"""A site's mail, made up from a seed, and a site with every default on that was trained on such mail."""

import random
from collections import namedtuple

from tests.harness import run_cli

USERS = [f"{name}@site.example" for name in ("ann", "bo", "cy", "di")]

# `secret` is a word that no other message has.
Mail = namedtuple("Mail", "sender subject text label secret")


class Traffic:
    """Each class has words of its own, and shares others. A few messages are hard to tell."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self._words = {kind: [self.word() for _ in range(150)] for kind in ("spam", "ham", "any")}

    def word(self, letters=7):
        return "".join(self.rng.choices("bcdfghklmnprtvz", k=letters))

    def words(self, kind, count):
        return self.rng.choices(self._words[kind], [1 / rank for rank in range(5, 155)], k=count)

    def mail(self, label=None, sender=None, clarity=None):
        rng, secret = self.rng, self.word(12)
        label = label or rng.choice(["spam", "ham"])
        own = round(60 * (clarity or rng.choice([1, 1, 1, 0.9, 0.7, 0.55])))
        other = "ham" if label == "spam" else "spam"
        words = self.words(label, own) + self.words(other, 60 - own) + self.words("any", 30) + [secret]
        rng.shuffle(words)
        sender = sender or f"{label}{rng.randrange(8)}@{label}{rng.randrange(4)}.example"
        return Mail(sender, " ".join(self.words("any", 3)), " ".join(words), label, secret)

    def some(self, count, label=None, **how):
        return [self.mail(label, **how) for _ in range(count)]

    def to_train_on(self):
        return [self.mail(label) for _ in range(110) for label in ("spam", "ham")]


def raw(mail):
    headers = f"Received: from out.example by mx\nFrom: {mail.sender}\nSubject: {mail.subject}"
    return f"{headers}\n\n{mail.text}\n".encode()


def train_on(server, mail, *arguments, swapped=False):
    """Gives the version's id."""
    folder = server.store.with_name(f"mail-{mail[0].secret}-{swapped}")
    for number, each in enumerate(mail):
        path = folder / ("spam" if (each.label == "spam") != swapped else "ham") / f"{number:04}.eml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(raw(each))
    run_cli(
        *("train", "--spam", folder / "spam", "--ham", folder / "ham", *arguments),
        store=server.store,
        database_url=server.settings.get("database_url"),
    )
    versions = server.call("GET", "/admin/models")["versions"]
    return [each["version"] for each in versions if each["kind"] == "trained"][-1]


def self_learned(server, **which):
    """Also waits until all deliveries so far are judged."""
    return server.call("GET", "/admin/feedback", reporter="(self)", limit=1000, **which)["reports"]


def deliver_all(server, mail, recipient=USERS[0]):
    """The verdicts, which all come from the state that the earlier deliveries led to."""
    self_learned(server)
    messages = [{"raw": raw(each).decode()} for each in mail]
    reply = server.relay.post("/score/batch", json={"messages": messages, "recipient": recipient})
    return reply.raise_for_status().json()["results"]


def outcomes(verdicts):
    """What two stores can agree on."""
    return [(each["action"], each.get("reason"), each["threshold"], each["log_odds"]) for each in verdicts]
