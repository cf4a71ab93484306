"""Shell commands beside a running service, each timed as a whole process."""

from contextlib import ExitStack
from statistics import median

from benchmarks.corpora import Corpus
from benchmarks.processes import seconds_of
from benchmarks.service import CURRENT, new_store, run_bayesgate, serving
from benchmarks.speed.release import COMMIT, released
from benchmarks.studies import Cells


def beside_the_release(corpus: Corpus, rounds: int) -> Cells:
    with ExitStack() as stack:
        sites = []
        for program in (CURRENT, released()):
            store = stack.enter_context(new_store(corpus.mail, program=program))
            stack.enter_context(serving(store, program=program))
            sites.append((program, store))
        (message := store.with_name("message.eml")).write_bytes(corpus.mail[0].raw)
        for name, command in {
            "`score FILE`": ("score", message),
            "`models status`": ("models", "status"),
        }.items():
            turns = [
                [seconds_of(run_bayesgate, *command, "--store", store, program=each) for each, store in sites]
                for _ in range(rounds)
            ]
            ours, theirs = map(median, zip(*turns, strict=True))
            yield f"{name}: seconds, {COMMIT}'s, share", f"{ours:.2f}, {theirs:.2f}, {ours / theirs:.0%}"
