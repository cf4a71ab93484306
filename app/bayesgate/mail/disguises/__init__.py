"""Give back the plain form of words and hosts that were suspected while the reading was assembled."""

import re
from collections.abc import Callable
from hashlib import blake2b
from typing import Final

from bayesgate.mail import workspace as ws
from bayesgate.mail.disguises.look_alikes import fold_look_alikes
from bayesgate.mail.disguises.spaced_letters import join_spaced_letters
from bayesgate.mail.reading import IGNORED
from bayesgate.mail.workspace import ATTACHMENTS, LINKS, MARKS, PROSE, SENDER, TEXT

HOST: Final = re.compile(rb"^(?:[A-Za-z]{1,10}:)?(?://)?[^/?#\n]*", re.MULTILINE)
LABEL: Final = re.compile(rb"(?<![\w-])xn--([\w-]{1,59})(?![\w-])", re.IGNORECASE)
# Of letters, digits, dots and dashes. Any other character might move the host's bounds.
ESCAPE: Final = re.compile(rb"%(2[de]|3\d|[46][1-9a-f]|[57][\da])", re.IGNORECASE)


def _decode_label(label: re.Match[bytes]) -> bytes:
    try:
        decoded = label[1].lower().decode("punycode")
    except UnicodeError:
        return label[0]
    # A label that gives only ASCII would pass for another host, and browsers refuse it.
    return decoded.encode() if decoded.isprintable() and not decoded.isascii() else label[0]


def decode_hosts(links: bytes) -> bytes:
    links = HOST.sub(lambda host: ESCAPE.sub(lambda code: bytes([int(code[1], 16)]), host[0]), links)
    return HOST.sub(lambda host: LABEL.sub(_decode_label, host[0]), links)


# The lines of RFC 9580's armour, perhaps quoted. A comment is left, since it may say anything.
ARMOUR_LINES: Final = re.compile(
    rb"(-----(?:BEGIN|END) PGP [A-Z\d ,/]{1,40}-----(?:[>\n ]{1,9}(?:Version: .{1,48}$|Hash: [\w,]{1,24}))?"
    rb"|(?<![\w+/])(?:[A-Za-z\d+/]{60,76}[>\n ]{1,9})+"
    rb"(?:(?:[\w+/=]{1,76}[>\n ]{1,9}){1,2}(?=-----END PGP))?)",
    re.MULTILINE,
)
SPACES: Final = re.compile("  +")
# Only the name is changed. An address that passes for another must not become it.
ADDRESS: Final = re.compile(r"<[^<>]*>\s*$|(?<!\S)\S*@\S*(?: \(.*)?$")


def _undo_in_prose(fields: list[bytes], wide: list[bytes], has_look_alikes: int) -> None:
    marks = dict.fromkeys(fields[MARKS].split())
    for which in PROSE:
        text, address = wide[which].decode(), ""
        if which == SENDER and (found := ADDRESS.search(text)):
            text, address = text[: found.start()], found[0]
        folded = fold_look_alikes(text) if has_look_alikes else text
        joined = join_spaced_letters(folded)
        if folded != text:
            marks[b"look-alike-letters"] = None
        if joined != folded:
            marks[b"spaced-letters"] = None
        if joined != text:
            narrow = SPACES.sub(" ", joined + address).replace("\n ", "\n").replace(" \n", "\n")
            fields[which] = narrow.strip(" ").encode()
    fields[MARKS] = b" ".join(marks)


def _set_armour_apart(fields: list[bytes]) -> None:
    """Encrypted text and signatures are no words. As an attachment, they still tell messages apart."""
    if b"-----BEGIN PGP " in fields[TEXT]:
        parts = ARMOUR_LINES.split(fields[TEXT])
        digest = blake2b(b"".join(parts[1::2]).translate(None, IGNORED), digest_size=8)
        fields[TEXT] = b"".join(parts[::2]).strip(b" \n")
        line = b"application/pgp\t\t" + digest.hexdigest().encode()
        fields[ATTACHMENTS] = b"\n".join(filter(None, (fields[ATTACHMENTS], line)))


def undo_disguises(fields: list[bytes], wide_fields: Callable[[], list[bytes]], suspicions: int) -> None:
    """Change `fields` in place. `wide_fields` gives the same with their runs of spaces kept."""
    if suspicions & ws.CODED_HOST:
        fields[LINKS] = decode_hosts(fields[LINKS])
    if suspicions & (ws.LOOK_ALIKES | ws.SPACED_LETTERS):
        _undo_in_prose(fields, wide_fields(), suspicions & ws.LOOK_ALIKES)
    if suspicions & ws.ARMOUR:
        _set_armour_apart(fields)
