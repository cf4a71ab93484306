"""Read one message."""

import email
import re
from email.header import decode_header
from html import unescape

from w3lib.encoding import html_to_unicode

from app.mail.kept_headers import KEPT_HEADERS
from app.mail.reading import Reading

URL = re.compile(r"(?:https?://|www\.)[^\s<>\"']+", re.I)


def _bytes(text: str, limit: int) -> bytes:
    return text.replace("\0", "").encode(errors="ignore")[:limit].decode(errors="ignore").encode()


def _header(value: object) -> str:
    try:
        pieces = decode_header(value or "")  # type: ignore[arg-type]
    except Exception:
        return ""
    words = (p if isinstance(p, str) else html_to_unicode(f"; charset={c}", p)[1] for p, c in pieces)
    return " ".join("".join(words).split())


def read_text(text: str, subject: str = "", sender: str = "") -> Reading:
    links = URL.findall(text)
    if re.search(r"(?i)<(html|body|p|div|br|a|font|table)\b", text):
        text = unescape(re.sub(r"(?is)<style.*?</style>|<!--.*?-->|<[^<>]*>", " ", text))
    body = _bytes(" ".join(URL.sub(" ", text).split()), 32768)
    return Reading(_bytes(sender, 512), _bytes(subject, 1024), body, _bytes("\n".join(links), 4096))


def read_message(raw: bytes) -> Reading:
    message = email.message_from_bytes(raw)
    texts = [
        html_to_unicode(f"; charset={part.get_content_charset()}", data)[1]
        for part in message.walk()
        if part.get_content_maintype() == "text" and isinstance(data := part.get_payload(decode=True), bytes)
    ]
    kept = (f"{k.lower()}:{_header(v)}" for k, v in message.items() if k.lower().encode() in KEPT_HEADERS)
    reading = read_text("\n".join(texts), _header(message["subject"]), _header(message["from"]))
    return reading._replace(headers=_bytes("\n".join(kept), 4096))


def warm_up() -> None:
    read_message(b"")
