"""Write mail to disk, and see what the readers find there."""

import os

from bayesgate.sources import files
from bayesgate.sources.folders import Walk
from bayesgate.sources.items import Message


def envelope(number):
    return b"From sender%d@example.org Mon Jan  1 10:00:00 2024\n" % number


def message(number, body=b"hello\n"):
    return b"Subject: number %d\n\n%s\n" % (number, body)


MBOX = b"".join(envelope(number) + message(number) for number in range(3))


def put(root, files_by_name):
    for name, content in files_by_name.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def found(path, is_spam=None, elsewhere=()):
    return list(files.messages_in(Walk(is_spam, elsewhere).given(str(path))))


def names(root, items, kind=Message):
    return [os.path.relpath(item.name, root) for item in items if type(item) is kind]
