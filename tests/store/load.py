"""Scores, reports and admin changes sent to a cluster without pause, and checked as they are answered."""

import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import httpx

from tests.harness import ADMIN_TOKEN, bearer
from tests.service.sample_mail import PROBES, message


class Phase:
    """Tells afterwards whether something went on at any moment of a request."""

    def __init__(self):
        self.mark = 0  # odd while it goes on

    @contextmanager
    def going_on(self):
        self.mark += 1
        yield
        self.mark += 1

    def touched(self, mark):
        return mark % 2 or self.mark != mark


class Load:
    def __init__(self, nodes, seed):
        self.nodes, self._seed = nodes, seed
        self.disturbed = {node: Phase() for node in nodes}
        self.rewinding = Phase()  # from the copy of the database until all nodes have seen it put back
        self.acknowledged = {}  # by reporter, each of whom sends one report until it is acknowledged
        self.rewound = set()  # the reporters whose reports a rewind may have taken
        self.faults = []
        self.counts = Counter()
        self._scored = {}
        self._done = threading.Event()
        work = (self._score, self._score, self.report, self.report, self._administer)
        self._threads = [threading.Thread(target=self._run, args=pair) for pair in enumerate(work)]
        # A connection for each request, so that none is left hanging on a worker that was killed.
        self._client = httpx.Client(
            headers=bearer(ADMIN_TOKEN) | {"Connection": "close"}, timeout=120, trust_env=False
        )

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failed, *_):
        self._done.set()
        for thread in self._threads:
            thread.join(1 if failed else 120)
        self._client.close()

    def report(self, rng, name, nodes=None):
        label, mark = rng.choice(["spam", "ham"]), self.rewinding.mark
        body = {"text": message(label, name), "label": label, "reporter": name, "request_id": name}
        while not (answer := self._post(rng.choice(nodes or self.nodes), "/feedback", body)):
            self.counts["retries"] += 1
            time.sleep(0.1)
        self.acknowledged[name] = answer["id"]
        if self.rewinding.touched(mark):
            self.rewound.add(name)

    def _run(self, number, work):
        try:
            for turn in count():
                if self._done.wait(0.02):
                    return
                work(random.Random(f"{self._seed} {number} {turn}"), f"{number}-{turn}")
        except Exception as error:
            self.faults.append(repr(error))

    def _score(self, rng, _name):
        node = rng.choice(self.nodes)
        mark, era = self.disturbed[node].mark, self.rewinding.mark
        try:
            verdict = self._client.post(f"{node.url}/score", content=PROBES[0]).raise_for_status().json()
        except httpx.HTTPError as error:
            assert self.disturbed[node].touched(mark), f"a sound node failed a score: {error}"
            return
        self.counts["scores"] += 1
        if not self.rewinding.touched(era):
            first = self._scored.setdefault((era, verdict["revision"]), verdict["log_odds"])
            assert first == verdict["log_odds"], f"two scores at revision {verdict['revision']}"

    def _administer(self, rng, _name):
        reporter = rng.choice([*list(self.acknowledged)[-50:], "nobody"])
        path, body = rng.choice(
            [
                ("/admin/models", {}),
                ("/admin/models/v1/activate", {"force": True, "keep_feedback": rng.random() < 0.8}),
                ("/admin/rollback", {"keep_feedback": rng.random() < 0.5}),
                ("/admin/feedback/revoke", {"reporter": reporter}),
            ]
        )
        self.counts["admin changes"] += bool(self._post(rng.choice(self.nodes), path, body))
        self._done.wait(0.3)

    def _post(self, node, path, body):
        with suppress(httpx.TransportError):
            reply = self._client.post(node.url + path, json=body)
            assert reply.status_code in (200, 409, 503), reply.text
            return reply.is_success and reply.json()
        return None
