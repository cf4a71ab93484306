"""Seeded messages of two kinds that a model can tell apart, and ways to show them to a service."""

import os
import random
import signal

import httpx

from tests.harness import run_cli

SPAM_WORDS = "prize casino lottery pills bonus jackpot winner cheap loan offer bitcoin claim".split()
HAM_WORDS = "meeting agenda invoice lunch report budget review draft minutes project friday team".split()
COMMON_WORDS = "the your today please for with now and".split()

PROBES = ["claim your casino prize today", "please review the budget invoice", "lunch offer for the team"]


def message(label, number):
    rng = random.Random(f"{label}{number}")
    words = rng.sample(SPAM_WORDS if label == "spam" else HAM_WORDS, 6) + rng.sample(COMMON_WORDS, 3)
    rng.shuffle(words)
    return " ".join([*words, f"ref{label[0]}x{number}"])


def letter(sender, text, *headers):
    """A message as another server sent it."""
    lines = [*headers, "Received: from out.example by mx", f"From: {sender}", "Subject: Note", "", text]
    return "\n".join(lines).encode()


def deliver(server, raw, *recipients):
    """With no recipient it is only scored."""
    reply = server.relay.post("/score", content=raw, params={"recipient": list(recipients)})
    assert reply.status_code == 200, reply.text
    return reply.json()


def report(server, raw, label, reporter, **options):
    """With the feedback token."""
    reply = server.relay.post(
        "/feedback", content=raw, params={"label": label, "reporter": reporter, **options}
    )
    assert reply.status_code == 200, reply.text
    return reply.json()


def teach(server, numbers, **options):
    for number in numbers:
        for label in ("spam", "ham"):
            server.report(message(label, number), label, **options)


def scores(server, probes=PROBES):
    batch = server.call("POST", "/score/batch", messages=[{"text": text} for text in probes])
    return [result["log_odds"] for result in batch["results"]]


def score_on(server, worker):
    """With the other workers paused, only this one can accept."""
    others = set(server.workers()) - {worker}
    for pid in others:
        os.kill(pid, signal.SIGSTOP)
    try:
        return httpx.post(f"{server.url}/score", content="casino prize", timeout=60, verify=False).json()
    finally:
        for pid in others:
            os.kill(pid, signal.SIGCONT)


def train(server, *arguments, swapped=False, each=30):
    """Write a version beside a service, and give its id."""
    rows = [
        f"{'spam' if (label == 'spam') != swapped else 'ham'},{message(label, 1000 + number)}"
        for number in range(each)
        for label in ("spam", "ham")
    ]
    table = server.store.with_name("training.csv")
    table.write_text("\n".join(["label,text", *rows]))
    shell(server, "train", "--csv", table, *arguments)
    return [v for v in server.call("GET", "/admin/models")["versions"] if v["kind"] == "trained"][-1][
        "version"
    ]


def shell(server, *arguments, **options):
    return run_cli(
        *arguments, store=server.store, database_url=server.settings.get("database_url"), **options
    )
