"""A service with every default on and much to look up, and the deliveries that a mail server sends it."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from typing import Final

from bayesgate.errors import UnavailableError
from bayesgate.labels import label_of
from benchmarks.corpora import Mail
from benchmarks.service import RELAY_TOKEN, Service, new_store, serving
from benchmarks.speed.load import NO_DAILY_CAPS, post
from benchmarks.speed.sizes import SIZES

USERS: Final = 10_000  # and as many rules

_RULE_LISTS: Final = 60
_REPORTING_AT_ONCE: Final = 32


def _user(number: int) -> str:
    return f"user{number % SIZES.count(USERS)}@site.example"


def deliveries(mail: list[Mail], *headers: str) -> list[bytes]:
    """Requests to /checkv2, with the envelope that a mail server gives. Every user gets mail."""
    return [
        post(
            "/checkv2",
            message.raw,
            f"Password: {RELAY_TOKEN}",
            "IP: 192.0.2.1",
            "From: <sender@sender.example>",
            f"Rcpt: <{_user(number)}>",
            f"Queue-Id: {number:010X}",
            *headers,
        )
        for number, message in enumerate(islice(cycle(mail), max(len(mail), SIZES.count(USERS))))
    ]


@contextmanager
def busy_site(learned: list[Mail]) -> Iterator[Service]:
    """Each user has reported one of the learned messages. No rule matches, so all kinds are looked up."""
    # Half of a small corpus is too little to enforce on, and only a service that enforces teaches itself.
    with new_store(learned) as store, serving(store, enforce_after=0, **NO_DAILY_CAPS) as running:
        count = SIZES.count(USERS)
        scopes = cycle(("everyone", "site.example", None))
        for number, scope in zip(range(_RULE_LISTS), scopes, strict=False):
            senders = [f"{'' if n % 2 else 'a@'}rule{n}.example" for n in range(number, count, _RULE_LISTS)]
            rules = {"effect": "allow" if number % 2 else "block", "recipient": scope or _user(number)}
            if senders:
                running.call("POST", "/admin/rules/import", text="\n".join(senders), **rules)

        def report(first: int) -> None:
            with closing(HTTPConnection("127.0.0.1", running.port)) as connection:
                for number in range(first, count, _REPORTING_AT_ONCE):
                    raw, is_spam = learned[number % len(learned)]
                    path = f"/feedback?label={label_of(is_spam)}&reporter={_user(number)}"
                    connection.request("POST", path, raw, {"Authorization": f"Bearer {RELAY_TOKEN}"})
                    if not re.search(
                        rb'"taught":"(site|reporter)"', reply := connection.getresponse().read()
                    ):
                        raise UnavailableError(f"a report taught nobody: {reply!r}")

        with ThreadPoolExecutor(_REPORTING_AT_ONCE) as threads:
            list(threads.map(report, range(_REPORTING_AT_ONCE)))
        yield running


def counted(running: Service, name: str) -> float:
    """A counter of /metrics, summed over its labels."""
    return sum(map(float, re.findall(rf"^bayesgate_{name}_total\b.* (\S+)$", running.metrics(), re.M)))


def check_all_was_scored(running: Service) -> None:
    """A gateway door answers for mail that it lets through unread, and is then quick."""
    if counted(running, "unscored"):
        raise UnavailableError("some mail was let through unscored")
    if counted(running, "tokenless_deliveries"):
        raise UnavailableError("some mail came with no token, and so was spared the personal look-ups")
