"""Read senders, and lists of them, as people write them.

What cannot be read is an InvalidInputError that names the lines, and then no rule is made.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from ipaddress import ip_network
from itertools import filterfalse, product
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.labels import Effect
from bayesgate.names import folded_name
from bayesgate.senders.rules import CLIENT, ENVELOPE, LIST, Rule, prefix_of, sender_key

MOST_RULES: Final = 100_000

_LABELS: Final = r"[\w-]{1,63}(?:\.[\w-]{1,63})*"
_ADDRESS: Final = re.compile(rf"[^\s@<>,;:\"*?\ufffd]+@{_LABELS}")
_MARKED_DOMAIN: Final = re.compile(rf"(?:\*?@(?:\*?\.)?|\*?\.)({_LABELS})")
_BARE_DOMAIN: Final = re.compile(rf"{_LABELS}\.[^\W\d_][\w-]{{1,62}}")
_BRACKETED: Final = re.compile("<([^<>]*)>")
_COMMENT: Final = re.compile(r"\s(?:#|//).*")
_BLANK: Final = re.compile(r'[\s,;"，；、]*|[\s"]*(?:#|//|; ).*|sep=.')
_DELIMITERS: Final = str.maketrans(dict.fromkeys("\t;，；、", ","))
# In capitals it may be a keyword of another program, such as DUNNO.
_NAME: Final = re.compile(r"(?![A-Z_]+$|(?i:quarantined?|hold|隔离)$)[^\W\d_][^@<>*:]*")
_LONGEST_LINE: Final = 100_000
_MOST_COLUMNS: Final = 100
_MOST_PROBLEMS: Final = 50

# Ours, SpamAssassin's, those of a Postfix access table, and those of other filters' exports.
_EFFECTS: Final[dict[Effect, re.Pattern[str]]] = {
    "allow": re.compile(
        r"(allow(ed)?|accept|permit|safe|trust(ed)?|white|welcome)([ -]?list(ed)?)?(_from)?"
        "|ok|允[许許]|放行|白名[单單]"
    ),
    "block": re.compile(
        r"(block(ed)?|black|deny|denied|reject|discard|junk|spam|ban(ned)?)([ -]?list(ed)?)?(_from)?"
        "|拒[绝絕收]|阻止|禁止|垃圾邮件|拦截|屏蔽|黑名[单單]"
    ),
}
_SWITCH: Final = {
    **dict.fromkeys(("true", "yes", "y", "1", "on", "enabled", "active", "是", "启用"), True),
    **dict.fromkeys(("false", "no", "n", "0", "off", "disabled", "inactive", "否", "禁用", "停用"), False),
}
_SENDER_KINDS: Final = re.compile("e-?mail|address|domain|sender|邮箱|地址|域名")
_HEADINGS: Final = {
    "sender": r"(sender'?s?|from|e-?mail|domain|address)( ?(\d|-|name|value|e-?mail|address(es)?))*s?"
    "|(发件人|发信人|寄件者|(电子)?邮[箱件]|電子郵件|域名|地址)+",
    "recipient": "(recipient|rcpt|for|to|user|username|login|mailbox|owner)( (address|e-?mail))?"
    "|收件人|用户名?|[账帐]号",
    "effect": "effect|action|(rule |list )?type|list|policy|类型|动作|操作|名单",
    "enabled": "(is )?(enabled|active)|status|state|(是否)?启用|状态",
    "disabled": "(is )?(disabled|inactive)|(是否)?[禁停]用",
    # A column of senders, headed by their effect.
    **{str(key): rf"({each.pattern})( ?({_SENDER_KINDS.pattern})e?s?)?" for key, each in _EFFECTS.items()},
    # These cannot change what a row means.
    "remark": "((display|full|first|last|given|family|contact|sender) )?name|company|organi[sz]ation|phone"
    "|remarks?|memo|source|title|department"
    "|id|notes?|comments?|description|reason|(date )?(created|added|modified|updated)( (at|on|by|date))?|date"
    "|姓名|名称|联系人|公司|电话|序号|备注|说明|原因|(创建|添加)?(时间|日期)",
}

_Said = tuple[str, str, str]  # a sender, with the effect and the recipient that its line gives, if any


def sender_named(given: str) -> str:
    """The address or domain that `given` spells, with its prefix if it has one."""
    prefix = prefix_of(given.strip().lower())
    rest = given.strip()[len(prefix) :].strip()
    if prefix == CLIENT:
        with suppress(ValueError):
            return f"{CLIENT}{ip_network(rest)}"
        raise InvalidInputError(f"{rest[:80]!r} is not an IP address, or a network such as 192.0.2.0/24")
    if prefix == LIST and re.fullmatch(r"[!-;=?-~]+", name := folded_name(unbracketed(rest))):
        return LIST + name
    if not (sender := _sender(rest)) or (prefix not in ("", ENVELOPE) and "@" in sender):
        wanted = "an address, such as ann@example.com, or " * (prefix in ("", ENVELOPE))
        hint = f"; a client's address is written {CLIENT}{rest}" * bool(re.fullmatch(r"[\d./]{7,18}", rest))
        raise InvalidInputError(f"{given[:80]!r} is not {wanted}a domain, such as example.com{hint}")
    return prefix + sender


def recipient_named(given: str | None) -> str:
    """An address, a domain or a login. Empty for the whole site."""
    if (name := folded_name(given or "")) in ("", "*", "everyone"):
        return ""
    if not (recipient := _sender(name) or (re.fullmatch(r"[\w.-]+", name) and name)):
        raise InvalidInputError(f"the recipient {name[:80]!r} is not an address, a domain or a login")
    return recipient


def rule_named(effect: Effect, sender: str, recipient: str | None) -> Rule:
    rule = Rule(effect, sender_named(sender), recipient_named(recipient))
    if effect == "allow" and (prefix := prefix_of(rule.sender)) not in ("", CLIENT):
        raise InvalidInputError(
            f"a rule on {prefix} can only block, since any sender can write what it matches"
        )
    return rule


def read_rules(text: str, effect: Effect | None, recipient: str | None) -> tuple[list[Rule], int]:
    """`effect` and `recipient` hold for the lines that name none. Also counts the disabled rows."""
    recipient = recipient_named(recipient)
    rules: dict[tuple[bytes, str], Rule] = {}
    problems: dict[str, list[str]] = {}
    skipped = 0
    for number, read in _lines_of(text):
        try:
            if (said := read()) is None:
                skipped += 1
            for sender, own_effect, own_recipient in said or ():
                sender = sender_named(sender)  # first, since a line that has none has no effect either
                rule = rule_named(_effect_of(own_effect, effect), sender, own_recipient or recipient)
                if rules.setdefault((sender_key(rule.sender), rule.recipient), rule).effect != rule.effect:
                    raise InvalidInputError(f"the list both allows and blocks {rule.sender}")
        except InvalidInputError as problem:
            problems.setdefault(str(problem), []).append(f"line {number}")
        if len(rules) > MOST_RULES or len(problems) > MOST_RULES:
            raise InvalidInputError(f"a site may have at most {MOST_RULES:,} rules. Nothing was imported")
    if problems:
        listed = _some([f"{', '.join(_some(lines))}: {cause}" for cause, lines in problems.items()])
        raise InvalidInputError(f"{'; '.join(listed)}. Nothing was imported", {"problems": listed})
    if not rules:
        raise InvalidInputError(f"the list holds no address or domain{' that is enabled' * bool(skipped)}")
    return list(rules.values()), skipped


def _some(items: list[str]) -> list[str]:
    more = len(items) - _MOST_PROBLEMS
    return items[:_MOST_PROBLEMS] + [f"and {more:,} more"] * (more > 0)


def _effect_in(word: str) -> Effect | None:
    return next((effect for effect, words in _EFFECTS.items() if words.fullmatch(folded_name(word))), None)


def _effect_of(word: str, wanted: Effect | None) -> Effect:
    if not (effect := _effect_in(word) if word else wanted):
        raise InvalidInputError(
            f"{word[:80]!r} is neither allow nor block" if word else "say whether to allow or to block"
        )
    if wanted not in (None, effect):
        raise InvalidInputError(f"it says {word}, and the list was to {wanted}")
    return effect


def unbracketed(given: str) -> str:
    return bracketed[1] if (bracketed := _BRACKETED.search(given)) else given


def _sender(given: str) -> str | None:
    name = folded_name(unbracketed(given)).strip("\"'“”‘’ ").removeprefix("mailto:").rstrip(".")
    if marked := _MARKED_DOMAIN.fullmatch(name):
        return marked[1]
    return name if _ADDRESS.fullmatch(name) or _BARE_DOMAIN.fullmatch(name) else None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _lines_of(text: str) -> Iterator[tuple[int, Callable[[], list[_Said] | None]]]:
    """The number of each line that is not blank, and what reads it. The first may be a table's headings."""
    lines, is_first = io.StringIO(text.replace("\ufeff", ""), newline=None), True
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE:
            raise InvalidInputError(f"line {number} is longer than {_LONGEST_LINE:,} characters")
        if _BLANK.fullmatch(line := line.rstrip("\n")):
            continue
        if is_first:
            headings = _cells(line, delimiter := max(",;\t，", key=line.count))[:_MOST_COLUMNS]
            roles = list(map(_role_of, headings))
            if not {"sender", *_EFFECTS}.isdisjoint(roles) and not any(map(_sender, headings)):
                break
        is_first = False
        yield number, partial(_in_line, line)
    else:
        return
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if not _BLANK.fullmatch(",".join(row)) and row != headings:
                yield number + rows.line_num, partial(_in_row, list(map(str.strip, row)), headings, roles)
    except csv.Error as error:
        raise InvalidInputError(f"line {number + rows.line_num}: its quotes are wrong ({error})") from None


