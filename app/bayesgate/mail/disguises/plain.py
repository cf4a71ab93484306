"""Undo the disguises that the second kernel suspects, in the fields that it wrote."""

import re
from typing import Final

from bayesgate.mail.disguises.look_alikes import fold_look_alikes
from bayesgate.mail.disguises.punycode import decode_hosts
from bayesgate.mail.disguises.spaced_letters import join_spaced_letters
from bayesgate.mail.workspace import LINKS, LOOK_ALIKES, MARKS, PROSE, PUNYCODE, SENDER

SPACES: Final = re.compile("  +")
# Only the name is changed. An address that passes for another must not become it.
ADDRESS: Final = re.compile(r"<[^<>]*>\s*$|(?<!\S)\S*@\S*(?: \(.*)?$")


def _plain(text: str, suspicions: int, marks: dict[bytes, None]) -> str:
    folded = fold_look_alikes(text) if suspicions & LOOK_ALIKES else text
    joined = join_spaced_letters(folded)
    if folded != text:
        marks[b"look-alike-letters"] = None
    if joined != folded:
        marks[b"spaced-letters"] = None
    return joined


def undo_disguises(fields: list[bytes], wide_fields: list[bytes], suspicions: int) -> None:
    """Change `fields` in place. `wide_fields` are the same with their runs of spaces kept."""
    if suspicions & PUNYCODE:
        fields[LINKS] = decode_hosts(fields[LINKS])
    if suspicions == PUNYCODE:
        return
    marks = dict.fromkeys(fields[MARKS].split())
    for which in PROSE:
        text = wide_fields[which].decode()
        address = ADDRESS.search(text) if which == SENDER else None
        end = address.start() if address else len(text)
        plain = _plain(text[:end], suspicions, marks) + text[end:]
        if plain != text:
            fields[which] = (
                SPACES.sub(" ", plain).replace("\n ", "\n").replace(" \n", "\n").strip(" ").encode()
            )
    fields[MARKS] = b" ".join(marks)
