"""Take from an iCalendar part the text that a mail client shows of an invitation."""

import re
from contextlib import suppress
from itertools import islice
from typing import Final

FOLD: Final = re.compile(rb"\r?\n[ \t]")
# The lines that are shown, and those that enclose a reminder, whose own text is not.
WANTED: Final = re.compile(
    r"^(?:(?:SUMMARY|DESCRIPTION|LOCATION|URL)[;:][^\r\n]*|(?:BEGIN|END):VALARM)",
    re.IGNORECASE | re.MULTILINE,
)
MAX_LINES: Final = 64


def unfold(calendar: bytes) -> bytes:
    """This comes before decoding, since lines are often folded in the middle of a character."""
    return FOLD.sub(b"", calendar)


def invitation_text(calendar: str) -> str:
    """A line that cannot be parsed is left out, and spoils no other."""
    from icalendar.parser import Contentline  # slow to import, and few messages need it

    shown = []
    in_alarm = False
    for line in islice(WANTED.finditer(calendar), MAX_LINES):
        with suppress(ValueError):
            name, _, value = Contentline(line[0]).parts()  # type: ignore[no-untyped-call]
            if name.upper() in ("BEGIN", "END"):
                in_alarm = name.upper() == "BEGIN"
            elif not in_alarm:
                shown.append(value)
    return "\n\n".join(shown)
