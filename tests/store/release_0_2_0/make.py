"""Have release 0.2.0 write the files in this folder, and record its own answers about them.

python -m tests.store.release_0_2_0.make PATH/TO/ITS/bayesgate
"""

import shutil
import time
from pathlib import Path

from tests.harness import ServerProcess, eventually
from tests.store import recording
from tests.store.made_up_mail import PRIVATE_WORDS, SENDERS, USERS, addressed_probes, mail

HERE = Path(__file__).parent.absolute()
LISTINGS = recording.LISTINGS | {"/admin/rules": {}, "/admin/deliveries": {"limit": 1000}}
ANN, BEN, CAROL = USERS


def deliver(server, message, *recipients, **envelope):
    reply = server.http.post("/score", params={"recipient": recipients, **envelope}, content=message)
    return reply.raise_for_status().json()


def self_learned(server):
    return server.call("GET", "/admin/feedback", reporter="(self)")["reports"]


def deliver_private_mail(server, stage):
    """Delivers clear mail until the service has learned two good messages and a spam by itself."""
    first = 1000 * (1 + list(PRIVATE_WORDS).index(stage))
    numbers = iter(range(first, first + 100))
    for label in ("ham", "spam", "ham"):
        before, word = self_learned(server), PRIVATE_WORDS[stage] if label == "ham" else ""
        while self_learned(server) == before:
            number = next(numbers)
            message = mail(label, number, stray_words=0, extra_word=word)
            deliver(server, message, BEN, mail_from="bounce@example.org", queue_id=f"Q{number}")
            time.sleep(0.5)


def add_rules(server):
    def add(effect, sender, **fields):
        return server.call("POST", "/admin/rules", effect=effect, sender=sender, **fields)

    add("allow", SENDERS["allowed"].partition("@")[2], note="a supplier")
    add("block", SENDERS["blocked"], recipient=ANN)
    server.call("DELETE", f"/admin/rules/{add('block', 'regretted.example')['id']}")
    server.call("POST", "/admin/rules/import", text="allow a.example\nblock b.example for site.example\n")


def write_to(server, user, correspondent):
    before = server.call("GET", "/admin/status")["revision"]
    envelope = {"User": user, "From": user, "Rcpt": correspondent}
    server.http.post("/checkv2", headers=envelope, content=mail("ham", 600, sender=user)).raise_for_status()
    eventually(lambda: server.call("GET", "/admin/status")["revision"] > before)


def report_delivery(server, message, user, label):
    """The user contradicts the verdict on a message that was delivered to them."""
    logged = len(server.call("GET", "/admin/deliveries")["deliveries"])
    deliver(server, message, user, client_ip="192.0.2.7")
    eventually(lambda: len(server.call("GET", "/admin/deliveries")["deliveries"]) > logged)
    reply = server.relay.post("/feedback", params={"label": label, "reporter": user}, content=message)
    return reply.raise_for_status().json()["id"]


def revoke_and_reinstate(server):
    reports = recording.teach(server, range(40, 42), CAROL)
    revoke = server.call("POST", "/admin/feedback/revoke", reporter=CAROL)["revision"]
    server.call("POST", "/admin/feedback/reinstate", revoke=revoke)
    return reports[0]["id"]


def live_a_life(server):
    named = recording.train_report_and_switch(server)
    deliver_private_mail(server, "before_save")
    add_rules(server)
    write_to(server, ANN, SENDERS["correspondent"])
    named["junked"] = report_delivery(server, mail("ham", 700, sender=SENDERS["junked"]), ANN, "spam")
    named["reinstated_report"] = revoke_and_reinstate(server)
    recording.save(server, named)
    deliver_private_mail(server, "before_checkpoint")
    recording.checkpoint(server, named)
    deliver_private_mail(server, "after_checkpoint")
    write_to(server, BEN, SENDERS["late_correspondent"])
    named["rescued"] = report_delivery(server, mail("spam", 704, sender=SENDERS["rescued"]), BEN, "ham")
    deliver_by_rule(server)
    return named


def deliver_by_rule(server):
    """A rule decides these, so they are logged and teach nothing."""
    deliver(server, mail("spam", 803, sender=SENDERS["allowed"]), ANN, BEN)
    deliver(server, mail("ham", 804, sender=SENDERS["blocked"]), ANN, queue_id="last")
    eventually(lambda: server.call("GET", "/admin/deliveries", queue_id="last")["deliveries"])


def verdicts_by_recipient(store):
    fields = ("action", "reason", "rule", "log_odds")
    with ServerProcess(
        shutil.copytree(store, "addressed"), self_learning=False, **recording.SETTINGS
    ) as server:
        verdicts = {name: deliver(server, message, user) for name, user, message in addressed_probes()}
    return {name: {field: verdict.get(field) for field in fields} for name, verdict in verdicts.items()}


if __name__ == "__main__":
    with recording.new_store() as store:
        with ServerProcess(store, "--no-starter", **recording.SETTINGS) as server:
            named = live_a_life(server)
            server.stop()  # which writes the last statistics
            answers = recording.listings(server.start(), LISTINGS) | {"self_learned": self_learned(server)}
            server.stop()
        answers |= {
            "named": named,
            "log_odds": recording.what_it_would_do(store, named),
            "by_recipient": verdicts_by_recipient(store),
        }
        # A move leaves the delivery log behind, so PostgreSQL gets one of its own.
        with (
            recording.moved_to_postgres(store, HERE) as moved,
            ServerProcess(**moved, **recording.SETTINGS) as server,
        ):
            deliver_by_rule(server)
            server.stop()
            on_postgres = recording.listings(server.start(), LISTINGS)
            server.stop()
        answers["on_postgres"] = {path: each for path, each in on_postgres.items() if each != answers[path]}
        recording.write_files(store, HERE, answers)
