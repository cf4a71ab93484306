"""Walk the MIME tree in one pass, without recursion, and pick the parts that a mail client would show."""

from typing import Final

from bayesgate.mail import workspace as ws
from bayesgate.mail.common_charsets import UTF16_LABELS
from bayesgate.mail.mime import header_names as names
from bayesgate.mail.mime.attachments import add_attachment
from bayesgate.mail.mime.header_block import TEXT_START, header, scan_headers
from bayesgate.mail.mime.transfer import ENCODING_NAMES, VERBATIM, decode_body
from bayesgate.mail.primitives import merged_step, scan, step
from bayesgate.mail.primitives.scan import MISSING, exact_key, find_parameter, key, look_up, read_name
from bayesgate.mail.primitives.span import BLANK, BLOCK, Span, copy, find, has, skip, skip_back, span_of
from bayesgate.mail.workspace import HTML, MAX_TEXT_PARTS, PLAIN_OR_HTML, TEXT, Block, Piece, Workspace

# Kinds of content, beside TEXT, HTML and PLAIN_OR_HTML. The last three are multiparts.
FILE, INVITATION, MESSAGE, OTHER_TEXT, MIXED, ALTERNATIVE, DIGEST = range(100, 107)
KINDS: Final = scan.table_of(
    {"text": OTHER_TEXT, "text/plain": TEXT, "text/html": HTML}
    | {"text/calendar application/ics": INVITATION, "message/rfc822 message/global": MESSAGE}
    | {"multipart": MIXED, "multipart/alternative": ALTERNATIVE, "multipart/digest": DIGEST}
)
ENCODINGS: Final = scan.table_of({name: number for number, name in enumerate(ENCODING_NAMES)})
ATTACHMENT, BOUNDARY, CHARSET, DELSP, YES = map(key, b"attachment boundary charset delsp yes".split())
MAX_CONTENT_HEADER: Final = 4096
# RFC 2046 allows 70 characters; senders go further.
MAX_BOUNDARY: Final = 256
MAX_INDENT: Final = 8


@step
def _next_dashed_line(space: Workspace, data: Span, at: int) -> tuple[int, Span, int]:
    """The next line that starts with two dashes: its start, what follows the dashes, and the next line."""
    while at < len(data) and space.effort > 0:
        dashes = find(data, at, "--")
        start, end = skip_back(data, dashes, "[ \t]"), find(data, dashes, "[\r\n]")
        space.effort -= ws.LINE_EFFORT + (end - at) // BLOCK + dashes - start
        at = scan.skip_line_end(data, end)
        starts_line = has(data, start - 1, "[\r\n]") & (dashes - start <= MAX_INDENT)
        if starts_line and 2 < end - dashes <= MAX_BOUNDARY:
            space.effort -= 2 * (end - dashes) + space.depth
            return start, data[dashes + 2 : skip_back(data, end, BLANK)], at
    return len(data), data[:0], len(data)


@step
def _next_delimiter(space: Workspace, data: Span, at: int) -> tuple[int, int, int, bool]:
    """The next delimiter of any open multipart: its start, the next line, its level, and whether it closes.

    With none, the level is MISSING and both positions are the end of the data.
    """
    while at < len(data) and space.depth:
        start, rest, at = _next_dashed_line(space, data, at)
        whole = exact_key(rest)
        stem = exact_key(rest[: len(rest) - 2]) if has(rest, len(rest) - 2, "--") else whole
        level = space.depth - 1
        while level >= 0 and len(rest):
            boundary = space.levels[level].boundary
            if (boundary == whole) | (boundary == stem):
                return start, at, level, boundary != whole
            level -= 1
    return len(data), len(data), MISSING, False


@step
def _open_multipart(space: Workspace, data: Span, at: int, content_type: Span, kind: int) -> bool:
    """Gives whether it has parts. Past the greatest depth it takes its parent's place, so no text is lost."""
    space.depth = min(space.depth + 1, ws.MAX_MIME_DEPTH)
    level = space.levels[space.depth - 1]
    level.boundary, level.kind = exact_key(find_parameter(content_type, BOUNDARY)), kind
    level.first_part = level.child_part = space.part_count
    end, _, depth, closes = _next_delimiter(space, data, at)
    if depth == space.depth - 1 and not closes:
        return True
    # If it misnames its boundary, the first dashed line with part headers under it is taken for that.
    while at < end:
        _, rest, at = _next_dashed_line(space, data[:end], at)
        if has(data[:end], at, "content-"):
            level.boundary = exact_key(rest)
            return True
    return False


@step
def _content_header(space: Workspace, block: Block, data: Span, kind: int) -> Span:
    value = header(block, data, kind)
    value = value[int(has(value, 0, '"')) :][:MAX_CONTENT_HEADER]
    space.effort -= 8 * len(value)
    return value


@step
def _media_type(content_type: Span) -> tuple[Span, int]:
    """`type/subtype`, and its kind."""
    major, end = read_name(content_type, 0)
    if not has(content_type, end, "/"):
        return content_type[:0], PLAIN_OR_HTML
    media = content_type[: skip(content_type, end, '[^\0-";,]')]
    kind = look_up(KINDS, key(media))
    return media, max(look_up(KINDS, major), FILE) if kind == MISSING else kind


