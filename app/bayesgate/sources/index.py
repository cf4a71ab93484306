"""Read an index: lines of `spam|ham relative/path`, in the order of arrival."""

import os
import re
from collections.abc import Iterator
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.sources.compression import without_suffix
from bayesgate.sources.items import MailFile
from bayesgate.sources.labels import Labels
from bayesgate.sources.text_files import TextFile

_LINE: Final = re.compile(r'"?([^\s,;"]+)"?[\s,;]+"?(.+?)"?')


def mail_listed_in(index: TextFile, labels: Labels) -> Iterator[MailFile]:
    folder = os.path.dirname(index.path)
    listed = False
    for number, line in enumerate(map(str.strip, index.lines()), 1):
        if not line or line.startswith("#"):
            continue
        parts = _LINE.fullmatch(line)
        if not parts:
            raise index.error(number, "expected a label and a path, such as `spam data/0001`")
        is_spam = labels.is_spam(parts[1])
        if is_spam is None:
            raise index.error(number, labels.refusal(parts[1]))
        path = os.path.join(folder, parts[2])
        if "\\" in path and not os.path.exists(path):
            path = path.replace("\\", "/")
        listed = True
        yield MailFile(path, is_spam, may_be_mbox=without_suffix(parts[2]).endswith(".mbox"))
    if not listed:
        raise InvalidInputError(f"{index.path} lists no messages")
