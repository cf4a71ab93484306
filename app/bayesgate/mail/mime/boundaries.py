"""Keep the stack of open multiparts, and find the lines that divide them."""

from typing import Final

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, exact_key, find_pair, key, line_end, mix, skip_line_end
from bayesgate.mail.primitives.span import BLOCK, Span
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.workspace import LINE_EFFORT, MAX_MIME_DEPTH, Workspace

# RFC 2046 allows 70 characters; senders go further.
MAX_BOUNDARY: Final = 256
MAX_INDENT: Final = 8
CONTENT_PREFIX: Final = key(b"content-")


@step
def open_multipart(space: Workspace, boundary: int, kind: int) -> None:
    """Past the greatest depth the new multipart takes its parent's place, so the innermost text is found."""
    space.depth = min(space.depth + 1, MAX_MIME_DEPTH)
    level = space.levels[space.depth - 1]
    level.boundary = boundary
    level.kind = kind
    level.first_part = level.child_part = space.part_count


@step
def _next_dashed_line(space: Workspace, data: Span, at: int) -> tuple[int, Span, int]:
    """The next line that starts with two dashes: its start, what follows the dashes, and the next line."""
    while at < len(data) and space.effort > 0:
        dashes = start = find_pair(data, at, chars.DASH, chars.DASH)
        end = line_end(data, dashes)
        space.effort -= LINE_EFFORT + (end - at) // BLOCK
        while dashes - start < MAX_INDENT and (data[start - 1] == chars.SPACE) | (
            data[start - 1] == chars.TAB
        ):
            start -= 1
        at = skip_line_end(data, end)
        if (data[start - 1] == chars.LF) | (data[start - 1] == chars.CR) and 2 < end - dashes <= MAX_BOUNDARY:
            space.effort -= 2 * (end - dashes) + space.depth
            while data[end - 1] <= chars.SPACE:
                end -= 1
            return start, data[dashes + 2 : end], at
    return len(data), data[:0], len(data)


@step
def next_delimiter(space: Workspace, data: Span, at: int) -> tuple[int, int, int, bool]:
    """The next delimiter of any open multipart: its start, the next line, its level, and whether it closes.

    With none, the level is MISSING and both positions are the end of the data.
    """
    while at < len(data) and space.depth:
        start, rest, at = _next_dashed_line(space, data, at)
        stem = exact_key(rest[: len(rest) - 2])
        whole = exact_key(rest) if len(rest) < 2 else mix(mix(stem, rest[len(rest) - 2]), rest[len(rest) - 1])
        may_close = (rest[len(rest) - 2] == chars.DASH) & (rest[len(rest) - 1] == chars.DASH)
        level = space.depth - 1
        while level >= 0 and len(rest):
            boundary = space.levels[level].boundary
            if (boundary == whole) | (may_close & (boundary == stem)):
                return start, at, level, boundary != whole
            level -= 1
    return len(data), len(data), MISSING, False


@step
def boundary_in_use(space: Workspace, data: Span, at: int) -> int:
    """The key of the first dashed line with part headers under it, for a multipart that misnames its own."""
    while at < len(data):
        _, rest, at = _next_dashed_line(space, data, at)
        if key(data[at : at + 8]) == CONTENT_PREFIX:
            return exact_key(rest)
    return MISSING
