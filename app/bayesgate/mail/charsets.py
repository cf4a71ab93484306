"""Convert invitations, and pieces that are not UTF-8, to text. This chooses the charset for a library."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Final

from w3lib.encoding import html_encoding, read_bom, resolve_encoding, to_unicode

from bayesgate.mail import workspace as ws
from bayesgate.mail.workspace import CALENDAR, DENSE, HZ, ISO_2022, MAYBE_UTF8, MIXED, READY, UTF7, Workspace

WESTERN: Final = "windows-1252"
# A piece gets here only if it is not UTF-8, and the other two would turn its text into nothing.
USELESS_CODECS: Final = (None, "utf-8", "replacement", "x-user-defined")
# Browsers refuse or restrict these, so Python's own codecs read them.
SEVEN_BIT_CODECS: Final = {ISO_2022: "iso2022_jp_ext", UTF7: "utf-7", HZ: "hz"}
KOREAN_ESCAPE: Final = b"\x1b$)C"
# Guessing is slow, so it gets a few runs of whole two-byte characters.
SAMPLE_RUN: Final = re.compile(rb"[\x80-\xff][\x30-\xff](?:[\x80-\xff][\x30-\xff]){0,31}")
SAMPLE_RUNS: Final = 16
# w3lib takes its hint from a top-level domain. Without it, a few Chinese characters pass for Korean.
# With it, Big5 and Shift_JIS pass for GBK, so a sample that can speak for itself gets none.
CHINESE_HINT: Final = "http://example.cn/"
SHORT_SAMPLE: Final = 14

# In text decoded with `surrogateescape`: a line, or the text between two tags, that has an invalid byte.
BROKEN_STRETCH: Final = re.compile("(?<![^\n<>])[^\n<>\udc80-\udcff]*+[\udc80-\udcff][^\n<>]*")
MAX_STRETCHES: Final = 256
INVALID_BYTE: Final = re.compile("[\udc80-\udcff]")
# Other charsets seldom pass for these by chance.
TELLING_CHARACTER: Final = re.compile("[\xc0-\xff\u0400-\u045f\u0800-\ud7ff\ue000-\U0010ffff]")
DENSE_RUN: Final = re.compile(rb"([\x80-\xff])(?!\1)[\x80-\xff]{3}")

# Of an invitation: what parts a long line; a reminder, whose own text is not shown; and the lines that are.
FOLD: Final = re.compile(rb"\r?\n[ \t]")
REMINDER: Final = re.compile(r"(?ims)^BEGIN:VALARM.*?(?:^END:VALARM|\Z)")
SHOWN: Final = re.compile(r"(?im)^(?:SUMMARY|DESCRIPTION|LOCATION|URL)[;:][^\r\n]*")
MAX_LINES: Final = 64


@lru_cache(maxsize=256)
def _usable(label: bytes) -> str | None:
    name = label.decode("ascii", "ignore")
    if (codec := resolve_encoding(name)) in USELESS_CODECS:
        return None
    return WESTERN if codec == "cp1252" else name


def _guess(data: bytes) -> str:
    sample = b" ".join(run[0] for run in islice(SAMPLE_RUN.finditer(data), SAMPLE_RUNS))
    return html_encoding(None, sample, url=CHINESE_HINT if len(sample) < SHORT_SAMPLE else None)


def decode(data: bytes, charset: str) -> str:
    """A byte order mark counts for more than the charset."""
    marked, mark = read_bom(data)
    return to_unicode(data[len(mark) :], marked) if marked and mark else to_unicode(data, charset)


def _decode_mixed(data: bytes, charset: str | None) -> str:
    """Read as UTF-8 all but the lines that are in another charset."""
    text = data.decode(errors="surrogateescape")
    stretches = {found[0] for found in islice(BROKEN_STRETCH.finditer(text), MAX_STRETCHES)}
    legacy = {
        each: each.encode(errors="surrogateescape")
        for each in sorted(stretches)
        if 2 * len(TELLING_CHARACTER.findall(each)) < len(INVALID_BYTE.findall(each))  # else it is cut UTF-8
    }
    if not legacy:
        return text
    sample = b"\n".join(legacy.values())
    if charset is None or charset == WESTERN:
        charset = _guess(sample) if DENSE_RUN.search(sample) else WESTERN
    decoded = {stretch: to_unicode(raw, charset) for stretch, raw in legacy.items()}
    return BROKEN_STRETCH.sub(lambda found: decoded.get(found[0], found[0]), text, MAX_STRETCHES)


def _invitation_text(calendar: str) -> str:
    """What a mail client shows of it. A line that cannot be parsed is left out, and spoils no other."""
    from icalendar.parser import Contentline  # slow to import, and few messages need it

    shown = []
    for line in SHOWN.findall(REMINDER.sub("", calendar))[:MAX_LINES]:
        with suppress(ValueError):
            shown.append(Contentline(line).parts()[2])  # type: ignore[no-untyped-call]
    return "\n\n".join(shown)


def convert_pieces(space: Workspace, pool: memoryview) -> None:
    """Put the text of each such piece in the second region of the pool, and point the piece at it."""
    used = ws.CONVERTED_START
    prevailing = None
    # Backwards, so that a raw 8-bit header can take the charset of the body.
    for piece in reversed(space.pieces[: space.piece_count]):
        shape, field = piece.shape, piece.field
        charset = _usable(bytes(piece.label)[: piece.label_size]) if piece.label_size else None
        is_telling = charset is not None and charset != WESTERN
        if is_telling and (shape != READY or not prevailing):
            prevailing = charset
        # Mailers put a Western label on anything, so the bytes count for more.
        is_utf8 = shape == READY or (shape == MAYBE_UTF8 and not is_telling)
        if is_utf8 and field != CALENDAR:
            continue
        data = pool[piece.start : piece.end].tobytes()
        if field == CALENDAR:
            data = FOLD.sub(b"", data)  # before decoding, since a fold may cut a character
        if is_utf8:
            text = data.decode(errors="ignore")
        elif shape == MIXED:
            text = _decode_mixed(data, charset)
        elif shape in SEVEN_BIT_CODECS:
            text = data.decode("iso2022_kr" if KOREAN_ESCAPE in data else SEVEN_BIT_CODECS[shape], "replace")
        else:
            if shape == DENSE and not is_telling:
                charset = prevailing = prevailing or _guess(data)
            text = decode(data, charset or prevailing or WESTERN)
        if field == CALENDAR:
            text = _invitation_text(text)
        data = text.encode(errors="ignore")[: ws.RENDERED_START - used]
        piece.start, piece.end = used, used + len(data)
        pool[used : piece.end] = data
        used = piece.end
