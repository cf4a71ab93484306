import os
import signal
import subprocess
import sys

import pytest

from bayesgate.errors import InvalidInputError, UnavailableError
from bayesgate.sources.batches import Workers, holds_more, in_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Message, Unreadable
from tests.sources.mail_on_disk import message, put


def items(total):
    for number in range(total):
        yield Message(str(number), None, b"hello") if number % 7 else Unreadable(str(number), "empty")


def names_and_process(messages):
    return [each.name for each in messages], os.getpid()


@pytest.mark.parametrize(("total", "jobs", "processes"), [(2000, 3, 3), (2000, 1, 0), (400, 3, 0)])
def test_results_and_skipped_files_keep_their_order(total, jobs, processes):
    with Workers(in_batches(items(total)), jobs) as workers:
        done = list(workers.then(names_and_process))
    assert [int(name) for (names, _), _ in done for name in names] == [n for n in range(total) if n % 7]
    assert [int(each.name) for _, skipped in done for each in skipped] == list(range(0, total, 7))
    others = {process for (_, process), _ in done} - {os.getpid()}
    assert len(others) == processes
    for process in others:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_refusal_in_another_process_reaches_the_caller():
    def faulty():
        yield from items(2000)
        raise InvalidInputError("line 2001")

    with Workers(in_batches(faulty()), 2) as workers, pytest.raises(InvalidInputError, match="line 2001"):
        list(workers.then(len))


@pytest.mark.parametrize("while_opening", [True, False])
def test_a_killed_process_is_not_taken_for_the_end_of_the_mail(while_opening):
    caller = os.getpid()

    def die(*_):
        assert os.getpid() != caller
        os.kill(os.getpid(), signal.SIGKILL)

    def stream():
        yield from items(2000)
        if while_opening:
            die()

    with Workers(in_batches(stream()), 2) as workers, pytest.raises(UnavailableError, match="killed"):
        list(workers.then(len if while_opening else die))


_KILLED = """
import itertools, os
from bayesgate.sources.batches import Workers, in_batches
from bayesgate.sources.items import Message
workers = Workers(in_batches(itertools.repeat(Message("a", None, b"hello"))), 3)
next(workers.then(len))
os.kill(os.getpid(), 9)
"""


def test_no_process_outlives_a_killed_command():
    """Its output ends only when the last of them has."""
    done = subprocess.run([sys.executable, "-c", _KILLED], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")


def test_files_of_every_size_keep_their_order_whoever_opens_them(tmp_path):
    sizes = [10, 16_000, 16_384, 50_000, 122_880, 500_000, 2_000_000] * 2 + [10] * 600
    saved = {f"{number:03}": message(number).ljust(size, b"a") for number, size in enumerate(sizes)}
    put(tmp_path, saved | {"005": b"\0" * 50_000})
    with Workers(in_batches(Walk(None).given(str(tmp_path))), 2) as workers:
        done = list(workers.then(list))
    del saved["005"]
    assert [each.raw for messages, _ in done for each in messages] == list(saved.values())
    assert [each.name for _, skipped in done for each in skipped] == [str(tmp_path / "005")]


def test_large_messages_are_not_held_in_order_to_count_them():
    large = iter([Message("a", None, bytes(20_000_000))] * 60)
    assert holds_more(in_batches(large), 500)[0]
    assert len(list(large)) == 58


def test_a_batch_of_unopened_files_is_as_small_as_any(tmp_path):
    put(tmp_path, {str(number): message(number).ljust(600_000) for number in range(6)})
    assert [len(batch) for batch in in_batches(Walk(None).given(str(tmp_path)))] == [2, 2, 2]


def test_a_caller_may_ignore_its_children():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with Workers(in_batches(items(700)), 2) as workers:
            assert sum(count for count, _ in workers.then(len)) == 600
    finally:
        signal.signal(signal.SIGCHLD, before)
