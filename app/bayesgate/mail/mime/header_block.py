"""Find the headers of a message or a part, and where its body starts.

Text that only looks like a header, such as a first line "Note: lunch", is left to the body.
"""

from typing import Final, TypeVar

from bayesgate.mail.mime import header_names as names
from bayesgate.mail.primitives import inlined_step, step
from bayesgate.mail.primitives.scan import look_up, read_name, skip_line_end
from bayesgate.mail.primitives.span import BLANK, NOT_BLANK, Span, find, has, skip
from bayesgate.mail.workspace import HEADER_KINDS, LINE_EFFORT, MAX_REPEATS, Block, Workspace

Data = TypeVar("Data", Span, bytes)

# A header that a careless sender wrapped without indenting leaves this many stray lines at most.
MAX_STRAY_LINES: Final = 8
MAX_NAME: Final = 128
# Text starts after white space, or at the escape with which ISO-2022 begins.
TEXT_START: Final = "[\x1b!-\xff]"


@step
def header(block: Block, data: Data, kind: int) -> Data:
    """The value of the first such header; empty if there is none."""
    found = block.headers[block.firsts[kind]]
    return data[found.start : found.end * (block.counts[kind] > 0)]


@step
def _forget(block: Block) -> None:
    block.count = 0
    for kind in range(HEADER_KINDS):
        block.counts[kind] = 0


@inlined_step
def _first_line(data: Span, at: int) -> int:
    """Past a byte order mark, blank lines and an mbox From line."""
    at = find(data, at + 3 * has(data, at, "\xef\xbb\xbf"), NOT_BLANK)
    word = at + has(data, at, ">")
    if has(data, word, "from ") and not has(data, skip(data, word + 4, BLANK), ":"):
        return skip_line_end(data, find(data, word, "[\r\n]"))
    return at


@inlined_step
def _read_entry(line: Span) -> tuple[int, int]:
    """The entry for a header's name, and where its colon is; that is 0 if the line is no header."""
    name, end = read_name(line, 0)
    if has(line, end, "[^\0- :]"):  # no known name has such a character
        name, end = 0, skip(line, end, "[^\0- :]")
    entry = max(look_up(names.ENTRIES, name), names.OTHER)
    # Only a common name may have spaces before its colon: "dear friend : hello" is text.
    if entry >= names.EVERYDAY:
        end = skip(line, end, BLANK)
    return entry, end * has(line, end, ":")


@inlined_step
def _folded_end(space: Workspace, data: Span, end: int) -> int:
    """The end of a header whose first line ends at `end`."""
    while space.effort > 0:
        after = skip_line_end(data, end)
        if not has(data, after, "[ \t]"):
            break
        space.effort -= LINE_EFFORT
        following_end = find(data, after, "[\r\n]")
        if find(data[:following_end], after, NOT_BLANK) == following_end:
            break
        end = following_end
    return end


@step
def scan_headers(space: Workspace, block: Block, data: Span, start: int, is_part: bool) -> int:
    """Note the headers from `start` on, and give the start of the body."""
    _forget(block)
    at = top = body = start if is_part else _first_line(data, start)
    strays = evidence = 0
    is_senders = False
    while at < len(data) and strays <= MAX_STRAY_LINES and space.effort > 0:
        end = find(data, at, "[\r\n]")
        if end == at or is_part & has(data, at, "--"):
            break
        entry, colon = _read_entry(data[at:end][:MAX_NAME])
        space.effort -= LINE_EFFORT + (colon or min(end - at, MAX_NAME))
        kind = entry & names.KIND
        weight = (block.counts[kind] == 0) * (2 if entry & names.TELLING else entry & names.EVERYDAY != 0)
        # After a stray line, only what is unmistakably a header shows that the body has not begun.
        is_technical = (entry & names.TECHNICAL != 0) | has(data, at, "x-")
        if colon and (strays == 0) | is_technical | (weight + (evidence > 2) > 1):
            end = _folded_end(space, data, end)
            # A server writes its Received line at the very top. So one below a header of the sender's was
            # there before the message reached the site. Of a line higher up, one copy cannot tell.
            is_senders |= kind >= names.FROM
            kind = names.ARRIVAL if kind == names.RECEIVED and not is_senders else kind
            if kind != names.OTHER and block.counts[kind] < MAX_REPEATS:
                if block.counts[kind] == 0:
                    block.firsts[kind] = block.count
                found = block.headers[block.count]
                found.kind, found.is_kept, found.line, found.colon = kind, entry & names.KEPT, at, at + colon
                found.start, found.end = find(data[:end], at + colon + 1, TEXT_START), end
                block.counts[kind] += 1
                block.count += 1
            evidence += weight + 2 * (is_part & is_technical)
            strays = 0
            body = skip_line_end(data, end)
        elif at == top:
            break
        else:
            strays += 1
        at = skip_line_end(data, end)
    if evidence < 2:
        _forget(block)
        return start
    return body
