"""Find the mail under a path: one file, a folder tree or a Maildir, in the order of its names.

A path that the user gave is always read. Below it, the mail programs' own files are passed over, and
so are folders whose name says that the label does not fit them, such as Junk under --ham.
"""

import os
import re
from collections.abc import Collection, Iterator
from typing import Final

from bayesgate.sources.files import STANDARD_INPUT, cause_of, messages_in
from bayesgate.sources.items import Item, LeftOut, MailFile, Unreadable

# A larger file may be an mbox of thousands, so it is split here and its messages are shared out.
_ONE_JOB_BYTES: Final = 1024 * 1024
_HOUSEKEEPING: Final = re.compile(
    r"\.|dovecot[.-]|courier(?:imap|pop)|cyrus\.|(?:subscriptions|maildirfolder|maildirsize|thumbs\.db"
    r"|desktop\.ini|table_of_contents|__macosx|.*\.(?:msf|plist|lock)|msgfilterrules\.dat|popstate\.dat)$",
    re.IGNORECASE,
)
_TABLE_SUFFIXES: Final = (".csv", ".tsv", ".jsonl", ".ndjson")


def _names(*names: str) -> frozenset[str]:
    """The names as they are typed, and in the UTF-7 that IMAP servers write to disk."""
    on_disk = (name.encode("utf-7").decode().replace("+", "&").replace("/", ",") for name in names)
    return frozenset(name.lower() for name in (*names, *on_disk))


_JUNK: Final = _names(
    "junk", "spam", "junk e-mail", "junk email", "junk mail", "bulk mail", "quarantine",
    "垃圾邮件", "垃圾郵件", "垃圾箱",
)  # fmt: skip
_DELETED: Final = _names("trash", "deleted items", "deleted messages", "已删除", "已删除邮件", "废纸篓")
_WANTED: Final = _names(
    "ham", "not spam", "notspam", "sent", "sent items", "sent mail", "sent messages", "drafts",
    "已发送", "已发送邮件", "草稿箱",
)  # fmt: skip
# People delete spam as well as good mail, so Trash is not known to be ham.
_MISFITS: Final = {False: _JUNK | _DELETED, True: _WANTED, None: frozenset[str]()}


def mail_under(path: str, is_spam: bool | None, elsewhere: Collection[str] = ()) -> Iterator[Item]:
    """`elsewhere` are paths given under the other label: they keep it even if they lie below `path`."""
    if path != STANDARD_INPUT and os.path.isdir(path):
        yield from _Walk(is_spam, elsewhere).folder(path)
    else:
        yield from _file(path, is_spam, small=os.path.isfile(path) and _is_small(path))


def _is_small(path: str) -> bool:
    return path != STANDARD_INPUT and not path.endswith(".gz") and os.stat(path).st_size <= _ONE_JOB_BYTES


def _file(path: str, is_spam: bool | None, *, small: bool) -> Iterator[Item]:
    lowered = path.lower()
    if lowered.removesuffix(".gz").endswith(_TABLE_SUFFIXES):
        yield Unreadable(path, "a table, not mail (train and evaluate read tables with --csv)")
    elif small:
        yield MailFile(path, is_spam, may_be_mbox=not lowered.endswith(".eml"))
    else:
        yield from messages_in(MailFile(path, is_spam, may_be_mbox=True))


class _Walk:
    def __init__(self, is_spam: bool | None, elsewhere: Collection[str]) -> None:
        self._is_spam = is_spam
        # Real paths, so that a link can neither loop nor lead into the other label's mail.
        self._passed = {os.path.realpath(path) for path in elsewhere}
        self._passed_names = {os.path.basename(path) for path in self._passed}

    def folder(self, path: str, *, of_maildir: bool = False) -> Iterator[Item]:
        self._passed.add(os.path.realpath(path))
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            yield Unreadable(path, cause_of(error))
            return
        is_maildir = _is_maildir(path)
        prefix = os.path.join(path, "")
        for name in names:
            if of_maildir:
                yield from self._maildir_message(prefix + name, name)
            elif not (is_maildir and name == "tmp"):
                yield from self._entry(prefix + name, name, in_maildir=is_maildir)

    def _maildir_message(self, path: str, name: str) -> Iterator[Item]:
        # A client that moves mail to Junk leaves the old copy, flagged T, until it expunges.
        if self._is_spam is False and "T" in name.partition(":2,")[2]:
            yield LeftOut(path, "flagged as deleted")
        elif not name.startswith(".") and not self._is_other_labels(path, name):
            readable = os.path.isfile(path)
            yield MailFile(path, self._is_spam, may_be_mbox=False) if readable else _not_a_file(path)

    def _entry(self, path: str, name: str, *, in_maildir: bool) -> Iterator[Item]:
        if _HOUSEKEEPING.match(name) and not (os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")):
            return
        if os.path.isfile(path):
            if self._is_other_labels(path, name):
                return
            if name.lower().removesuffix(".gz").removesuffix(".mbox") in _MISFITS[self._is_spam]:
                yield self._misfit(path)
            else:
                yield from _file(path, self._is_spam, small=_is_small(path))
        elif not os.path.isdir(path):
            yield _not_a_file(path)
        elif os.path.realpath(path) not in self._passed:
            # Maildir++ writes Inbox/Junk as .INBOX.Junk; other programs add .sbd or .mbox.
            if _MISFITS[self._is_spam].intersection(name.lower().split(".")):
                yield self._misfit(path)
            else:
                yield from self.folder(path, of_maildir=in_maildir and name in ("cur", "new"))

    def _is_other_labels(self, path: str, name: str) -> bool:
        return name in self._passed_names and os.path.realpath(path) in self._passed

    def _misfit(self, path: str) -> LeftOut:
        label = "spam" if self._is_spam else "ham"
        return LeftOut(path, f"by its name it may not be {label} (give its own path to have it read)")


def _is_maildir(path: str) -> bool:
    """Archives drop empty folders, so not all three need be there. But `new` alone is an ordinary name."""
    cur, new, tmp = (os.path.isdir(os.path.join(path, part)) for part in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def _not_a_file(path: str) -> Unreadable:
    return Unreadable(path, "not a regular file" if os.path.exists(path) else "no such file, or no access")
