"""Find the mail under a path: one file, a folder tree or a Maildir, in the order of its names.

A path that the user gave is always read. Below it, the mail programs' own files are passed over, and
so are folders whose name says that the label does not fit them, such as Junk under --ham.
"""

import os
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Final

from bayesgate.sources import flags
from bayesgate.sources.compression import without_suffix
from bayesgate.sources.files import STANDARD_INPUT, cause_of
from bayesgate.sources.folder_names import MISFITS, Role, decoded, roles_in
from bayesgate.sources.items import Item, LeftOut, MailFile, Unreadable

_HOUSEKEEPING: Final = re.compile(
    r"\.|dovecot[.-]|courier(?:imap|pop)|cyrus\.|(?:subscriptions|maildirfolder|maildirsize|thumbs\.db"
    r"|desktop\.ini|table_of_contents|__macosx|maildata|.*\.(?:msf|plist|lock|emlxpart)|msgfilterrules\.dat"
    r"|popstate\.dat)$",
    re.IGNORECASE,
)
_TABLE_SUFFIXES: Final = (".csv", ".tsv", ".jsonl", ".ndjson")
# Such a file is named after its one message, not after a folder.
_MESSAGE_SUFFIXES: Final = (".eml", ".emlx", ".txt", ".bin")
# Most files of a large folder have such a name, to which no rule about names applies.
_NUMBERED: Final = re.compile(r"\d[\d._-]*(?:\.eml)?")
_MAILDIR_PARTS: Final = ("cur", "new")


def folder_of(message_name: str) -> str:
    """The name of the folder or the mbox that holds a message, as a mail program shows it."""
    mbox, _, number = message_name.rpartition(":")
    return _shown_name(mbox if mbox and number.isdigit() else message_name[: message_name.rfind(os.sep) + 1])


@lru_cache(maxsize=64)
def _shown_name(path: str) -> str:
    names = os.path.abspath(path).split(os.sep)
    # Apple Mail keeps messages some levels below the folder that has the name.
    bundles = [name for name in names if name.endswith(".mbox")]
    return decoded((bundles or names[: -1 if names[-1] in _MAILDIR_PARTS else None])[-1]).removeprefix(".")


class Walk:
    """`elsewhere` are the paths given under the other label, which they keep wherever they are met."""

    def __init__(self, is_spam: bool | None, elsewhere: Collection[str] = ()) -> None:
        self._is_spam = is_spam
        # Real paths, so that a link can neither loop nor lead into the other label's mail.
        self._others = {os.path.realpath(path) for path in elsewhere}
        self._other_names = {os.path.basename(path) for path in self._others}
        self._visited: set[str] = set()

    def given(self, *paths: str) -> Iterator[Item]:
        """One path, or all that a pattern gave. `Mail/*` does not ask for its Junk, but `*/Trash` does."""
        names = [os.path.basename(os.path.abspath(path)) for path in paths]
        is_meant = len(set(names)) == 1 or all(_roles(name) & MISFITS[self._is_spam] for name in names)
        for path, name in zip(paths, names, strict=True):
            sent = _lies_in_sent(path)
            if path == STANDARD_INPUT:
                yield MailFile(path, self._is_spam)
            elif is_meant:
                yield from self._folder(path, sent) if os.path.isdir(path) else [self._file(path, sent)]
            elif not (name == "tmp" and _is_maildir(os.path.dirname(os.path.abspath(path)))):
                yield from self._entry(path, name, os.path.isfile(path), sent)

    def _folder(self, path: str, sent: bool) -> Iterator[Item]:
        self._visited.add(os.path.realpath(path))
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            yield Unreadable(path, cause_of(error))
            return
        parent, name = os.path.split(os.path.abspath(path))
        if name in _MAILDIR_PARTS and _is_maildir(parent):
            yield from self._maildir_messages(entries, sent)
            return
        unfinished = "tmp" if _is_maildir(path) else None
        for entry in entries:
            if _NUMBERED.fullmatch(entry.name) and entry.name not in self._other_names and _is_file(entry):
                yield MailFile(entry.path, self._is_spam, True, sent)
            elif entry.name != unfinished:
                yield from self._entry(entry.path, entry.name, _is_file(entry), sent)

    def _maildir_messages(self, entries: list[os.DirEntry[str]], sent: bool) -> Iterator[Item]:
        for entry in entries:
            if self._is_removed(entry.name):
                yield LeftOut(entry.path, flags.REMOVED)
            elif not entry.name.startswith(".") and not self._is_other_labels(entry.path, entry.name):
                message = MailFile(entry.path, self._is_spam, False, sent)
                yield message if _is_file(entry) else _not_a_file(entry.path)

    def _entry(self, path: str, name: str, is_file: bool, sent: bool) -> Iterator[Item]:
        if _is_housekeeping(path, name) or self._is_other_labels(path, name):
            return
        if not (is_file or os.path.isdir(path)):
            yield _not_a_file(path)
            return
        if not is_file and ((real := os.path.realpath(path)) in self._visited or real in self._others):
            return
        roles = _roles(name)
        sent = sent or Role.SENT in roles
        if roles & MISFITS[self._is_spam]:
            label = "spam" if self._is_spam else "ham"
            yield LeftOut(path, f"by its name it may not be {label} (give its path alone to have it read)")
        elif self._is_removed(name):
            yield LeftOut(path, flags.REMOVED)
        else:
            yield from [self._file(path, sent)] if is_file else self._folder(path, sent)

    def _file(self, path: str, sent: bool) -> Item:
        if without_suffix(path.lower()).endswith(_TABLE_SUFFIXES):
            return Unreadable(path, "a table, not mail (train and evaluate read tables with --csv)")
        return MailFile(path, self._is_spam, True, sent)

    def _is_removed(self, name: str) -> bool:
        return self._is_spam is not None and bool(flags.REMOVED_FROM_MAILDIR.search(name))

    def _is_other_labels(self, path: str, name: str) -> bool:
        return name in self._other_names and os.path.realpath(path) in self._others


def _roles(name: str) -> set[Role | None]:
    return set() if without_suffix(name.lower()).endswith(_MESSAGE_SUFFIXES) else roles_in(name)


def _lies_in_sent(path: str) -> bool:
    """Looks far enough up for `.Sent/cur/1`, and not at the folders that merely hold the mailboxes."""
    names = os.path.abspath(path).split(os.sep)
    depth = 1 + os.path.isfile(path)
    depth += len(names) > depth and names[-depth] in _MAILDIR_PARTS
    return any(Role.SENT in _roles(name) for name in names[-depth:])


def _is_housekeeping(path: str, name: str) -> bool:
    if name == "Attachments":  # Apple Mail saves its messages' attachments as files beside them
        parent = os.path.dirname(os.path.abspath(path))
        return f".mbox{os.sep}" in parent + os.sep or os.path.isdir(os.path.join(parent, "Messages"))
    maildir_parts = (f"{path}/{part}" for part in _MAILDIR_PARTS)
    return bool(_HOUSEKEEPING.match(name)) and not any(map(os.path.isdir, maildir_parts))


def _is_maildir(path: str) -> bool:
    """Archives drop empty folders, so not all three need be there. But `new` alone is an ordinary name."""
    cur, new, tmp = (os.path.isdir(os.path.join(path, part)) for part in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:
        return False


def _not_a_file(path: str) -> Unreadable:
    return Unreadable(path, "not a regular file" if os.path.exists(path) else "no such file, or no access")
