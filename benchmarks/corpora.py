"""Load the corpora of a folder: each is a subfolder with an `index`, or a `.tsv` of label and text."""

import random
from pathlib import Path
from typing import NamedTuple

from bayesgate.errors import InvalidInputError
from bayesgate.labels import label_of
from bayesgate.sources.inputs import Inputs
from bayesgate.sources.items import MailFile, Message


class Mail(NamedTuple):
    raw: bytes
    is_spam: bool

    def numbered(self, number: int | str) -> "Mail":
        """A copy that is no duplicate, since its subject differs."""
        return self._replace(raw=self.raw.replace(b"Subject:", f"Subject: {number}".encode(), 1))


class Corpus(NamedTuple):
    name: str
    mail: list[Mail]  # in order of arrival
    folder: Path = Path()  # where the other corpora are

    def shuffled(self, seed: int) -> list[Mail]:
        return random.Random(seed).sample(self.mail, len(self.mail))


def corpora_in(folder: Path, only: list[str] | None) -> list[Corpus]:
    found = {path.parent.name: Inputs(indexes=[str(path)]) for path in sorted(folder.glob("*/index"))}
    found |= {path.stem: Inputs(tables=[str(path)]) for path in sorted(folder.glob("*.tsv"))}
    if not found:
        raise InvalidInputError(f"{folder} has no NAME/index and no NAME.tsv")
    if unknown := set(only or ()) - set(found):
        raise InvalidInputError(f"{folder} has no corpus {min(unknown)}, only {', '.join(found)}")
    return [Corpus(name, _mail_of(found[name]), folder) for name in only or found]


def write_index(mail: list[Mail], folder: Path) -> Path:
    """Save the messages under their numbers, for a program that reads files."""
    for number, message in enumerate(mail):
        (folder / str(number)).write_bytes(message.raw)
    index = folder / "index"
    index.write_text("".join(f"{label_of(each.is_spam)} {number}\n" for number, each in enumerate(mail)))
    return index


def plain_message(text: str, subject: str = "", sender: str = "") -> bytes:
    return f"From: {sender}\nSubject: {subject}\nContent-Type: text/plain; charset=utf-8\n\n{text}\n".encode()


def _mail_of(inputs: Inputs) -> list[Mail]:
    mail = []
    for item in inputs.items():
        if isinstance(item, MailFile):
            mail.append(Mail(Path(item.name).read_bytes(), bool(item.is_spam)))
        elif isinstance(item, Message):
            mail.append(Mail(plain_message(item.raw.partition(b"\n\n")[2].decode()), bool(item.is_spam)))
    return mail