@step
def _keep(space: Workspace, part: Piece, field: int) -> None:
    """Keep the part that was drafted at the end of the list, if there is room."""
    part.field = field
    space.part_count = min(space.part_count + 1, MAX_TEXT_PARTS)


@step
def _end_child(space: Workspace, depth: int) -> None:
    """Of alternatives, keep the last one with HTML, or else the last one with text."""
    level, end = space.levels[depth], space.part_count
    if level.kind == ALTERNATIVE and level.first_part < level.child_part < end:
        last_html = end - 1
        while last_html >= level.first_part and space.parts[last_html].field != HTML:
            last_html -= 1
        if level.first_part <= last_html < level.child_part:
            space.part_count = level.child_part
        else:
            space.part_count -= level.child_part - level.first_part
            for index in range(level.first_part, space.part_count):
                space.parts[index] = space.parts[index + end - space.part_count]
        space.effort -= 4 * MAX_TEXT_PARTS
    level.child_part = space.part_count


@merged_step
def _take_content(
    space: Workspace, data: Span, part: Piece, media: Span, content_type: Span, disposition: Span
) -> None:
    """`part` has the kind of content in place of its field."""
    kind, content = part.field, data[part.start : part.end]
    label = find_parameter(content_type, CHARSET)
    part.label_size = copy(span_of(part.label), label)
    is_attached = space.depth > 0 and (kind == OTHER_TEXT) | (read_name(disposition, 0)[0] == ATTACHMENT)
    if kind == INVITATION and space.parts[ws.INVITATION_PART].end == 0:  # a second one is a copy of the first
        space.parts[ws.INVITATION_PART] = part
    if kind == MESSAGE and space.forwarded_size == 0:
        space.forwarded_size = decode_body(content, span_of(space.forwarded), part.encoding)
    elif (FILE <= kind <= MESSAGE) | (is_attached & (kind < MIXED)):
        if space.attachment_count < ws.MAX_ATTACHMENTS:
            space.parts[ws.FIRST_FILE + space.attachment_count] = part
            space.attachment_count += 1
            add_attachment(space, media, content_type, disposition, content)
    else:
        # In UTF-16 a blank byte may be half of a character, so only the line that ends the headers goes.
        is_wide = look_up(UTF16_LABELS, key(label)) != MISSING
        part.start += scan.skip_line_end(content, 0) if is_wide else find(content, 0, TEXT_START)
        if part.start < part.end:
            is_flowed = kind == TEXT and key(find_parameter(content_type, DELSP)) == YES
            _keep(space, part, ws.FLOWED if is_flowed else min(kind, PLAIN_OR_HTML))


@step
def _next_part(space: Workspace, data: Span, at: int, level: int, closes: bool) -> int:
    """Go on from a delimiter to where the next part starts, ending those before it. MISSING if none does."""
    while True:
        for depth in range(space.depth - 1, max(level, 0) - 1, -1):
            _end_child(space, depth)
        if level == MISSING:
            return MISSING
        space.depth = level + 1 - closes
        if not closes:
            return at
        _, at, level, closes = _next_delimiter(space, data, at)


@merged_step
def find_parts(space: Workspace, block: Block, data: Span, body: int) -> None:
    """List the text parts, an invitation last, and add the attachments of the message with these headers."""
    space.part_count = space.depth = space.parts[ws.INVITATION_PART].end = 0
    in_digest = False
    while True:
        content_type = _content_header(space, block, data, names.TYPE)
        media, kind = _media_type(content_type)
        part = space.parts[space.part_count]
        part.field = MESSAGE if in_digest and kind == PLAIN_OR_HTML else kind
        encoding = read_name(_content_header(space, block, data, names.ENCODING), 0)[0]
        part.encoding = max(look_up(ENCODINGS, encoding), VERBATIM)
        disposition = _content_header(space, block, data, names.DISPOSITION)
        block = space.inner
        if (part.field == MESSAGE) & (part.encoding == VERBATIM):
            body, in_digest = scan_headers(space, block, data, body, False), False
            subject = block.headers[block.firsts[names.SUBJECT]]
            part.start, part.end = subject.start, subject.end * (block.counts[names.SUBJECT] > 0)
            _keep(space, part, ws.FORWARDED_SUBJECT)
            continue
        has_parts = kind >= MIXED and _open_multipart(space, data, body, content_type, kind)
        part.start = body
        part.end, at, level, closes = _next_delimiter(space, data, body)
        if not has_parts:
            _take_content(space, data, part, media, content_type, disposition)
        at = _next_part(space, data, at, level, closes)
        if at == MISSING:
            break
        in_digest = space.levels[space.depth - 1].kind == DIGEST
        body = scan_headers(space, block, data, at, True)
    if space.parts[ws.INVITATION_PART].end:
        space.parts[space.part_count] = space.parts[ws.INVITATION_PART]
        space.parts[space.part_count].field = ws.CALENDAR
        space.part_count += 1
