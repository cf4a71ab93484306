"""Two nodes of two workers under load, while workers, nodes and the database are killed at random.

FAULT_RUN_KILLS and FAULT_RUN_SEED make it a longer or another run.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx

from tests.harness import ADMIN_TOKEN, bearer, eventually
from tests.postgres import Postgres
from tests.service.sample_mail import PROBES, message, score_on, scores

KILLS = int(os.environ.get("FAULT_RUN_KILLS", 6))
SEED = int(os.environ.get("FAULT_RUN_SEED", 1))


class Load:
    def __init__(self, nodes):
        self.nodes = nodes
        self.done = threading.Event()
        self.disturbances = Counter()  # by node; odd while one of its processes is being killed
        self.acknowledged = {}  # by reporter, each of whom sends one report until it is acknowledged
        self.scored = {}  # by revision
        self.faults = []
        self.counts = Counter()
        work = (self._score, self._score, self._report, self._report, self._administer)
        self.threads = [threading.Thread(target=self._run, args=pair) for pair in enumerate(work)]

    def _run(self, number, work):
        # A connection for each request, so that none is left hanging on a worker that was killed.
        headers = bearer(ADMIN_TOKEN) | {"Connection": "close"}
        try:
            with httpx.Client(headers=headers, timeout=60, verify=False) as client:
                for turn in count():
                    if self.done.wait(0.02):
                        return
                    work(client, random.Random(f"{SEED} {number} {turn}"), f"{number}-{turn}")
        except Exception as error:
            self.faults.append(repr(error))

    def _score(self, client, rng, _name):
        node = rng.choice(self.nodes)
        before = self.disturbances[node]
        try:
            reply = client.post(f"{node.url}/score", content=PROBES[0])
        except httpx.TransportError:
            assert before % 2 or self.disturbances[node] != before, "a live node failed a score"
            return
        verdict = reply.raise_for_status().json()
        assert self.scored.setdefault(verdict["revision"], verdict["log_odds"]) == verdict["log_odds"]
        self.counts["scores"] += 1

    def _report(self, client, rng, name):
        label = rng.choice(["spam", "ham"])
        body = {"text": message(label, name), "label": label, "reporter": name, "request_id": name}
        while not (answer := self._post(client, rng, "/feedback", body)):
            self.counts["retries"] += 1
            time.sleep(0.1)
        self.acknowledged[name] = answer["id"]

    def _administer(self, client, rng, _name):
        path, body = rng.choice(
            [
                ("/admin/models", {}),
                ("/admin/models/v1/activate", {"force": True, "keep_feedback": rng.random() < 0.8}),
                ("/admin/rollback", {"keep_feedback": rng.random() < 0.5}),
                (
                    "/admin/feedback/revoke",
                    {"reporter": rng.choice([*list(self.acknowledged)[-50:], "nobody"])},
                ),
            ]
        )
        self.counts["admin changes"] += bool(self._post(client, rng, path, body))
        self.done.wait(0.3)

    def _post(self, client, rng, path, body):
        with suppress(httpx.TransportError):
            reply = client.post(rng.choice(self.nodes).url + path, json=body)
            assert reply.status_code in (200, 409, 503), reply.text
            return reply.is_success and reply.json()
        return None


def kill_one(kind, rng, load, postgres):
    if kind == "database":
        postgres.kill()
        time.sleep(rng.uniform(0, 1))
        postgres.start()
        return
    node = rng.choice(load.nodes)
    load.disturbances[node] += 1
    if kind == "node":
        node.restart()
    else:
        worker = rng.choice(node.workers())
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: len(set(node.workers()) - {worker}) == 2)
    load.disturbances[node] += 1


def all_reports(node):
    page = node.call("GET", "/admin/feedback", limit=1000)
    while True:
        yield from page["reports"]
        if not page["next_before"]:
            return
        page = node.call("GET", "/admin/feedback", limit=1000, before=page["next_before"])


def test_nothing_acknowledged_is_lost_or_doubled_and_all_workers_agree(start_server, tmp_path):
    rng = random.Random(SEED)
    kills = (["worker", "node", "database"] * KILLS)[:KILLS]
    rng.shuffle(kills)
    with Postgres() as postgres:
        settings = {"database_url": postgres.new_database(), "workers": 2, "checkpoint_reports": 100}
        load = Load([start_server("--no-starter", store=tmp_path / name, **settings) for name in "ab"])
        for thread in load.threads:
            thread.start()
        try:
            for kind in kills:
                time.sleep(rng.uniform(0.2, 1.5))
                kill_one(kind, rng, load, postgres)
        finally:
            load.done.set()
            for thread in load.threads:
                thread.join(120)
        print(f"{len(kills)} kills, {len(load.acknowledged)} reports, {dict(load.counts)}")
        assert load.faults == [] and load.counts["scores"] and load.counts["admin changes"]

        fresh = start_server(store=tmp_path / "fresh", **settings | {"workers": 1})
        listed = sorted((report["reporter"], report["id"]) for report in all_reports(fresh))
        assert listed == sorted(load.acknowledged.items()) != []
        expected = score_on(fresh, *fresh.workers())["log_odds"]
        for node in load.nodes:
            eventually(lambda node=node: node.http.get("/readyz").json()["lag_seconds"] < 0.5)
            assert [score_on(node, worker)["log_odds"] for worker in node.workers()] == [expected] * 2
            assert scores(node) == scores(fresh) and '"fault"' not in node.log
