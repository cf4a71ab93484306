"""Tell quickly whether a message's headers may hold a filter's verdict. Most hold none."""

from typing import Final

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, key
from bayesgate.mail.primitives.span import span_of

_SPAM, _OWN = b"x-spam", b"x-bayesgate"
_SPAM_KEY, _OWN_KEY = key(_SPAM), key(_OWN)
_SPAM_SIZE: Final = len(_SPAM)
_OWN_SIZE: Final = len(_OWN)


@compiled
def may_hold_verdict(raw: bytes, limit: int) -> bool:
    """Whether a line above the first blank one, and within `limit` bytes, starts like such a field."""
    data, at = span_of(raw)[:limit], 0
    while at < len(data) and data[at + (data[at] == chars.CR)] != chars.LF:
        if data[at + 1] == chars.DASH and (
            key(data[at : at + _SPAM_SIZE]) == _SPAM_KEY or key(data[at : at + _OWN_SIZE]) == _OWN_KEY
        ):
            return True
        at = find(data, at, chars.LF) + 1
    return False