def _role_of(heading: str) -> str | None:
    folded = " ".join(folded_name(heading).replace("_", " ").split())
    return next((role for role, words in _HEADINGS.items() if re.fullmatch(words, folded)), None)


def _in_row(cells: list[str], headings: list[str], roles: list[str | None]) -> list[_Said] | None:
    """None if the row is switched off."""
    if any(cells[len(roles) :]):
        raise InvalidInputError("it has more cells than the table has headings")
    found: dict[str, list[str]] = {role: [] for role in _HEADINGS}
    for heading, role, cell in zip(headings, roles, cells, strict=False):
        if not cell or (role == "effect" and _SENDER_KINDS.fullmatch(cell.lower())):
            continue
        if role is None:
            raise InvalidInputError(f"the column {heading[:80]!r} is not understood: rename it or delete it")
        if role in ("enabled", "disabled"):
            if cell.lower() not in _SWITCH:
                raise InvalidInputError(f"the column {heading!r} says {cell[:80]!r}, and not yes or no")
            if _SWITCH[cell.lower()] == (role == "disabled"):
                return None
        found[role].append(cell)
    senders = [each if ":" in each else _sender(each) or each for each in found["sender"]]
    # A column of domains beside one of addresses only says where each address is.
    if hosts := {each.partition("@")[2] for each in senders} - {""}:
        senders = [each for each in senders if each not in hosts]
        if others := list(filter(_BARE_DOMAIN.fullmatch, senders)):
            raise InvalidInputError(f"it has {others[0]} beside an address: put each in a row of its own")
    said = [*product(senders, found["effect"] or [""]), *((each, e) for e in _EFFECTS for each in found[e])]
    if not said and any("@" in cell for cell in cells):
        raise InvalidInputError("it holds an address, but not in the sender's column")
    return [(*each, recipient) for each in said for recipient in found["recipient"] or [""]]


