"""Walk the MIME tree in one pass, without recursion, and pick the parts that a mail client would show."""

from typing import Final

from bayesgate.mail.mime.attachments import add_attachment
from bayesgate.mail.mime.header_block import (
    DISPOSITION,
    ENCODING,
    SUBJECT,
    TYPE,
    header,
    scan_headers,
    scan_message_headers,
)
from bayesgate.mail.mime.pieces import add_piece, free_pool, text_start
from bayesgate.mail.mime.transfer import BASE64, QUOTED_PRINTABLE, VERBATIM, decode_body
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import (
    MISSING,
    exact_key,
    find_pair,
    find_parameter,
    key,
    line_end,
    look_up,
    mix,
    read_name,
    skip_line_end,
    skip_space,
    table_of,
)
from bayesgate.mail.primitives.span import BLOCK, Span, span_of
from bayesgate.mail.workspace import (
    CALENDAR,
    FLOWED,
    FORWARDED_SUBJECT,
    HTML,
    LINE_EFFORT,
    MAX_ATTACHMENTS,
    MAX_CALENDAR,
    MAX_MIME_DEPTH,
    MAX_TEXT_PARTS,
    PLAIN_OR_HTML,
    TEXT,
    Part,
    Workspace,
)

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


# Kinds of content, beside TEXT, HTML and PLAIN_OR_HTML. The last three are multiparts.
FILE, OTHER_TEXT, INVITATION, MESSAGE, MIXED, ALTERNATIVE, DIGEST = range(100, 107)
KINDS: Final = table_of(
    {
        "text": OTHER_TEXT,
        "text/plain": TEXT,
        "text/html": HTML,
        "text/calendar": INVITATION,
        "application/ics": INVITATION,
        "message/rfc822": MESSAGE,
        "message/global": MESSAGE,
        "multipart": MIXED,
        "multipart/alternative": ALTERNATIVE,
        "multipart/digest": DIGEST,
    }
)
ENCODINGS: Final = table_of({"base64": BASE64, "quoted-printable": QUOTED_PRINTABLE})
ATTACHMENT: Final = key(b"attachment")
BOUNDARY: Final = key(b"boundary")
CHARSET: Final = key(b"charset")
DELSP, YES = key(b"delsp"), key(b"yes")
MAX_CONTENT_HEADER: Final = 4096


@step
def _content_header(space: Workspace, data: Span, which: int) -> tuple[Span, int]:
    """The value of a Content- header from its first word on, and where in the data that is."""
    value = header(space, data, which)
    start = skip_space(value, 0)
    start += value[start] == chars.QUOTE
    value = value[start : start + MAX_CONTENT_HEADER]
    space.effort -= 8 * len(value)
    return value, space.headers[which].start + start


@step
def _media_type(content_type: Span) -> tuple[Span, int]:
    """`type/subtype`, and its kind."""
    major, end = read_name(content_type, 0)
    if content_type[end] != chars.SLASH:
        return content_type[:0], PLAIN_OR_HTML
    while (
        (content_type[end] > chars.QUOTE)
        & (content_type[end] != chars.SEMICOLON)
        & (content_type[end] != chars.COMMA)
    ):
        end += 1
    kind = look_up(KINDS, key(content_type[:end]))
    if kind == MISSING:
        kind = look_up(KINDS, major)
    return content_type[:end], FILE if kind == MISSING else kind


@step
def _deletes_spaces(content_type: Span) -> bool:
    start, end = find_parameter(content_type, DELSP)
    return key(content_type[start:end]) == YES


@step
def _set_part(part: Part, start: int, end: int, field: int, encoding: int, label: tuple[int, int]) -> None:
    part.start, part.end, part.field, part.encoding = start, end, field, encoding
    part.label_start, part.label_end = label


@step
def _add_part(
    space: Workspace, start: int, end: int, field: int, encoding: int, label: tuple[int, int]
) -> None:
    if space.part_count < MAX_TEXT_PARTS:
        _set_part(space.parts[space.part_count], start, end, field, encoding, label)
        space.part_count += 1


