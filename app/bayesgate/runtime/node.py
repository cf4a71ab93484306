"""The keeper of a running service: it posts each change for the workers, and runs the periodic jobs."""

import operator
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.clock import now
from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.learning import feedback, housekeeping, intake
from bayesgate.learning.keeper import Keeper
from bayesgate.log import log, log_fault
from bayesgate.model import Model, warm_up
from bayesgate.runtime.control_socket import ControlSocket
from bayesgate.runtime.health import Trouble
from bayesgate.runtime.local_copy import LocalCopy
from bayesgate.runtime.presence import FOLLOW_SECONDS, Presence
from bayesgate.runtime.rpc import Channels, answer_calls
from bayesgate.runtime.shared_files import SharedFiles
from bayesgate.runtime.shared_model import SharedModelWriter
from bayesgate.scoring.state import ScoringState
from bayesgate.settings import Settings
from bayesgate.telemetry import counters, metrics
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.tracked_dict import TrackedDict

REPORTING: Final = (intake.take, feedback.retract)

_NICENESS: Final = 5
_ADMIN_THREADS: Final = 16
_ROUND_SECONDS: Final = 1.0
_TIDY_SECONDS: Final = 600.0
_RETRY_SECONDS: Final = 10.0


def give_way() -> None:
    """Let the workers have the processor before this thread. Only Linux has niceness per thread."""
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes refuse it, and the thread works as well without
            os.nice(_NICENESS)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Node(Keeper):
    def __init__(self, settings: Settings, files: SharedFiles) -> None:
        super().__init__(settings)
        self.on_change = self._post
        self.shared = SharedModelWriter(files, settings.workers)
        self.deliveries.spools = self.shared.spools
        self.posted: ScoringState
        self.table_size = 0
        self._is_posted = False
        self.trouble: dict[str, str] = {}  # what each round last failed with
        self._presence = Presence(settings.store)
        self._local_copy = LocalCopy(settings.store) if settings.database_url else None
        self._stopping = threading.Event()
        self._rounds: list[threading.Thread] = []
        self._administering = ThreadPoolExecutor(_ADMIN_THREADS, initializer=give_way)
        self._control: ControlSocket | None = None
        self._tidied_at = 0.0
        self._harvesting = threading.Lock()
        self._harvested = self.shared.counted()
        self._by_version: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(counters.WIDTH))

    def start(self) -> None:
        warm_up()
        try:
            self._follow()
        except UnavailableError as away:
            if self._local_copy is None:
                raise
            model, scoring, lookups, saved_at = self._local_copy.load(away)
            self._post(model, scoring, lookups)
            self.shared.health.note_followed(saved_at)
            self.trouble["follow"] = str(away)
            self.shared.health.note_trouble(Trouble(str(away), is_stuck=False))
            log("started_from_local_copy", revision=scoring.revision, cause=str(away))
        self._every(FOLLOW_SECONDS, "follow", self._follow, retry=FOLLOW_SECONDS)
        self._every(_ROUND_SECONDS, "stats", self._flush_stats, retry=_ROUND_SECONDS)
        self._every(_ROUND_SECONDS, "housekeeping", self._keep_house, retry=_RETRY_SECONDS)
        self._every(WRITE_SECONDS, "deliveries", self.deliveries.keep_up, retry=WRITE_SECONDS)
        if local_copy := self._local_copy:
            self._every(FOLLOW_SECONDS, "local_copy", lambda: local_copy.refresh(self), retry=_RETRY_SECONDS)
        self._control = ControlSocket(self.settings, self, self._stopping.wait)

    def attend(self, channels: Channels, on_ready: Callable[[], None] = lambda: None) -> None:
        """Answer a worker's calls, in threads that end with its connections."""
        for connection, run in (
            (channels.general, self._administering.submit),
            (channels.reports, operator.call),
        ):
            threading.Thread(target=answer_calls, args=(connection, self, run, on_ready), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self.store.database.hurry()
        if self._control:
            self._control.close()
        self._administering.shutdown(cancel_futures=True)
        for thread in self._rounds:
            thread.join()
        if self._rounds:
            with suppress(BayesgateError):
                self._flush_stats()
        if self._rounds and self._local_copy:
            with suppress(BayesgateError):
                self._local_copy.refresh(self, at_once=True)
        self.deliveries.close()
        self.store.database.close()
        self.shared.close()
        self._presence.close()

    def harvest(self) -> dict[str, list[float]]:
        """Credit what the workers counted to the posted version. Gives each version's row since start."""
        with self._harvesting:
            counted = self.shared.counted()
            gained, self._harvested = counted - self._harvested, counted
            self._by_version[self.posted.version] += gained
            self.statistics.count_scores(self.posted.version, gained.tolist())
            return {version: row.tolist() for version, row in self._by_version.items()}

    def _post(self, model: Model, scoring: ScoringState, lookups: Sequence[TrackedDict]) -> None:
        if hasattr(self, "posted") and scoring.version != self.posted.version:
            self.harvest()
        self._is_posted = False
        try:
            self.shared.post(model, scoring, lookups)
        except OSError as error:
            raise UnavailableError(f"the model does not fit into shared memory: {error.strerror}") from error
        self.posted, self.table_size, self._is_posted = scoring, model.size, True
        self.shared.health.note_followed(now())

    def _follow(self) -> None:
        if not hasattr(self, "posted"):
            self.begin()
        with self.turn():
            state, position = self.follow()
            if not self._is_posted or self.posted.revision != position.head.revision:  # the last try failed
                self._post(state.model, self.scoring(state, position), self.lookups(state))
        self.shared.health.note_followed(now())
        self._presence.note(position.head)

    def _flush_stats(self) -> None:
        self.harvest()
        self.statistics.flush(self.store.database)
        self.statistics.count_standing(self.store.database)

    def _keep_house(self) -> None:
        if housekeeping.is_checkpoint_due(self):
            self._tidied_at = 0
            try:
                housekeeping.checkpoint(self)
            finally:
                self._tidy()  # on a full disk above all
        elif now() - self._tidied_at > _TIDY_SECONDS:
            self._tidy()

    def _tidy(self) -> None:
        housekeeping.tidy(self)
        self._tidied_at = now()

    def _every(self, seconds: float, name: str, work: Callable[[], None], *, retry: float) -> None:
        def run() -> None:
            give_way()
            while not self._stopping.wait(retry if name in self.trouble else seconds):
                try:
                    work()
                except Exception as error:
                    self._note_trouble(name, error)
                else:
                    if self.trouble.pop(name, None):
                        log("recovered", round=name)
                        if name == "follow":
                            self.shared.health.note_trouble(None)

        self._rounds.append(threading.Thread(target=run, name=name, daemon=True))
        self._rounds[-1].start()

    def _note_trouble(self, name: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, BayesgateError) else type(error).__name__
        if self.trouble.get(name) != cause:
            log("trouble", round=name, cause=cause)
            if not isinstance(error, BayesgateError):
                log_fault(error)
        self.trouble[name] = cause
        if name == "follow":
            is_stuck = not (self._is_posted and isinstance(error, UnavailableError))
            self.shared.health.note_trouble(Trouble(cause, is_stuck))
            self._presence.note_trouble(cause)


def stats(node: Node, hours: int) -> dict[str, Any]:
    node.harvest()
    summary = node.statistics.summary(node.store.database, hours)
    return {"model_version": node.posted.version, "revision": node.posted.revision, **summary}


def exposition(node: Node) -> bytes:
    """Never waits for the database, or for a change under way."""
    gauges = metrics.Gauges(
        node.posted,
        node.table_size,
        node.shared.health.lag_seconds(),
        sorted(node.trouble),
        node.posted.threshold.probability,
        node.deliveries.dropped,
        node.statistics.standing,
    )
    return metrics.render(node.harvest(), *node.statistics.since_start(), gauges)


def totals(node: Node) -> dict[str, Any]:
    """This node's counts since it started."""
    actions = dict.fromkeys(("accept", "flag", "block"), 0)
    counted = node.shared.counted()
    for (_door, action, _deserved), cell in counters.VERDICTS.items():
        actions[action] += int(counted[cell])
    learned = {"spam": 0, "ham": 0}
    for (label, status), total in node.statistics.since_start()[0].items():
        learned[label] += total * (status in ("learned", "relabelled"))
    return {"scanned": sum(actions.values()), "actions": actions, "learned": sum(learned.values()), **learned}
