"""Read a message that is reported or trained on: a wrapped or tagged copy counts as its original.

Scoring never unwraps, or a spammer would attach something harmless.
"""

import re
from collections.abc import Iterator
from typing import Final

from bayesgate import mail
from bayesgate.mail.reading import Reading
from bayesgate.mail.reported.parts import parts_of
from bayesgate.mail.reported.tags import untagged, without_tags
from bayesgate.mail.reported.wrappers import is_wrapper

__all__ = ["originals_of", "untagged", "without_tags"]


# A user may forward a filter's report.
_MAX_DEPTH: Final = 2
_FEW_HEADER_BYTES: Final = 1024
_WRAPPING_TYPE: Final = re.compile(rb"/(?i:mixed(?<=multipart/mixed)|rfc822(?<=message/rfc822))")


def _may_be_wrapper(raw: bytes, reading: Reading) -> bool:
    """The origin names the media type, which spares other mail a second look. With none, headers are few."""
    return bool(_WRAPPING_TYPE.search(reading.origin or raw[:_FEW_HEADER_BYTES].partition(b"\n\n")[0]))


def originals_of(
    raw: bytes, authserv_id: str = "", *, is_spam: bool = True, depth: int = _MAX_DEPTH
) -> Iterator[tuple[bytes, Reading]]:
    """Each message inside a wrapper, or else the message itself: its bytes, and its reading without tags."""
    reading = mail.read_message(raw, authserv_id)
    parts = parts_of(raw) if depth and _may_be_wrapper(raw, reading) else None
    if parts and is_wrapper(parts, reading, is_spam):
        for attached in parts.attached:
            yield from originals_of(attached, authserv_id, is_spam=is_spam, depth=depth - 1)
    else:
        yield raw, without_tags(reading)