@step
def _end_child(space: Workspace, depth: int) -> None:
    """Of alternatives, keep the last one with HTML, or else the last one with text."""
    level = space.levels[depth]
    if level.kind == ALTERNATIVE and level.first_part < level.child_part < space.part_count:
        had_html = has_html = False
        for index in range(level.first_part, space.part_count):
            had_html |= (space.parts[index].field == HTML) & (index < level.child_part)
            has_html |= (space.parts[index].field == HTML) & (index >= level.child_part)
        end, space.part_count = space.part_count, level.child_part
        if has_html or not had_html:
            space.part_count = level.first_part
            for index in range(level.child_part, end):
                part = space.parts[index]
                _add_part(
                    space, part.start, part.end, part.field, part.encoding, (part.label_start, part.label_end)
                )
        space.effort -= 4 * MAX_TEXT_PARTS
    level.child_part = space.part_count


@step
def _enter_multipart(space: Workspace, data: Span, body: int, content_type: Span, kind: int) -> bool:
    """Open a multipart, unless it has no parts."""
    start, end = find_parameter(content_type, BOUNDARY)
    open_multipart(space, exact_key(content_type[start:end]), kind)
    end, _, level, closes = next_delimiter(space, data, body)
    if level == space.depth - 1 and not closes:
        return True
    boundary = boundary_in_use(space, data[:end], body)
    if boundary != MISSING:
        space.levels[space.depth - 1].boundary = boundary
    return boundary != MISSING


@merged_step
def _read_entity(space: Workspace, data: Span, body: int, in_digest: bool) -> tuple[int, int, bool]:
    """Take in the entity whose headers were just scanned, and give what `next_delimiter` says follows it."""
    while True:
        content_type, type_start = _content_header(space, data, TYPE)
        media, kind = _media_type(content_type)
        encoding = max(
            look_up(ENCODINGS, read_name(_content_header(space, data, ENCODING)[0], 0)[0]), VERBATIM
        )
        is_message = kind == MESSAGE or (in_digest and kind == PLAIN_OR_HTML)
        if not is_message or encoding != VERBATIM:
            break
        body = scan_message_headers(space, data, body)
        subject = space.headers[SUBJECT]
        _add_part(space, subject.start, subject.end, FORWARDED_SUBJECT, VERBATIM, (0, 0))
        in_digest = False
    disposition = _content_header(space, data, DISPOSITION)[0]
    is_attached = space.depth > 0 and (kind == OTHER_TEXT or read_name(disposition, 0)[0] == ATTACHMENT)
    has_parts = kind >= MIXED and _enter_multipart(space, data, body, content_type, kind)
    end, after, level, closes = next_delimiter(space, data, body)
    content = data[body:end]
    if has_parts:
        return after, level, closes
    start, stop = find_parameter(content_type, CHARSET)
    label = type_start + start, type_start + stop
    if kind == INVITATION and not space.has_calendar:  # a second one is a copy of the first
        space.has_calendar = True
        size = decode_body(content, free_pool(space)[:MAX_CALENDAR], encoding)
        add_piece(space, size, CALENDAR, chars.LF, content_type[start:stop])
    if is_message and space.forwarded_size == 0:
        space.forwarded_size = decode_body(content, span_of(space.forwarded), encoding)
    elif is_message | (kind == FILE) | (kind == INVITATION) or (is_attached and kind < MIXED):
        if space.attachment_count < MAX_ATTACHMENTS:
            _set_part(space.files[space.attachment_count], body, end, FILE, encoding, label)
            space.attachment_count += 1
            add_attachment(space, media, content_type, disposition, content)
    elif skip_space(content, 0) < len(content):
        field = FLOWED if kind == TEXT and _deletes_spaces(content_type) else kind
        field = PLAIN_OR_HTML if kind >= FILE else field
        _add_part(space, text_start(data, body), end, field, encoding, label)
    return after, level, closes


@step
def find_parts(space: Workspace, data: Span, body: int) -> None:
    """List the text parts, and add the attachments, of a message whose headers were just scanned."""
    space.part_count = space.depth = 0
    in_digest = closes = False
    at = body
    while True:
        if closes:
            _, at, level, closes = next_delimiter(space, data, at)
        else:
            at, level, closes = _read_entity(space, data, at, in_digest)
        for depth in range(space.depth - 1, max(level, 0) - 1, -1):
            _end_child(space, depth)
        if level == MISSING:
            return
        space.depth = level + 1 - closes
        if not closes:
            in_digest = space.levels[level].kind == DIGEST
            at = scan_headers(space, data, at, True)
