"""Read senders, and lists of them, as people write them. docs/deliveries.md shows the forms.

What cannot be read is an InvalidInputError that names the line, and then no rule is made.
"""

import csv
import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from bayesgate.errors import InvalidInputError
from bayesgate.names import folded_name
from bayesgate.senders.rules import Effect, Rule

MOST_RULES: Final = 100_000

_LABELS: Final = r"[\w-]{1,63}(?:\.[\w-]{1,63})*"
_ADDRESS: Final = re.compile(rf"[^\s@<>,;:\"*?\ufffd]+@{_LABELS}")
_MARKED_DOMAIN: Final = re.compile(rf"(?:\*?@(?:\*?\.)?|\*?\.)({_LABELS})")
_BARE_DOMAIN: Final = re.compile(rf"{_LABELS}\.[^\W\d_][\w-]{{1,62}}")
_BRACKETED: Final = re.compile("<([^<>]*)>")
_COMMENT: Final = re.compile(r"\s(?:#|//).*")
_BLANK: Final = re.compile(r'[\s,;"，；、]*|[\s"]*(?:#|//|; ).*|sep=.')
_DELIMITERS: Final = str.maketrans(dict.fromkeys("\t;，；、", ","))
_LONGEST_LINE: Final = 100_000

# Ours, SpamAssassin's, and those of a Postfix access table.
_EFFECTS: Final[dict[str, Effect]] = {
    **dict.fromkeys(("allow", "whitelist_from", "welcomelist_from", "ok", "permit"), "allow"),
    **dict.fromkeys(("block", "blacklist_from", "blocklist_from", "reject", "discard"), "block"),
}
_HEADINGS: Final = {
    "sender": re.compile(
        r"(sender'?s?|from|e-?mail|domain|address)( ?(\d|-|name|value|address(es)?))*s?|发件人|邮箱|域名"
    ),
    "recipient": re.compile("recipient|for|to|收件人"),
    "effect": re.compile("effect|action"),
}


class _Table(NamedTuple):
    delimiter: str
    width: int
    columns: list[list[int]]  # the places of each of _HEADINGS


def sender_named(given: str) -> str:
    """The address or domain that `given` spells."""
    if not (sender := _sender(given)):
        raise InvalidInputError(
            f"{given[:80]!r} is not an address, such as ann@example.com, or a domain, such as example.com"
        )
    return sender


def recipient_named(given: str | None) -> str:
    """An address, a domain or a login. Empty for the whole site."""
    name = folded_name(given or "")
    if name in ("", "*", "everyone"):
        return ""
    if not (recipient := _sender(name) or (re.fullmatch(r"[\w.-]+", name) and name)):
        raise InvalidInputError(f"the recipient {name[:80]!r} is not an address, a domain or a login")
    return recipient


def effect_named(given: str | None) -> Effect:
    if not (effect := _EFFECTS.get((given or "").strip().lower())):
        raise InvalidInputError("say whether to allow or to block")
    return effect


def read_rules(text: str, effect: str | None, recipient: str | None) -> list[Rule]:
    """`effect` and `recipient` hold for the lines that name none."""
    recipient = recipient_named(recipient)
    rules: list[Rule] = []
    table: _Table | None = None
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if len(line) > _LONGEST_LINE:
                raise InvalidInputError(f"it is longer than {_LONGEST_LINE:,} characters")
            if _BLANK.fullmatch(line := line.removeprefix("\ufeff")):
                continue
            if not (table or rules) and (table := _table_headed(line)):
                continue
            for sender, own_effect, own_recipient in _in_row(line, table) if table else _in_line(line):
                if own_effect and effect and effect_named(own_effect) != effect_named(effect):
                    raise InvalidInputError(f"it says {own_effect}, and the list was to {effect}")
                rules.append(
                    Rule(
                        effect_named(own_effect or effect),
                        sender,
                        recipient_named(own_recipient or recipient),
                    )
                )
            if len(rules) > MOST_RULES:
                raise InvalidInputError(f"a site may have at most {MOST_RULES:,} rules")
        except InvalidInputError as problem:
            raise InvalidInputError(f"line {number}: {problem}. Nothing was imported") from None
    if not rules:
        raise InvalidInputError("the list holds no address or domain")
    return rules


def _sender(given: str) -> str | None:
    bracketed = _BRACKETED.search(given)
    name = (
        folded_name(bracketed[1] if bracketed else given)
        .strip("\"'“”‘’ ")
        .removeprefix("mailto:")
        .rstrip(".")
    )
    if marked := _MARKED_DOMAIN.fullmatch(name):
        return marked[1]
    return name if _ADDRESS.fullmatch(name) or _BARE_DOMAIN.fullmatch(name) else None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _table_headed(line: str) -> _Table | None:
    delimiter = max(",;\t", key=line.count)
    cells = [cell.lower().replace("_", " ") for cell in _cells(line, delimiter)]
    columns = [
        [place for place, cell in enumerate(cells) if heading.fullmatch(cell)]
        for heading in _HEADINGS.values()
    ]
    return _Table(delimiter, len(cells), columns) if columns[0] and not any(map(_sender, cells)) else None


def _in_row(line: str, table: _Table) -> Iterator[tuple[str, str, str]]:
    cells = _cells(line, table.delimiter)
    if any(cells[table.width :]):
        raise InvalidInputError("it has more cells than the table has headings")
    senders, recipients, effects = (
        [cells[place] for place in places if place < len(cells) and cells[place]] for places in table.columns
    )
    if not senders and any("@" in cell for cell in cells):
        raise InvalidInputError("it holds an address, but not in the sender's column")
    for sender in senders:
        for recipient in recipients or [""]:
            yield sender_named(sender), effects[0] if effects else "", recipient


def _in_line(line: str) -> Iterator[tuple[str, str, str]]:
    words: list[str] = []
    for cell in _cells(_COMMENT.sub("", line).translate(_DELIMITERS), ","):
        # A name in front of a bracketed address may look like a domain or an effect.
        bracketed = _BRACKETED.findall(cell)
        words += cell.split() if not bracketed or cell.split()[0] in _EFFECTS else bracketed
    effect = recipient = ""
    if words and words[0].lower() in _EFFECTS:
        effect, *words = words
        if words[-2:-1] == ["for"]:
            *words, _, recipient = words
    elif words[1:] and words[1].lower() in _EFFECTS:
        words, effect = words[:1], words[1]  # the rest is the text of Postfix's reply
    elif words[1:] and re.fullmatch(r"[45]\d\d", words[1]):
        words, effect = words[:1], "block"
    # Any other word could change what the line means, as DUNNO or `except` would.
    for word in words or [""]:
        yield sender_named(word), effect, recipient
