"""A small site's service, its mail, and the clients that talk to it."""

import email
import json
import re
import socket
import subprocess
import uuid
from contextlib import closing

from benchmarks.processes import free_port
from benchmarks.speed.milter_client import Delivery, MilterClient
from tests.harness import Server, ServerProcess, require_program

LIMIT = 1024 * 1024

_SPAM_WORDS = "winner claim your lottery prize now cheap pills casino bonus jackpot 代开发票 优惠"
_HAM_WORDS = "the minutes of our planning meeting are attached please review agenda 会议纪要 请查收"


def letter(sender, subject, text, *extra_headers):
    headers = [f"From: {sender}", f"Subject: {subject}", "Content-Type: text/plain; charset=utf-8"]
    return "\r\n".join([*extra_headers, *headers, "", text, ""]).encode()


def spam(text="", *extra_headers):
    return letter("offers@prizes.example", "You are a winner", f"{_SPAM_WORDS} {text}", *extra_headers)


def ham(text="", *extra_headers):
    return letter("colleague@site.example", "Planning meeting", f"{_HAM_WORDS} {text}", *extra_headers)


def novel():
    """A message that shares no word with any other, so that learning it moves no other test's score."""
    word = f"w{uuid.uuid4().hex[:8]}".translate(str.maketrans("0123456789", "ghijklmnop"))
    return f"Subject: {word}\r\n\r\n{word}\r\n".encode()


SPAM, HAM = spam(), ham()
GTUBE = ham("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
OVERSIZED = spam("filler text\r\n" * (LIMIT // 10))


def spamd_request(verb, message=b"", *fields, version="SPAMC/1.5"):
    lines = [f"{verb} {version}".encode(), *fields, b"Content-length: %d" % len(message), b"", message]
    return b"\r\n".join(lines)


def added(replies):
    """The header fields that a milter's replies add."""
    return dict(data[4:].decode().split("\0")[:2] for command, data in replies if command == b"i")


def removed(replies):
    return [(data[4:-2].decode(), int.from_bytes(data[:4])) for command, data in replies if command == b"m"]


def results_in(raw):
    """Those of a message's first Authentication-Results field."""
    return re.split(r";\s+", re.sub(r"\r?\n", "", email.message_from_bytes(raw)["Authentication-Results"]))[
        1:
    ]


def read_to_end(connection):
    with connection.makefile("rb") as reply:
        return reply.read()


class _Doors:
    """The service with its spamd and milter doors open on TCP."""

    def __init__(self, store, *arguments, **settings):
        self.spamd_port, self.milter_port = free_port(), free_port()
        ports = ("--spamd-port", self.spamd_port, "--milter-port", self.milter_port)
        # The threshold is fixed and only reports teach, so that one test's mail moves no other's score.
        super().__init__(store, *ports, *arguments, **{"threshold": 0.7, "self_learning": False} | settings)

    def teach(self):
        for number in range(8):
            for label, message in (("spam", spam(f"s{number}")), ("ham", ham(f"h{number}"))):
                self.call("POST", "/feedback", raw=message.decode(), label=label)
        return self

    def set_policy(self, **policy):
        self.call("PATCH", "/admin/policy", **policy)

    def reports_of(self, reporter):
        """The label and status of each, oldest first."""
        listed = self.call("GET", "/admin/feedback", reporter=reporter)["reports"]
        return [(report["label"], report["status"]) for report in reversed(listed)]

    def events(self, name):
        return [json.loads(line) for line in self.log.splitlines() if f'"event":"{name}"' in line]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.spamd_port), timeout=30)

    def exchange(self, request, half_close=True):
        with self.connect() as connection:
            connection.sendall(request)
            if half_close:
                connection.shutdown(socket.SHUT_WR)
            return read_to_end(connection)

    def wait_until_read(self):
        """Each answer takes the service a turn, in which it also reads from every other connection."""
        for _ in range(10):
            assert self.exchange(b"PING SPAMC/1.5\r\n")

    def spamd(self, verb, message, *fields, **options):
        return self.exchange(spamd_request(verb, message, *fields, **options))

    def check(self, message, **headers):
        reply = self.relay.post("/checkv2", content=message, headers=headers)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def milter(self, message, macros=None, **envelope):
        with closing(MilterClient(self.milter_port, macros)) as client:
            return client.send(Delivery(message, **envelope))

    def spamc(self, *options, message=b""):
        command = [require_program("spamc"), "-d", "127.0.0.1", "-p", str(self.spamd_port), *options]
        return subprocess.run(command, input=message, capture_output=True, timeout=60)

    def rspamc(self, *options, message=b""):
        command = [require_program("rspamc"), "-h", f"127.0.0.1:{self.port}", "-t", "60", *options]
        return subprocess.run(command, input=message, capture_output=True, timeout=60)


class Site(_Doors, Server):
    pass


class SiteProcess(_Doors, ServerProcess):
    pass
