"""The 64-bit key of a token, which depends on its name alone, and its slot in a hash table.

The three lowest bits of a key say what kind of token it is. Samples of mail are stored as keys, so a change
to any bit needs a new TOKENIZER_VERSION and a migration.
"""

import secrets
from functools import reduce
from typing import Final

import numpy as np

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import read_character
from bayesgate.mail.primitives.span import span_of
from bayesgate.mail.reading import FORGED_FROM, KEPT_HEADERS
from bayesgate.tokens.tokens import Keys

EMPTY_HASH: Final = np.uint64(0xCBF29CE484222325)
_ODD: Final = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads bits well
_HALF: Final = np.uint64(32)

KIND_BITS: Final = np.uint64(7)
WORD: Final = 0
PAIR: Final = 1
HIDDEN: Final = 2  # added to WORD or PAIR
HEADLINE: Final = 4  # a word of the subject or the sender; this and all higher kinds are of fields
DETAIL: Final = 5  # a word of a kept header, a link's host, an attachment's type
MARK: Final = 6  # a trick that was noticed
ORIGIN: Final = 7  # a value of any other field

HIDDEN_PREFIX: Final = "hidden:"


def _hash_of(name: str) -> np.uint64:
    codes = map(ord, name)
    return np.uint64(reduce(lambda state, code: (state ^ code) * int(_ODD) % 2**64, codes, int(EMPTY_HASH)))


# Set in the key of an origin's token, these bits say that the sender could add or choose it for nothing.
# One token in 8,192 has them by chance, and only loses its say for good mail.
_FREE: Final = 0xFFF8
_FREE_FIELDS: Final = b"""
    header signer signature message-id-domain relay-domain sender-domain reply-to-domain unsubscribe-domain
    message-id-shape shape impersonation
"""
_KIND_OF_FIELD: Final = {
    **dict.fromkeys((b"subject", b"from"), HEADLINE),
    **dict.fromkeys((b"link", b"attachment", b"extension", FORGED_FROM[:-1], *sorted(KEPT_HEADERS)), DETAIL),
    b"mark": MARK,
    **dict.fromkeys(_FREE_FIELDS.split(), ORIGIN | _FREE),
}
_FIELD_HASHES: Final = np.array([_hash_of(field.decode() + ":") for field in _KIND_OF_FIELD])
_FIELD_KINDS: Final = np.array(list(_KIND_OF_FIELD.values()))
_SUBJECT_HASH: Final = _hash_of("subject:")
_HIDDEN_HASH: Final = _hash_of(HIDDEN_PREFIX)
# What mail programs put before the subject of a reply or a forward.
_REPLY_WORDS: Final = "re fw fwd aw wg sv tr 回复 答复 转发 回覆 答覆 轉寄 轉發"
_REPLY_HASHES: Final = tuple(_hash_of(word) | KIND_BITS for word in _REPLY_WORDS.split())


def new_salt() -> int:
    """A secret that decides slots, so that no sender can choose words that crowd together."""
    return secrets.randbits(52) | 1 << 52 | 1  # exact even where JSON numbers are doubles


SALT: Final = new_salt()  # for the tokenizer's own tables


@step
def extend(state: np.uint64, code: int | np.int64) -> np.uint64:
    """The hash of a word after one more character."""
    return (state ^ np.uint64(code)) * _ODD


@step
def kind_of_field(state: np.uint64) -> int:
    """The kind of the tokens that start with a field's name and colon, given their hash."""
    for at in range(len(_FIELD_HASHES)):
        if state == _FIELD_HASHES[at]:
            return int(_FIELD_KINDS[at])
    return ORIGIN


@step
def kind_of(key: np.uint64) -> int:
    return int(np.int64(key & KIND_BITS))


@step
def is_hidden(key: np.uint64) -> bool:
    return (kind_of(key) | PAIR) == HIDDEN + PAIR


@step
def key_of(state: np.uint64, kind: int) -> np.uint64:
    return state & ~KIND_BITS | np.uint64(kind)


@step
def _mixed(state: np.uint64) -> np.uint64:
    return (state ^ state >> _HALF) * _ODD


@step
def pair_of(first: np.uint64, second: np.uint64) -> np.uint64:
    """The hash of two words, or of a field and a word, from their hashes or keys."""
    return _mixed(first | KIND_BITS) + (second | KIND_BITS)


@step
def twin_of(key: np.uint64) -> np.uint64:
    """The key that a hidden token, or a word of the subject, would have in the visible body."""
    if is_hidden(key):
        return key - np.uint64(HIDDEN)
    return key_of(key, WORD) - key_of(pair_of(_SUBJECT_HASH, np.uint64(0)), WORD)


@step
def may_acquit(key: np.uint64) -> bool:
    """What costs a spammer nothing may count against a message, and never for it."""
    kind = kind_of(key)
    return kind <= HEADLINE or (kind == ORIGIN and int(np.int64(key)) & _FREE != _FREE)


@step
def marks_reply(key: np.uint64) -> bool:
    """Whether it is a word such as the Re: of a subject, which costs a spammer nothing either."""
    return kind_of(key) == HEADLINE and twin_of(key) | KIND_BITS in _REPLY_HASHES


@step
def block_end(keys: Keys, at: int, size: float) -> int:
    """The default scheme weighs a body, visible or hidden, in blocks of `size` words. A pair is half one."""
    body, halves = kind_of(keys[at]) | PAIR, 0
    while halves < 2 * size and at < len(keys) and kind_of(keys[np.uint64(at)]) | PAIR == body:
        halves += 2 - (kind_of(keys[np.uint64(at)]) & PAIR)
        at += 1
    return at


@step
def first_slot(key: np.uint64, salt: int, slots: int) -> np.uint64:
    """Where probing starts among `slots`, a power of two."""
    return _mixed(key * np.uint64(salt)) >> _HALF & np.uint64(slots - 1)


@compiled
def _hash_lines(lines: bytes, keys: Keys) -> None:
    data = span_of(lines)
    count = at = 0
    kind, before, state = WORD, np.uint64(0), EMPTY_HASH
    while at < len(data):
        code, size = (data[at], 1) if data[at] < chars.HIGH else read_character(data, at)
        at += size
        if code == chars.LF:
            keys[count] = key_of(pair_of(before, state) if before else state, kind)
            count += 1
            kind, before, state = WORD, np.uint64(0), EMPTY_HASH
        elif code == chars.SPACE:
            kind, before, state = PAIR, pair_of(before, state) if before else state, EMPTY_HASH
        else:
            state = extend(state, code)
            if code == chars.COLON and kind < HEADLINE:
                if state == _HIDDEN_HASH:
                    kind |= HIDDEN
                else:
                    before, kind = state, kind_of_field(state)
                state = EMPTY_HASH


def keys_of(lines: bytes) -> Keys:
    """The keys of names in UTF-8, each of which ends with a line feed."""
    keys = np.empty(lines.count(b"\n"), np.uint64)
    _hash_lines(lines, keys)
    return keys
