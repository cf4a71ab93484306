"""Take off the tags that filters and gateways put on a subject, such as `***SPAM***` and `[EXTERNAL]`."""

import re
from typing import Final

from bayesgate.mail.reading import Reading

# Every subject is tried, and `re` rules out `(a|)` in lower case much sooner than `(a)?` in any case.
_VERDICT: Final = r"""(?:
    (?:(?:possibl[ey]|probabl[ey]|suspect(?:ed)?|potential|likely)[ _-]?|)(?:spam|junk|phishing)
    (?:[ -]?(?:e-?mail|mail|message|detected|verdacht))?
    | (?:(?:caution|warning)[: -]+|)(?:external|extern|externe)(?:[ ](?:e-?mail|mail|sender|message))?
    | (?:疑似|可疑|)(?:垃圾|广告|廣告|钓鱼|釣魚|外部|外来|外來)(?:邮件|郵件|信件|来信|來信)
)"""
# Too common to be a tag without brackets.
_WORD: Final = "(?:ext|bulk|unchecked|suspicious|外部|垃圾)"
_SCORE: Final = r"[?!]?(?:[ :=(\[-]{0,3}(?:score[ :=]{0,2})?[\d./]{1,12}[)\]]?)?"
_OPEN, _CLOSE = r"(?:[\[{(<]|【|（|［)", r"(?:[\]})>]|】|）|］)"
_TAG: Final = (
    rf"(?:{_OPEN}\*{{0,8}}|\*{{1,8}})[ ]?(?:{_VERDICT}|{_WORD}){_SCORE}[ ]?(?:\*{{0,8}}{_CLOSE}|\*{{1,8}})"
)
_LEADING: Final = re.compile(rf"(?:{_TAG}:?|{_VERDICT}(?::|：))[ ]?".encode(), re.VERBOSE)
_TRAILING: Final = re.compile(rf"[ ]?{_TAG}$".encode(), re.VERBOSE)
_TAG_ENDS: Final = tuple(end.encode() for end in "]})>*】）］")
_LONGEST_TAG: Final = 64


def untagged(subject: bytes) -> bytes:
    lower, start = subject.lower(), 0
    while tag := _LEADING.match(lower, start):
        start = tag.end()
    if lower.endswith(_TAG_ENDS) and (tag := _TRAILING.search(lower, max(start, len(lower) - _LONGEST_TAG))):
        return subject[start : tag.start()]
    return subject[start:]


def without_tags(reading: Reading) -> Reading:
    subject = untagged(reading.subject)
    return reading if subject == reading.subject else reading._replace(subject=subject)
