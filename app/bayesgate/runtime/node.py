"""The keeper of a running service: it posts each change for the workers, and runs the periodic jobs."""

import operator
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.admin import reports
from bayesgate.clock import now, spelled
from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.ledger import intake
from bayesgate.ledger.keeper import Keeper
from bayesgate.log import log
from bayesgate.model import Model, warm_up
from bayesgate.runtime.control_socket import ControlSocket
from bayesgate.runtime.health import Trouble
from bayesgate.runtime.jobs import PeriodicJobs, cause_of, give_way
from bayesgate.runtime.local_copy import LocalCopy
from bayesgate.runtime.rpc import Channels, answer_calls
from bayesgate.runtime.shared_files import SharedFiles
from bayesgate.runtime.shared_model import SharedModelWriter
from bayesgate.scoring.state import ScoringState
from bayesgate.settings import Settings
from bayesgate.telemetry import counters, metrics
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.tracked_dict import TrackedDict
from bayesgate.versions import retention

REPORTING: Final = (intake.take, reports.retract)

_ADMIN_THREADS: Final = 16
_FOLLOW_SECONDS: Final = 0.1
_JOB_SECONDS: Final = 1.0
_TIDY_SECONDS: Final = 600.0
_RETRY_SECONDS: Final = 10.0


class Node(Keeper):
    def __init__(self, settings: Settings, files: SharedFiles) -> None:
        super().__init__(settings)
        self.on_change = self._post
        self.shared = SharedModelWriter(files, settings.workers)
        self.deliveries.spools = self.shared.spools
        self.statistics.collect = self.harvest
        self.posted: ScoringState
        self.table_size = 0
        self._is_posted = False
        self.jobs = PeriodicJobs()
        self._control = ControlSocket(self, self.jobs.stopping)
        self._local_copy = LocalCopy(settings.store) if settings.database_url else None
        self._administering = ThreadPoolExecutor(_ADMIN_THREADS, initializer=give_way)
        self._is_started = False
        self._tidied_at = 0.0
        self.last_tokenless: str | None = None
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
            self.jobs.failing["follow"] = str(away)
            self.shared.health.note_trouble(Trouble(str(away), is_stuck=False))
            log("started_from_local_copy", revision=scoring.revision, cause=str(away))
        self.jobs.every(_FOLLOW_SECONDS, "follow", self._follow)
        self.jobs.every(_JOB_SECONDS, "stats", self._flush_stats)
        self.jobs.every(_JOB_SECONDS, "housekeeping", self._keep_house, retry=_RETRY_SECONDS)
        self.jobs.every(WRITE_SECONDS, "deliveries", self.deliveries.keep_up)
        if local_copy := self._local_copy:
            self.jobs.every(
                _FOLLOW_SECONDS, "local_copy", lambda: local_copy.refresh(self), retry=_RETRY_SECONDS
            )
        self._control.listen()
        self._is_started = True

    def attend(self, channels: Channels, on_ready: Callable[[], None] = lambda: None) -> None:
        """Answer a worker's calls, in threads that end with its connections."""
        for connection, run in (
            (channels.general, self._administering.submit),
            (channels.reports, operator.call),
        ):
            threading.Thread(target=answer_calls, args=(connection, self, run, on_ready), daemon=True).start()

    def stop(self) -> None:
        """Also after a start that failed."""
        self.jobs.stopping.set()
        self.store.database.hurry()
        self._administering.shutdown(cancel_futures=True)
        self.jobs.stop()
        if self._is_started:
            with suppress(BayesgateError):
                self._flush_stats()
            if self._local_copy:
                with suppress(BayesgateError):
                    self._local_copy.refresh(self, at_once=True)
        self.deliveries.close()
        self.store.database.close()
        self.shared.close()
        self._control.close()

    def harvest(self) -> dict[str, list[float]]:
        """Credit what the workers counted to the posted version. Gives each version's row since start."""
        with self._harvesting:
            counted = self.shared.counted()
            gained, self._harvested = counted - self._harvested, counted
            if gained[counters.TOKENLESS]:
                self.last_tokenless = spelled(now())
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
        try:
            self._take_in_changes()
        except Exception as error:
            is_stuck = not (self._is_posted and isinstance(error, UnavailableError))
            self.shared.health.note_trouble(Trouble(cause_of(error), is_stuck))
            self._control.note(None, cause_of(error))
            raise
        self.shared.health.note_trouble(None)

    def _take_in_changes(self) -> None:
        if not hasattr(self, "posted"):
            self.begin()
        with self.turn():
            state, position = self.follow()
            if not self._is_posted or self.posted.revision != position.head.revision:  # the last try failed
                self._post(state.model, self.scoring(state, position), self.lookups(state))
        self.shared.health.note_followed(now())
        self._control.note(position.head)

    def _flush_stats(self) -> None:
        self.harvest()
        self.statistics.flush(self.store.database)
        self.statistics.count_standing(self.store.database)

    def _keep_house(self) -> None:
        if retention.is_checkpoint_due(self):
            self._tidied_at = 0
            try:
                retention.checkpoint(self)
            finally:
                self._tidy()  # on a full disk above all
        elif now() - self._tidied_at > _TIDY_SECONDS:
            self._tidy()

    def _tidy(self) -> None:
        retention.tidy(self)
        self._tidied_at = now()


def exposition(node: Node) -> bytes:
    """Never waits for the database, or for a change under way."""
    gauges = metrics.Gauges(
        node.posted,
        node.table_size,
        node.shared.health.lag_seconds(),
        sorted(node.jobs.failing),
        node.posted.threshold.probability,
        node.deliveries.dropped,
        node.statistics.standing,
    )
    return metrics.render(node.harvest(), *node.statistics.since_start(), gauges)


def tokenless_deliveries(node: Node) -> dict[str, Any]:
    """Since this node started."""
    count = sum(row[counters.TOKENLESS] for row in node.harvest().values())
    return {"count": int(count), "last_at": node.last_tokenless}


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
