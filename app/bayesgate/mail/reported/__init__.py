"""Read a message that is reported or trained on: a wrapped or tagged copy counts as its original.

Scoring never unwraps, or a spammer would attach something harmless.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from bayesgate import mail
from bayesgate.mail.reading import Reading
from bayesgate.mail.reported.parts import Part
from bayesgate.mail.reported.tags import untagged, without_tags
from bayesgate.mail.reported.wrappers import wrapped_in

__all__ = ["originals_of", "untagged", "without_tags"]

# A user may forward a filter's report.
_MAX_DEPTH: Final = 2
_FEW_HEADER_BYTES: Final = 1024
_WRAPPING_TYPE: Final = re.compile(rb"/(?i:mixed(?<=multipart/mixed)|rfc822(?<=message/rfc822))")
# Most mail with attachments has none of these, and is spared the parsing.
_SIGNS: Final = (b"/rfc822", b"/RFC822", b"message/global", b"x-spam-type", b".eml", b".EML")


def originals_of(
    raw: bytes, authserv_id: str = "", *, is_spam: bool = True, depth: int = _MAX_DEPTH
) -> Iterator[tuple[bytes, Reading]]:
    """Each message inside a wrapper, or else the message itself: its bytes, and its reading without tags."""
    reading = mail.read_message(raw, authserv_id)
    # The origin names the media type, which spares other mail a second look. With none, headers are few.
    types, attached = reading.origin or raw[:_FEW_HEADER_BYTES].partition(b"\n\n")[0], []
    if depth and _WRAPPING_TYPE.search(types) and any(map(raw.__contains__, _SIGNS)):
        with suppress(ValueError, TypeError, LookupError, RecursionError):  # headers that `email` cannot read
            attached = wrapped_in(Part(raw), reading, is_spam)
    for each in attached:
        yield from originals_of(each, authserv_id, is_spam=is_spam, depth=depth - 1)
    if not attached:
        yield raw, without_tags(reading)
