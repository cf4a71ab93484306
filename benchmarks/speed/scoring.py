"""Scoring over the network, with one worker. Each filter has learned half of the mail that it is sent."""

import base64
import json
from contextlib import ExitStack
from functools import partial
from typing import Final

from benchmarks import peers
from benchmarks.corpora import Corpus, Mail
from benchmarks.processes import free_port
from benchmarks.service import TOKEN, new_store, service, serving
from benchmarks.speed.busy_site import USERS, busy_site, check_all_was_scored, counted, deliveries
from benchmarks.speed.load import connection_each, in_turns, post, posts, spamd_request, wrk
from benchmarks.speed.sizes import SIZES
from benchmarks.studies import Cells

_BATCH: Final = 100
_JSON: Final = "Content-Type: application/json"
_ENOUGH_FOR_SPAMD: Final = 2_000  # it learns slowly


def beside_rspamd(corpus: Corpus, rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    delivered = deliveries(mail)
    with busy_site(mail[::2]) as running, peers.rspamd(mail[::2]) as rspamd:
        loads = {
            "Plain `/score`": partial(wrk, running.port, posts("/score", mail)),
            "rspamd": partial(wrk, rspamd.scanner, delivered),
            "Deliveries": partial(wrk, running.port, delivered),
        }
        for load in loads.values():
            load(seconds=1)  # to warm up
        closed = deliveries(mail, "Connection: close")
        one_each = {
            "rspamd": partial(connection_each, rspamd.scanner, closed, b"score"),
            "bayesgate": partial(connection_each, running.port, closed, b"CONTENT_"),
        }
        before = running.call("GET", "/readyz")["revision"]
        runs, apart = in_turns(loads, rounds), in_turns(one_each, rounds)
        check_all_was_scored(running)
        learned = running.call("GET", "/readyz")["revision"] - before
        dropped = counted(running, "deliveries_dropped")
    theirs = runs.pop("rspamd")
    yield "rspamd, messages a second", f"{theirs.rate:,.0f}"
    for name, run in runs.items():
        yield f"{name} (times rspamd)", f"{run.rate:,.0f} ({run.times(theirs):.1f})"
    yield (
        "Deliveries, each on a new connection (times rspamd)",
        f"{apart['bayesgate'].rate:,.0f} ({apart['bayesgate'].times(apart['rspamd']):.1f})",
    )
    ratios = runs["Deliveries"].ratios_to(theirs)
    yield "Deliveries in the worst and the best round", f"{min(ratios):.1f}, {max(ratios):.1f}"
    yield (
        "p99 of a delivery in ms, bayesgate / rspamd",
        f"{runs['Deliveries'].p99_ms:.1f} / {theirs.p99_ms:.1f}",
    )
    yield "Users, and rules", f"{SIZES.count(USERS):,}"
    yield "Self-learned meanwhile; dropped from the log", f"{learned:,}; {dropped:,.0f}"


def schemes(corpus: Corpus, rounds: int) -> Cells:
    return _beside_the_default(corpus.shuffled(0), ("--stemming", "--scheme tfidf"), rounds)


def other_schemes(corpus: Corpus, rounds: int) -> Cells:
    return _beside_the_default(
        corpus.shuffled(0), ("--scheme multinomial", "--scheme bernoulli", "--jieba"), rounds
    )


def _beside_the_default(mail: list[Mail], choices: tuple[str, ...], rounds: int) -> Cells:
    loads, requests = {}, posts("/score", mail)
    with ExitStack() as stack:
        for options in ("", *choices):
            store = stack.enter_context(new_store(mail[::2], *options.split()))
            loads[options] = partial(wrk, stack.enter_context(serving(store, enforce_after=0)).port, requests)
        runs = in_turns(loads, rounds)
    for options, run in runs.items():
        yield f"`{options}`" if options else "Defaults", f"{run.rate:,.0f} ({run.times(runs['']):.0%})"


def forms(corpus: Corpus, rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    items = [{"raw_base64": base64.b64encode(raw).decode()} for raw, _ in mail]
    batches = [items[start : start + _BATCH] for start in range(0, len(items) - _BATCH + 1, _BATCH)]
    requests = {
        "Raw": posts("/score", mail),
        "JSON": [post("/score", json.dumps(item).encode(), _JSON) for item in items],
        "Batch": [post("/score/batch", json.dumps({"messages": each}).encode(), _JSON) for each in batches],
        "`explain=10`": posts("/score?explain=10", mail, f"Authorization: Bearer {TOKEN}"),
        "`explain=all`": posts("/score?explain=all", mail, f"Authorization: Bearer {TOKEN}"),
    }
    with service(trained_on=mail[::2]) as running:
        runs = in_turns({name: partial(wrk, running.port, each) for name, each in requests.items()}, rounds)
    for name, run in runs.items():
        yield name, f"{run.rate * (_BATCH if name == 'Batch' else 1):,.0f}"


def doors(corpus: Corpus, rounds: int) -> Cells:
    mail, door = corpus.shuffled(0), free_port()

    def spamd(verb: bytes) -> list[bytes]:
        return [spamd_request(verb, raw) for raw, _ in mail]

    score, check = posts("/score", mail, "Connection: close"), deliveries(mail, "Connection: close")
    with (
        new_store(mail[::2]) as store,
        serving(store, enforce_after=0, spamd_port=door) as running,
        peers.rspamd(mail[::2]) as their_rspamd,
        peers.spamd(mail[:_ENOUGH_FOR_SPAMD]) as their_spamd,
    ):
        kept_open = {
            "`/score`, kept open": partial(wrk, running.port, posts("/score", mail)),
            "`/checkv2`, kept open": partial(wrk, running.port, deliveries(mail)),
        }
        one_each = {
            "`/score`": partial(connection_each, running.port, score, b"log_odds"),
            "`/checkv2`": partial(connection_each, running.port, check, b"CONTENT_"),
            "spamd SYMBOLS": partial(connection_each, door, spamd(b"SYMBOLS"), b"CONTENT_"),
            "spamd PROCESS": partial(connection_each, door, spamd(b"PROCESS"), b"CONTENT_"),
            "Debian's rspamd": partial(connection_each, their_rspamd.scanner, check, b"score"),
            "Debian's spamd": partial(connection_each, their_spamd.port, spamd(b"SYMBOLS"), b"BAYES_ANY"),
        }
        for runs in (in_turns(kept_open, rounds), in_turns(one_each, rounds)):
            first = next(iter(runs.values()))
            for name, run in runs.items():
                yield name, f"{run.rate:,.0f} ({run.times(first):.0%})"
