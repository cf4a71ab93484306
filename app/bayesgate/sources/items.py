"""What the readers hand on. `is_spam` is None for mail that is only to be scored."""

from typing import NamedTuple


class MailFile(NamedTuple):
    """A file that is not opened yet."""

    name: str
    is_spam: bool | None
    may_be_mbox: bool = True  # not so in a Maildir or an index, where a file is one message
    sent: bool = False
    size: int = 0  # once it is known


class Message(NamedTuple):
    name: str
    is_spam: bool | None
    raw: bytes
    sent: bool = False  # it lay in a Sent or Drafts folder, so its owner wrote it


class Unreadable(NamedTuple):
    name: str
    reason: str


class LeftOut(NamedTuple):
    """Mail that is passed over on purpose, since the label would be wrong for it."""

    name: str
    reason: str


Skipped = Unreadable | LeftOut
Item = MailFile | Message | Skipped
