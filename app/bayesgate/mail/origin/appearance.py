"""Evidence of how a message appears: its shape, and whether its sender poses as the recipient's own people.

The recipient is the first in To, or else in Cc, which every copy of the message has.
"""

import re
import unicodedata
from email.errors import MessageError
from email.header import decode_header, make_header
from functools import lru_cache
from itertools import filterfalse
from typing import Final

from bayesgate.mail.disguises import decode_hosts
from bayesgate.mail.disguises.look_alikes import fold_look_alikes
from bayesgate.mail.reading import without_supplements
from bayesgate.mail.workspace import ATTACHMENTS, HIDDEN, LINKS, SENDER, SUBJECT, TEXT

# Sizes are in bytes: about six to a word, in English and in Chinese.
_HARDLY_ANY_TEXT: Final = (32, 128, 512)
_PREVIEW_LINE: Final = 300
_STYLED: Final = b"\xf0\x9d"  # how the mathematical alphabets start in UTF-8

_ADDRESS: Final = re.compile(r"(?<![\w.+-])([\w.+-]+)@[\w-]+(?:\.[\w-]+)+")
_MAX_NAME: Final = 256
# Shorter names turn up by chance in other words.
_SHORTEST_NAME: Final = 4
_SAME_TO_THE_EYE: Final = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"), ("-", ""))
_SENT_ELSEWHERE: Final = re.compile(rb"(?:message-id|reply-to|relay)-domain:.*not-from")


@lru_cache(maxsize=4096)
def _sizes(text: int, images: int, per_image: int, has_links: bool) -> bytes:
    """Each number is a count of binary digits. The tokens overlap, so that a rare shape still has some."""
    both = f"text<{1 << (text + 1 & ~1)},images<{1 << (images + 1 & ~1)}"
    if not has_links:  # a friend's photo or a scan must not inherit from pictures that lead to a site
        return f"no-link,{both}".encode()
    values = [f"text<{1 << text}", f"images<{1 << images}", both]
    if images:
        values.append(f"text-per-image<{1 << per_image}")
    values += [f"picture-or-link,text<{size}" for size in _HARDLY_ANY_TEXT if 1 << text <= size]
    return " ".join(values).encode()


def shape(fields: list[bytes], images: int, has_recipient: bool) -> bytes:
    """The line of `shape:` evidence."""
    size = len(without_supplements(fields[TEXT]))
    images += fields[ATTACHMENTS].count(b"image/")
    per_image = (size // max(images, 1) | 7).bit_length()
    line = _sizes((size | 31).bit_length(), images.bit_length(), per_image, bool(fields[LINKS]))
    if len(fields[HIDDEN]) > max(size, _PREVIEW_LINE):
        line += b" mostly-hidden"
    if not has_recipient:
        line += b" no-recipient"
    if fields[SENDER].find(_STYLED) >= 0:
        line += b" styled-sender"
    if fields[SUBJECT].find(_STYLED) >= 0:
        line += b" styled-subject"
    return b"shape:%s\n" % line


def _telling(name: str) -> str:
    return name.lower() if len(name.encode(errors="ignore")) >= _SHORTEST_NAME else ""


@lru_cache(maxsize=4096)
def _recipient(to: bytes) -> tuple[str, str, str]:
    """The first recipient's address, its local part, and the display name. Short names are left empty."""
    text = to[:_MAX_NAME].decode(errors="ignore")
    if not (found := _ADDRESS.search(text)):
        return "", "", ""
    name = text[: found.start()].strip("<\"' \t\r\n")
    try:
        name = str(make_header(decode_header(name))) if "=?" in name else name
    except (MessageError, LookupError, ValueError):
        name = ""
    return found[0].lower(), _telling(found[1]), _telling(name)


@lru_cache(maxsize=4096)
def _outline(domain: bytes) -> str:
    """The name in front of the suffix, with what looks alike made the same."""
    name = domain.decode(errors="ignore").partition(".")[0]
    if name.startswith("xn--") or not name.isascii():
        name = unicodedata.normalize("NFKD", fold_look_alikes(decode_hosts(name.encode()).decode())).lower()
        name = "".join(filterfalse(unicodedata.combining, name))
    for written, read in _SAME_TO_THE_EYE:
        name = name.replace(written, read)
    return name


def _looks_like(domain: bytes, own_domain: bytes) -> bool:
    """Whether it has the same outline, holds that outline, or is one slip of the keyboard away."""
    other, own = _outline(domain), _outline(own_domain)
    if len(own) <= _SHORTEST_NAME or own in other:
        return other == own or len(own) > _SHORTEST_NAME
    while own and other.startswith(own[0]):
        other, own = other[1:], own[1:]
    while own and other.endswith(own[-1]):
        other, own = other[:-1], own[:-1]
    return max(len(other), len(own)) == 1 or (len(own) == 2 and other == own[::-1])


@lru_cache(maxsize=2048)
def _borrowed(sender: bytes, address: bytes, domain: bytes, to: bytes, own: bytes) -> tuple[bytes, bytes]:
    """The signs in From, each after a space, and the recipient's local part."""
    name = unicodedata.normalize(
        "NFKC", sender.rpartition(b"<")[0][:_MAX_NAME].decode(errors="ignore")
    ).lower()
    recipient, user, full_name = _recipient(to)
    signs = b""
    if "@" in name and any(found[0].encode() != address for found in _ADDRESS.finditer(name)):
        signs += b" address-in-name"
    if own and domain != own:
        label = own.partition(b".")[0]
        if (label if len(label) >= _SHORTEST_NAME else own).decode(errors="replace") in name:
            signs += b" own-domain-in-name"
        if (user and user in name) or (full_name and full_name in name):
            signs += b" recipient-in-name"
        if address.find(b"@%s." % own) >= 0 or _looks_like(domain, own):
            signs += b" look-alike-domain"
    elif recipient and address == recipient.encode():
        signs += b" own-address"
    return signs, user.encode()


def impersonation(
    fields: list[bytes], address: bytes, domain: bytes, to: bytes, own: bytes, result: bytes, evidence: bytes
) -> bytes:
    """The line of `impersonation:` evidence, if any. `domain` is From's, and `own` the recipient's."""
    signs, user = _borrowed(fields[SENDER], address, domain, to, own)
    if own and domain == own:
        if result == b"pass":
            return b""
        # The site's own Received line would tell where it came from, but not every copy has that.
        is_from_outside = result == b"fail" or _SENT_ELSEWHERE.search(evidence)
        signs += b" own-domain own-domain-from-outside" if is_from_outside else b" own-domain"
    if user and fields[SUBJECT].lower().find(user) >= 0:
        signs += b" recipient-in-subject"
    return b"impersonation:%s\n" % signs[1:] if signs else b""
