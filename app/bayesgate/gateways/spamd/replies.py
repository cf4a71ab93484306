"""Word the replies of the spamd protocol. Its clients match them letter for letter."""

from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.gateways import headers
from bayesgate.gateways.points import BLOCK_POINTS, RSPAMD_ACTIONS, SYMBOLS, Rating
from bayesgate.gateways.spamd.request import SpamdRequest

PONG: Final = b"SPAMD/1.5 0 PONG\r\n"
_OK: Final = "SPAMD/1.1 0 EX_OK\r\n"
LEARNED: Final = f"{_OK}DidSet: local\r\n\r\n".encode()
FORGOTTEN: Final = f"{_OK}DidRemove: local\r\n\r\n".encode()
NOTHING_TO_DO: Final = f"{_OK}\r\n".encode()

# The verbs whose reply takes the place of the client's own copy.
RETURNING_THE_MESSAGE: Final = (b"PROCESS", b"HEADERS")

_EXITS: Final = {401: "77 EX_NOPERM", 403: "77 EX_NOPERM", 422: "76 EX_PROTOCOL"}
_TRY_AGAIN: Final = "75 EX_TEMPFAIL"
# `spamc -x` ignores the code of an error, and exits with one that bounces the mail. But it takes a
# line longer than its buffer for "too big to scan", and then passes its own copy on.
_PASS_IT_ON: Final = b"Padding: %s\r\n\r\n" % (b"." * 8192)


def verdict(request: SpamdRequest, rating: Rating, raw: bytes) -> bytes:
    if request.protocol == b"RSPAMC":
        return _legacy_rspamd_verdict(rating)
    line = f"Spam: {rating.is_spam} ; {rating.points} / {rating.required}\r\n\r\n"
    if request.verb == b"CHECK":
        return (_OK + line).encode()
    body = _body(request.verb, rating, raw)
    # Exim speaks 1.2, and cannot parse a report that has a length; spamc fails without one.
    if request.version < 1.3 and request.verb not in RETURNING_THE_MESSAGE:
        return (_OK + line).encode() + body
    return with_body(body, line)


def with_body(body: bytes, line: str = "Spam: False ; 0.0 / 0.0\r\n\r\n") -> bytes:
    return f"{_OK}Content-length: {len(body)}\r\n{line}".encode() + body


def refusal(error: BayesgateError) -> bytes:
    """One line and no more: after an empty one, spamc would report a refused TELL as a success."""
    return _error_line(_EXITS.get(error.status, _TRY_AGAIN), error)


def keep_your_copy(error: BayesgateError) -> bytes:
    """An error after which the client delivers the mail as it is."""
    return _error_line(_TRY_AGAIN, error) + _PASS_IT_ON


def _error_line(exit_status: str, error: BayesgateError) -> bytes:
    return f"SPAMD/1.1 {exit_status} {' '.join(str(error).split())}\r\n".encode("ascii", "replace")


def _body(verb: bytes, rating: Rating, raw: bytes) -> bytes:
    if verb == b"PROCESS":
        return headers.mark(raw, rating)
    if verb == b"HEADERS":
        return headers.mark(headers.without_body(raw), rating)
    if verb == b"SYMBOLS":
        return rating.symbol.encode()
    if verb == b"REPORT_IFSPAM" and not rating.is_spam:
        return b""
    # Postal adds up the rows below the dashes, and reads nothing else.
    return (
        f"bayesgate {_headers_note(rating)} {rating.details}".rstrip() + "\n"
        " pts rule name     description\n"
        "---- ------------- -----------\n"
        f"{rating.points:4} {rating.symbol:13} {SYMBOLS[rating.symbol]}\n"
    ).encode()


def _legacy_rspamd_verdict(rating: Rating) -> bytes:
    return (
        "RSPAMD/1.3 0 EX_OK\r\n"
        f"Metric: default; {rating.is_spam}; {rating.points:.2f} / {rating.required:.2f} / {BLOCK_POINTS}\r\n"
        f"Action: {RSPAMD_ACTIONS[rating.action]}\r\n"
        f"Symbol: {rating.symbol}({rating.points:.2f})\r\n"
        f"Message: {_headers_note(rating)}\r\n"
    ).encode()


def _headers_note(rating: Rating) -> str:
    """Exim changes the headers itself, so its ACL has to be told whether X-Spam fields are forged."""
    return "headers=replaced" if rating.owns_headers else "headers=kept"
