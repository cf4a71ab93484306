"""One spelling for each reporter and recipient, so that `mal`, `Mal` and `MAL` are one person."""

import unicodedata
from typing import Final

MAX_NAME_LENGTH: Final = 320  # the longest mail address
SELF: Final = "(self)"  # the reporter of what the service learns from its own verdicts


def folded_name(given: str) -> str:
    """A gateway passes on whatever its user is called; the ledger takes printable text."""
    name = given.strip()
    if ">" in name and name[0] + name[-1] == "<>" and "@" in name:  # as SMTP writes an address
        name = name[1:-1]
    name = name[:MAX_NAME_LENGTH]
    if name.isascii() and name.isprintable():
        return name.lower()
    name = unicodedata.normalize("NFKC", name).casefold()[:MAX_NAME_LENGTH]
    return "".join(c if c.isprintable() else "\ufffd" for c in name if unicodedata.category(c) != "Cf")
