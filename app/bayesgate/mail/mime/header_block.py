"""Find the headers of a message or a part, and where its body starts.

Text that only looks like a header, such as a first line "Note: lunch", is left to the body.
"""

from typing import Final

from bayesgate.mail.origin.headers import forget_headers, note_header
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import (
    MISSING,
    find,
    find_between,
    key,
    line_end,
    look_up,
    read_name,
    skip_line_end,
    skip_space,
    table_of,
)
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.workspace import LINE_EFFORT, MAX_KEPT_HEADERS, NAMED_HEADERS, Workspace

FROM, SUBJECT, MESSAGE_ID, TYPE, ENCODING, DISPOSITION, RECEIVED, TRANSPORT, DATE, TO, CC = range(11)
# People also write these in notes, so one of them alone does not make a message.
FIRST_EVERYDAY: Final = DATE
NAMES: Final = table_of(
    {
        "from": FROM,
        "subject": SUBJECT,
        "message-id": MESSAGE_ID,
        "content-type": TYPE,
        "content-transfer-encoding": ENCODING,
        "content-disposition": DISPOSITION,
        "received": RECEIVED,
        "date": DATE,
        "to": TO,
        "cc": CC,
    }
    | dict.fromkeys(
        [
            *("mime-version", "return-path", "delivered-to", "reply-to", "in-reply-to", "dkim-signature"),
            *("content-id", "content-description", "content-language", "list-id", "list-unsubscribe"),
            *("x-spam-status", "x-spam-flag", "x-mailer"),
        ],
        TRANSPORT,
    )
)
MBOX_LINE: Final = key(b"from")
BYTE_ORDER_MARK: Final = key(b"\xef\xbb\xbf")
# A header that a careless sender wrapped without indenting leaves this many stray lines at most.
MAX_STRAY_LINES: Final = 8
MAX_NAME: Final = 128


@step
def header(space: Workspace, data: Span, which: int) -> Span:
    """The value of the first such header in the block last scanned; empty if there is none."""
    found = space.headers[which]
    return data[found.start : found.end]


@step
def _name_and_value(line: Span) -> tuple[int, int]:
    """The key of a header's name and the start of its value; the start is 0 if the line is no header."""
    name, end = read_name(line, 0)
    if line[end] != chars.COLON:
        end = min(find(line, end, chars.COLON), find_between(line, end, 0, chars.SPACE))
        # Only a known name may have spaces before its colon: "dear friend : hello" is text.
        name = key(line[:end])
        if look_up(NAMES, name) != MISSING:
            end = skip_space(line, end)
    return name, (end + 1 if (end > 0) & (line[end] == chars.COLON) else 0)


@step
def _note(space: Workspace, slot: int, line: int, start: int, end: int) -> None:
    found = space.headers[slot]
    found.line = line
    found.start = start
    found.end = end


@step
def _is_kept(space: Workspace, name: int) -> bool:
    at = 0
    while space.kept_keys[at] != 0 and space.kept_keys[at] != name:
        at += 1
    return bool(space.kept_keys[at] != 0) and space.kept_count < MAX_KEPT_HEADERS


@step
def _forget(space: Workspace) -> None:
    space.kept_count = 0
    if space.is_outermost:
        forget_headers(space.origin[0])
    for slot in range(NAMED_HEADERS):
        _note(space, slot, 0, 0, 0)


@step
def _folded_end(space: Workspace, data: Span, end: int) -> int:
    """The end of a header whose first line ends at `end`."""
    after = skip_line_end(data, end)
    while ((data[after] == chars.SPACE) | (data[after] == chars.TAB)) and space.effort > 0:
        space.effort -= LINE_EFFORT
        following_end = line_end(data, after)
        if skip_space(data[:following_end], after) == following_end:
            break
        end = following_end
        after = skip_line_end(data, end)
    return end


@step
def scan_headers(space: Workspace, data: Span, start: int, is_part: bool) -> int:
    """Note the headers from `start` on, and give the start of the body."""
    _forget(space)
    at = body = start
    strays = evidence = 0
    while at < len(data) and strays <= MAX_STRAY_LINES and space.effort > 0:
        end = line_end(data, at)
        if end == at or (is_part and (data[at] == chars.DASH) & (data[at + 1] == chars.DASH)):
            break
        name, value = _name_and_value(data[at : min(end, at + MAX_NAME)])
        space.effort -= LINE_EFFORT + (value or min(end - at, MAX_NAME))
        which = look_up(NAMES, name)
        is_new = which != MISSING and space.headers[which].end == 0
        # After a stray line, only what is unmistakably a header shows that the body has not begun.
        is_technical = (which == RECEIVED) | (which == TRANSPORT)
        is_technical |= (data[at] | chars.LOWER == chars.X) & (data[at + 1] == chars.DASH)
        if value and (strays == 0 or is_technical or (is_new and (which < FIRST_EVERYDAY or evidence > 2))):
            end = _folded_end(space, data, end)
            if is_new:
                _note(space, which, at, at + value, end)
                evidence += 2 if which < FIRST_EVERYDAY else 1
            if space.is_outermost:
                note_header(space.origin[0], name, at, at + value - 1, end)
            if not is_part and _is_kept(space, name):
                _note(space, NAMED_HEADERS + space.kept_count, at, at + value, end)
                space.kept_count += 1
            evidence += 2 * (is_part & is_technical)
            strays = 0
            body = skip_line_end(data, end)
        elif at == start:
            break
        else:
            strays += 1
        at = skip_line_end(data, end)
    if evidence < 2:
        _forget(space)
        return start
    return body


@step
def scan_message_headers(space: Workspace, data: Span, start: int) -> int:
    """Like `scan_headers`, past a byte order mark, blank lines and an mbox From line."""
    at = skip_space(data, start + 3 if key(data[start : start + 3]) == BYTE_ORDER_MARK else start)
    name, end = read_name(data[: at + MAX_NAME], at + (data[at] == chars.GREATER))
    if name == MBOX_LINE and data[end] == chars.SPACE and data[skip_space(data, end)] != chars.COLON:
        at = skip_line_end(data, line_end(data, end))
    body = scan_headers(space, data, at, False)
    return start if body == at else body
