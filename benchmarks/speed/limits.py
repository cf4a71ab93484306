"""Send extreme input to a service under a cap on memory, while another caller scores ordinary mail."""

import json
import resource
import socket
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Final

import pyzstd

from benchmarks.corpora import Corpus
from benchmarks.extreme_mail import KINDS, extreme_message
from benchmarks.processes import family, free_port, megabytes, seconds_of
from benchmarks.service import TOKEN, Service, new_store, serving
from benchmarks.speed.load import post, spamd_request
from benchmarks.studies import Cells

_MEMORY_CAP: Final = 1024**3
_HEADERS: Final = ("Connection: close", f"Authorization: Bearer {TOKEN}")


def _exchange(port: int, request: bytes) -> tuple[float, str]:
    began = perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as stream:
        connection.sendall(request)
        reply = stream.read()
    outcome = "let through" if b"NOT_SCORED" in reply[:500] else reply.split(maxsplit=2)[1].decode()
    return perf_counter() - began, {"0": "200"}.get(outcome, outcome)


def _cases(http: int, spamd: int) -> Iterator[tuple[str, list[tuple[int, bytes]]]]:
    for kind in KINDS:
        raw = extreme_message(kind)
        paths = ("/score", "/checkv2", "/feedback?label=spam")
        yield (
            kind,
            [
                *((http, post(path, raw, *_HEADERS)) for path in paths),
                (spamd, spamd_request(b"PROCESS", raw)),
            ],
        )
    huge = bytes(1024**3)
    yield (
        "1 GB, compressed",
        [
            (http, post("/checkv2", pyzstd.compress(huge), "Compression: zstd", *_HEADERS)),
            (spamd, spamd_request(b"SYMBOLS", zlib.compress(huge), b"Compress: zlib\r\n")),
        ],
    )
    yield "A 60 MB message", [(http, post("/score", huge[: 60 << 20], *_HEADERS))]
    yield "A 300 MB table", [(http, post("/admin/models/import", huge[: 300 << 20], *_HEADERS))]
    for name, count, text in (
        ("a million", 10**6, "hello"),
        ("1,000 of 45 KB", 1_000, "lorem ipsum " * 3_750),
    ):
        batch = json.dumps({"messages": [{"text": text}] * count}).encode()
        yield f"A batch of {name}", [(http, post("/score/batch", batch, *_HEADERS))]


def _beside_a_caller(running: Service, corpus: Corpus, requests: list[tuple[int, bytes]]) -> str:
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(lambda: [_exchange(*request) for request in requests])
        waits = [seconds_of(running.verdict, corpus.mail[0])]
        while not sending.done():
            waits.append(seconds_of(running.verdict, corpus.mail[0]))
    seconds, outcomes = zip(*sending.result(), strict=True)
    return (
        f"{', '.join(sorted(set(outcomes)))} in {1e3 * max(seconds):.0f} ms; others {1e3 * max(waits):.0f} ms"
    )


def extremes(corpus: Corpus, _rounds: int) -> Cells:
    door = free_port()
    with new_store(corpus.mail) as store, serving(store, spamd_port=door) as running:
        pids = family(running.pid)
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
        for name, requests in _cases(running.port, door):
            yield name, _beside_a_caller(running, corpus, requests)
        large = post("/score", extreme_message(KINDS[0]), *_HEADERS)
        with ThreadPoolExecutor(100) as pool:
            outcomes = [outcome for _, outcome in pool.map(_exchange, [running.port] * 100, [large] * 100)]
        yield "100 of 25 MB at once", ", ".join(f"{outcomes.count(o)} x {o}" for o in sorted(set(outcomes)))
        yield "The worker's peak memory", f"{megabytes(pids[1], 'VmHWM')} MB"
