"""The keeper of a running service: it posts each change for the workers, and runs the periodic jobs."""

import operator
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Final, Self

from bayesgate.admin import correspondents
from bayesgate.clock import now
from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.ledger import revoking
from bayesgate.ledger.keeper import Keeper
from bayesgate.log import log, log_fault
from bayesgate.model import warm_up
from bayesgate.runtime.calls import Channels, answer_calls
from bayesgate.runtime.control import ControlSocket, json_reply
from bayesgate.runtime.local_copy import LocalCopy
from bayesgate.runtime.performing import perform_for_shell
from bayesgate.runtime.polling import Following, PolledWorker, Poller
from bayesgate.runtime.shared_model import SharedModelWriter
from bayesgate.settings import Settings
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.versions import retention

_ADMIN_THREADS: Final = 16
_NICENESS: Final = 5
_FOLLOW_SECONDS: Final = 0.1
_POLL_SECONDS: Final = 0.2
_JOB_SECONDS: Final = 1.0
_TIDY_SECONDS: Final = 600.0
_UNTIDY_VERSIONS: Final = 10  # each revoke writes a table
_RETRY_SECONDS: Final = 10.0


class Node(Keeper):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.shared = SharedModelWriter(settings.store)
        self.poller = Poller(self.statistics.count)
        self.on_change = self._post
        self.deliveries.take_records = self.poller.take_records
        self.statistics.collect = self.poller.poll
        self._jobs: list[threading.Thread] = []
        self.failing: dict[str, str] = {}  # the cause of each job's failure, until it next succeeds
        self._stopping = threading.Event()
        self._control = ControlSocket(settings.store, settings.database_url)
        self._local_copy = LocalCopy(settings.store) if settings.database_url else None
        self._administering = ThreadPoolExecutor(_ADMIN_THREADS, initializer=_give_way)
        self._tidy_at, self._tidied_history, self._tidied_versions = 0.0, "", 0

    def started(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def _start(self) -> None:
        warm_up()
        try:
            self._follow()
        except UnavailableError as away:
            if self._local_copy is None:
                raise
            model, scoring, lookups, saved_at = self._local_copy.load(away)
            self._post(model, scoring, lookups)
            self.failing["follow"], self.poller.following = str(away), Following(saved_at, str(away))
            log("started_from_local_copy", revision=scoring.revision, cause=str(away))
        self._every(_FOLLOW_SECONDS, "follow", self._follow)
        self._every(_POLL_SECONDS, "poll", self.poller.poll)
        self._every(_JOB_SECONDS, "stats", self.statistics.flush)
        self._every(2 * _JOB_SECONDS, "mistakes", self.statistics.count_standing)
        self._every(_JOB_SECONDS, "housekeeping", self._keep_house, _RETRY_SECONDS)
        self._every(WRITE_SECONDS, "deliveries", self.deliveries.keep_up)
        self._every(WRITE_SECONDS, "samples", self.enter_samples)
        if self._local_copy:
            self._every(
                _FOLLOW_SECONDS, "local_copy", partial(self._local_copy.refresh, self), _RETRY_SECONDS
            )
        perform = partial(perform_for_shell, self)
        self._control.listen(
            lambda shell: answer_calls(shell, perform, self._administering.submit, json_reply)
        )

    def attend(self, channels: Channels) -> PolledWorker:
        def perform(call: tuple[Callable[..., object], tuple[Any, ...]]) -> object:
            return call[0](self, *call[1])

        answer_calls(channels.general, perform, self._administering.submit)
        answer_calls(channels.reports, perform, operator.call)
        return self.poller.add(channels.polls)

    def stop(self) -> None:
        self._stopping.set()
        self.store.database.hurry()
        self.poller.close()
        self._administering.shutdown(cancel_futures=True)
        for job in self._jobs:
            job.join()
        with suppress(BayesgateError):
            self.statistics.flush()
        if self._jobs and self._local_copy:
            with suppress(BayesgateError):
                self._local_copy.refresh(self, at_once=True)
        self.deliveries.close()
        self.store.database.close()
        self.shared.close()
        self._control.close()

    def collect(self) -> None:
        """Take in all that the workers have noted."""
        self.poller.poll()  # first, since the log may have to wait for the database
        self.deliveries.collect()
        with self.turn():  # the periodic job may be entering them just now
            self.enter_samples()

    def _every(self, seconds: float, name: str, work: Callable[[], None], after_failure: float = 0) -> None:
        """A job that fails is logged once for each cause, and tried again."""

        def repeat() -> None:
            _give_way()
            while not self._stopping.wait(max(seconds, after_failure * (name in self.failing))):
                try:
                    work()
                except Exception as error:
                    is_new = self.failing.get(name) != _cause_of(error)
                    self.failing[name] = _cause_of(error)  # first, so that the metrics never lag the log
                    if is_new:
                        log("trouble", round=name, cause=_cause_of(error))
                        if not isinstance(error, BayesgateError):
                            log_fault(error)
                else:
                    if self.failing.pop(name, None):
                        log("recovered", round=name)

        self._jobs.append(job := threading.Thread(target=repeat, name=name, daemon=True))
        job.start()

    def _post(self, *state: Any) -> None:
        self.shared.post(*state)
        self.poller.following = self.poller.following._replace(at=now())

    def _follow(self) -> None:
        try:
            if not hasattr(self.shared, "scoring"):
                self.begin()
            with self.turn():
                state, position = self.follow()
                if not self.shared.model or self.shared.scoring.revision != position.head.revision:
                    self._post(state.model, self.live_classifier.scoring, self.lookups(state))  # a retry
        except Exception as error:
            is_stuck = not (self.shared.model and isinstance(error, UnavailableError))
            self.poller.following = Following(self.poller.following.at, _cause_of(error), is_stuck)
            self._control.note(trouble=_cause_of(error))
            raise
        self.poller.following = Following(now())
        self._control.note(history=position.head.history, revision=position.head.revision, trouble="")

    def _keep_house(self) -> None:
        revoking.revoke_retracted(self)
        head, is_due = self.current()[1].head, retention.is_checkpoint_due(self)
        is_erased = head.history != self._tidied_history  # then cached tables must go
        if is_due or is_erased or head.last_version > self._tidied_versions + _UNTIDY_VERSIONS:
            self._tidy_at = 0
        try:
            if is_due:
                retention.checkpoint(self)
        finally:  # on a full disk above all
            if now() > self._tidy_at:
                correspondents.drop_spent(self)
                retention.tidy(self)
                self._tidy_at, self._tidied_history = now() + _TIDY_SECONDS, head.history
                self._tidied_versions = head.last_version


def _give_way() -> None:
    """Let the workers have the processor before this thread. Only Linux has niceness per thread."""
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes refuse it, and the thread works as well without
            os.nice(_NICENESS)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _cause_of(error: Exception) -> str:
    """The message of anything but a refusal may quote mail."""
    return str(error) if isinstance(error, BayesgateError) else type(error).__name__
