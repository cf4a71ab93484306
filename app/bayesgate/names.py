"""One spelling for each reporter and recipient, so that `mal`, `Mal` and `MAL` are one person."""

import unicodedata
from typing import Final

MAX_NAME_LENGTH: Final = 320  # the longest mail address
SELF: Final = "(self)"  # the reporter of what the service learns from its own verdicts
ERASED: Final = "(erased)"  # in place of a person who was erased


def folded_name(given: str) -> str:
    """A gateway passes on whatever its user is called; the ledger takes printable text."""
    name = given.strip()
    if ">" in name and name[0] + name[-1] == "<>" and "@" in name:  # as SMTP writes an address
        name = name[1:-1]
    name = name[:MAX_NAME_LENGTH]
    if name.isascii() and name.isprintable():
        return name.lower()
    name = unicodedata.normalize("NFKC", name).casefold()[:MAX_NAME_LENGTH]
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else "\ufffd" for c in name if unicodedata.category(c) != "Cf")


def names_of(address: str) -> tuple[str, ...]:
    """A folded address without its +tag, and the bare login under which its owner may appear."""
    login, at, domain = address.partition("@")
    if "+" in login:
        login = login.partition("+")[0] or login
        address = f"{login}@{domain}"
    return (address, login) if at else (login,)


def domains_of(host: str) -> list[str]:
    """The host, and each domain above it short of the top-level one."""
    domains = [host]
    while "." in (host := host.partition(".")[2]):
        domains.append(host)
    return domains


def scopes_of(*addresses: str) -> list[str]:
    """All that a rule or a search may name to mean one of these folded addresses, the narrowest first."""
    scopes = [name for address in addresses for name in (address, *names_of(address))]
    return scopes + [domain for address in addresses for domain in domains_of(address.rpartition("@")[2])]