def _in_line(line: str) -> list[_Said]:
    cells = [cell for cell in _cells(_COMMENT.sub("", line).translate(_DELIMITERS), ",") if cell]
    # A spreadsheet with no headings: one sender, with a name or an effect before or after it.
    senders, rest = list(filter(_sender, cells)), list(filterfalse(_sender, cells))
    if len(senders) == 1 and rest and all(map(_is_name_or_effect, rest)):
        return [(senders[0], effect, "") for effect in list(filter(_effect_in, rest)) or [""]]
    words: list[str] = []
    for cell in cells:
        # A name in front of a bracketed address may look like a domain or an effect.
        bracketed = [] if prefix_of(cell) or cell.split()[0] in _EFFECTS else _BRACKETED.findall(cell)
        words += bracketed or cell.split()
    effect = recipient = ""
    if words and _effect_in(words[0]):
        effect, *words = words
        if words[-2:-1] == ["for"]:
            *words, _, recipient = words
    elif words[1:] and _effect_in(words[1]):
        words, effect = words[:1], words[1]  # the rest is the text of Postfix's reply
    elif words[1:] and re.fullmatch(r"[45]\d\d", words[1]):
        words, effect = words[:1], "block"
    # Any other word could change what the line means, as DUNNO or `except` would.
    return [(word, effect, recipient) for word in words or [""]]


def _is_name_or_effect(cell: str) -> bool:
    if _effect_in(cell):
        return True
    is_plain = not (cell.lower() in _SWITCH or _effect_in(cell.split()[0]) or any(map(_sender, cell.split())))
    return is_plain and bool(_NAME.fullmatch(cell))
