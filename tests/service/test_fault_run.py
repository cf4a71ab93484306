"""Two nodes of two workers under load, through kills, hangs, damage and rewinds in a random order.

By default each kind of fault strikes once. FAULT_RUN_ROUNDS and FAULT_RUN_SEED make a longer or another run.
"""

import os
import random
import shutil
import signal
import time
from contextlib import contextmanager, suppress

import psycopg
import pytest

from tests.harness import eventually
from tests.postgres import Postgres
from tests.service.sample_mail import score_on, scores
from tests.store.between import Relay
from tests.store.load import Load

ROUNDS = int(os.environ.get("FAULT_RUN_ROUNDS", 1))
SEED = int(os.environ.get("FAULT_RUN_SEED", 1))


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):  # it may have been replaced
            os.kill(pid, signal.SIGCONT)


def wait_until_followed(nodes):
    def has_followed(node):
        return node.http.get("/readyz").json()["lag_seconds"] < time.monotonic() - since - 0.2

    since = time.monotonic()
    eventually(lambda: all(map(has_followed, nodes)), 60)


class Faults:
    def __init__(self, rng, load, postgres, relay, url, scratch):
        self.rng, self.load, self.postgres, self.relay = rng, load, postgres, relay
        self.url, self.scratch = url, scratch

    @contextmanager
    def on_a_node(self):
        node = self.rng.choice(self.load.nodes)
        with self.load.disturbed[node].going_on():
            yield node

    def wait_for_a_report(self):
        """No fault may leave the ledger locked."""
        so_far = len(self.load.acknowledged)
        eventually(lambda: len(self.load.acknowledged) > so_far + 2, 40)

    def kill_a_worker(self):
        with self.on_a_node() as node:
            worker = self.rng.choice(node.workers())
            os.kill(worker, signal.SIGKILL)
            eventually(lambda: len(set(node.workers()) - {worker}) == 2)

    def kill_a_node(self):
        with self.on_a_node() as node:
            node.restart()

    def kill_the_database(self):
        self.postgres.kill()
        time.sleep(self.rng.uniform(0, 1))
        self.postgres.start()

    def freeze_a_process(self):
        with self.on_a_node() as node, frozen(self.rng.choice([node.process.pid, *node.workers()])):
            time.sleep(self.rng.uniform(0.5, 3))

    def silence_the_database(self):
        with self.relay.silent():
            time.sleep(self.rng.uniform(1, 5))
        wait_until_followed(self.load.nodes)

    def damage_tables(self):
        """The newest that reports went into, in the database, and every one in a node's cache."""
        with psycopg.connect(self.url) as db:
            newest = "SELECT max(number) FROM versions WHERE number > 1"
            db.execute(
                f"UPDATE version_chunks SET content = substr(content, 1, 99) WHERE number = ({newest})"
            )
        with self.on_a_node() as node:
            node.kill()
            for path in node.store.glob("cache/*.json"):
                os.truncate(path, path.stat().st_size // 2)
            node.start()

    def rewind_the_database(self):
        """One node sleeps while the other takes more reports than were lost."""
        load, copy = self.load, self.scratch / "copy"
        with load.rewinding.going_on():
            self.postgres.copy_to(copy)
            time.sleep(0.3)
            with self.on_a_node() as sleeper:
                slept_at = sleeper.score("lunch")["revision"]
                (other,) = set(load.nodes) - {sleeper}
                with frozen(sleeper.process.pid):
                    self.postgres.put_back(copy)
                    while True:
                        load.report(self.rng, name := f"late-{self.rng.getrandbits(32)}", [other])
                        if load.acknowledged[name] > slept_at + 2:
                            break
            wait_until_followed(load.nodes)
        shutil.rmtree(copy)

    KINDS = (
        kill_a_worker,
        kill_a_node,
        kill_the_database,
        freeze_a_process,
        silence_the_database,
        damage_tables,
        rewind_the_database,
    )


def all_reports(node):
    page = node.call("GET", "/admin/feedback", limit=1000)
    while True:
        yield from page["reports"]
        if not page["next_before"]:
            return
        page = node.call("GET", "/admin/feedback", limit=1000, before=page["next_before"])


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_or_doubled_and_all_workers_agree(start_process, start_server, tmp_path):
    rng = random.Random(SEED)
    kinds = rng.sample(Faults.KINDS * ROUNDS, len(Faults.KINDS) * ROUNDS)
    with Postgres() as postgres, Relay(postgres.port) as relay:
        url = postgres.new_database()
        settings = {"database_url": relay.url(url), "workers": 2, "checkpoint_reports": 100}
        nodes = [start_process("--no-starter", store=tmp_path / name, **settings) for name in "ab"]
        with Load(nodes, SEED) as load:
            faults = Faults(rng, load, postgres, relay, url, tmp_path)
            for strike in kinds:
                time.sleep(rng.uniform(0.2, 1.5))
                strike(faults)
                faults.wait_for_a_report()
        assert load.faults == [] and load.counts["scores"] and load.counts["admin changes"]

        fresh = start_server(store=tmp_path / "fresh", database_url=url)
        listed = [(report["reporter"], report["id"]) for report in all_reports(fresh)]
        gone = load.acknowledged.items() - set(listed)
        print(
            f"{len(kinds)} faults, {len(load.acknowledged)} reports, {len(gone)} rewound, {dict(load.counts)}"
        )
        assert listed and len(listed) + len(gone) == len(load.acknowledged)
        assert {reporter for reporter, _ in gone} <= load.rewound

        wait_until_followed([*nodes, fresh])
        expected = fresh.score("casino prize")["log_odds"]
        for node in nodes:
            assert [score_on(node, worker)["log_odds"] for worker in node.workers()] == [expected] * 2
            assert scores(node) == scores(fresh) and '"fault"' not in node.log
            assert all(line.startswith("{") for line in node.log.splitlines())
        fresh.stop()
